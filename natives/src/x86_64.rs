//! The System V calling convention of x86-64.

mod call;
mod foreign;
mod stubs;
mod variadic;

pub(crate) use call::{Call, Registers, Scalar};
pub(crate) use foreign::{Callback, CallbackStub, Storage};
pub(crate) use stubs::{STUB_COUNT, numbered_stubs};
pub(crate) use variadic::{VaList, variadic_entry};
