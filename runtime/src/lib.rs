//! Threads, safepoints, handles, monitors, exceptions and class initialisation: the services that engines and natives
//! call.
//!
//! Nearly everything is a method of [`Thread`]. One that takes `&mut self` may collect, block or run Java code, so an
//! [`Obj`], which borrows the thread, cannot be held across it; a [`Handle`] can. One that returns [`Thrown`] has left
//! an exception pending on the thread. The runtime knows its engines and natives only by the traits in [`parts`].

mod backtrace;
mod boot;
mod cache;
mod call;
mod call_sites;
mod classes;
mod counts;
mod crash;
mod dependencies;
mod exception;
mod frames;
mod heap;
mod invoke;
mod known;
mod linux;
mod lock;
mod native_call;
mod output;
pub mod parts;
mod resolve;
mod roots;
mod safepoint;
mod strings;
mod thread;
mod vm;

pub use cache::VmCache;
pub use call::{Arg, Value};
pub use call_sites::Watch;
pub use classes::{ClassOrigin, HiddenOptions};
pub use counts::{BranchCounts, ClassCounts, Counts};
pub use crash::install_crash_report;
pub use dependencies::{CodeId, Dependencies};
pub use exception::{Result, Thrown};
pub use frames::Frame;
pub use heap::{FieldKey, Inspection, Obj, Primitive};
pub use known::{InvokeFields, Known};
pub use linux::threads::stack_pointer;
pub use lock::LockEntry;
pub use resolve::{CallTarget, FieldUse, peek_call, peek_field};
pub use roots::{Global, Handle, Root, Weak};
pub use safepoint::Stopped;
pub use thread::{Activation, AttachedThread, STACK_GAP, Thread, ThreadCounts, ThreadStatus};
pub use vm::{BootSources, Options, Parts, Verification, Vm};
