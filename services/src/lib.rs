//! Management beans and logs.

mod linux;
pub mod log;
pub mod management;
