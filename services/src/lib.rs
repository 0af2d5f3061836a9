//! Management beans and logs.

pub mod log;
