//! The `merapi` command, its flags and [`VmBuilder`]: the only place that names concrete parts.

mod boot;
mod builder;
mod cache;
mod collectors;
pub mod command;
mod error;
pub mod flags;
mod home;
mod jdk;
mod logging;
mod options;
mod properties;
mod run;
#[cfg_attr(not(feature = "services"), path = "no_services.rs")]
mod services;

pub use builder::VmBuilder;
pub use error::{LaunchError, Result};
pub use jdk::Jdk;
pub use merapi_classloader::source;
#[cfg(feature = "gc-cms")]
pub use merapi_gc_cms as gc_cms;
#[cfg(feature = "gc-g1")]
pub use merapi_gc_g1 as gc_g1;
#[cfg(feature = "gc-parallel")]
pub use merapi_gc_parallel as gc_parallel;
#[cfg(feature = "gc-serial")]
pub use merapi_gc_serial as gc_serial;
pub use merapi_gc_shared as gc_shared;
#[cfg(feature = "gc-train")]
pub use merapi_gc_train as gc_train;
pub use merapi_host::{Exception, FromJava, Java, Jvm, NativeFunction, Object, ToJava};
pub use merapi_memory as memory;
pub use options::{Agent, VmOptions};
pub use run::run;
pub use services::serve_tools;
