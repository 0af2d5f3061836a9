//! The `merapi` command, its flags and `VmBuilder`: the only place that names concrete parts.

pub mod command;
mod error;
pub mod flags;
mod jdk;
mod options;

pub use error::{LaunchError, Result};
pub use jdk::Jdk;
pub use options::{Agent, Verification, VmOptions};
