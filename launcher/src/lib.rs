//! The `merapi` command, its flags and [`VmBuilder`]: the only place that names concrete parts.

mod boot;
mod builder;
mod collectors;
pub mod command;
mod error;
pub mod flags;
mod jdk;
mod logging;
mod options;
mod properties;
mod run;

pub use builder::VmBuilder;
pub use error::{LaunchError, Result};
pub use jdk::Jdk;
pub use options::{Agent, VmOptions};
pub use run::run;
