//! The Java Native Interface.
//!
//! Its functions take wrapper types, such as [`Env`] and [`CText`], that only C can make values of. Each stands for
//! what the JNI specification requires of that argument, which is what lets most of the functions be safe Rust.

mod arrays;
mod calls;
mod classes;
mod env;
mod exceptions;
mod fields;
mod invocation;
mod linking;
mod native_call;
mod objects;
mod pointers;
mod references;
mod strings;
mod table;

pub(crate) use classes::find_boot_class;
pub(crate) use env::{Env, attachment};
pub(crate) use exceptions::abort;
pub use invocation::{Embedded, created_vm, embed};
pub(crate) use invocation::{VERSION_1_8, attach_daemon, created_vms, is_supported_version};
pub(crate) use linking::{direct_call, link};
pub(crate) use native_call::{allow_direct_calls_if_blank, finish_direct_call};
pub(crate) use pointers::CText;

/// The address of a C function, for a table.
macro_rules! address {
    ($function:expr) => {
        $function as *const () as usize
    };
}
pub(crate) use address;

/// `JNI_OK` or an error code. The default, which a thrown exception gives, is `JNI_ERR`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Status(i32);

impl Status {
    const OK: Self = Self(0);
    const DETACHED: Self = Self(-2);
    const BAD_VERSION: Self = Self(-3);
}

impl Default for Status {
    fn default() -> Self {
        Self(-1)
    }
}
