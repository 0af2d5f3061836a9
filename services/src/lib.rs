//! Management beans, logs, dumps, and what the JDK's tools attach to.

mod linux;
pub mod log;
pub mod management;
pub mod tools;
