//! The System V calling convention of x86-64.

mod call;
mod foreign;
mod instruction;
mod stubs;
mod variadic;

pub(crate) use call::{Passing, Registers, Scalar};
pub(crate) use foreign::{Callback, CallbackStub, Storage};
pub(crate) use instruction::memory_access_length;
pub(crate) use stubs::{STUB_COUNT, numbered_stubs};
pub(crate) use variadic::{VaList, variadic_entry};
