//! Management beans and logs.
