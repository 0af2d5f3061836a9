//! The `merapi` command, its flags and `VmBuilder`: the only place that names concrete parts.

mod collectors;
pub mod command;
mod error;
pub mod flags;
mod jdk;
mod logging;
mod options;

pub use error::{LaunchError, Result};
pub use jdk::Jdk;
pub use options::{Agent, Verification, VmOptions};
