//! The native methods of the class library, JNI, and the stand-in for `libjvm.so`.
//!
//! A native method that is the VM's own is a Rust function, listed in a [`binding`] table. That includes those that
//! the JDK's `libjava` implements by only calling a `JVM_*` function. Every other one is found and called through JNI.

pub mod binding;
mod foreign;
mod frame_argument;
mod instrument;
mod internal;
mod invoke;
mod jni;
mod jvm;
mod lang;
mod linux;
mod null_message;
mod process;
mod reflect;
mod shortcuts;
pub mod values;
mod x86_64;

pub use instrument::{attach_agent, load_module, start_agent};
pub use jni::{Embedded, created_vm, embed};
pub use lang::assertions::Assertions;
pub use lang::stack_trace::StackTrace;
pub use process::{JdkNatives, Settings, settings};
