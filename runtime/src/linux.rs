//! What is particular to Linux on x86-64.

pub(crate) mod futex;
pub(crate) mod threads;
