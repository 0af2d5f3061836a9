//! Calls between a Rust program and the Java that it embeds, in safe Rust.
//!
//! A [`Java`] is one thread's way into the VM. The host's own code always runs in a safe region, so it may block for
//! as long as it likes, and holds objects only by [`Object`], which follows them when they move.

mod class_sources;
mod exception;
mod java;
mod link;
mod natives;
mod overload;
mod value;

pub use class_sources::ClassSources;
pub use exception::Exception;
pub use java::{Java, Jvm};
pub use natives::{HostNatives, NativeFunction};
pub use value::{FromJava, Object, ToJava};

/// A value, or what Java threw instead.
pub type Result<T> = std::result::Result<T, Exception>;
