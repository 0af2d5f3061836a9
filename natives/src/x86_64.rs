//! The System V calling convention of x86-64.

mod call;
mod stubs;
mod variadic;

pub(crate) use call::{Call, Scalar};
pub(crate) use stubs::{STUB_COUNT, numbered_stubs};
pub(crate) use variadic::{VaList, variadic_entry};
