//! What is particular to Linux.

pub(crate) mod elf;
mod library;
pub(crate) mod signals;
pub(crate) mod system;
pub(crate) mod truncation;

pub(crate) use library::Library;
