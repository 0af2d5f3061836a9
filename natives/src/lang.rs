//! The natives of `java.lang` and its neighbours.

mod access_controller;
mod array_copy;
pub(crate) mod assertions;
mod class;
pub(crate) mod class_loader;
mod module;
mod nesting;
mod object;
mod reference;
pub(crate) mod stack_trace;
mod stack_walker;
mod system;
mod thread;

pub(crate) use access_controller::PrivilegedCalls;
pub(crate) use stack_walker::OpenWalks;

use merapi_classloader::ClassRef;
use merapi_runtime::{Handle, Result, Thread};

use crate::binding::NativeClass;

pub(crate) const NATIVES: &[&[NativeClass]] = &[
    object::NATIVES,
    class::NATIVES,
    nesting::NATIVES,
    system::NATIVES,
    module::NATIVES,
    thread::NATIVES,
    class_loader::NATIVES,
    assertions::NATIVES,
    reference::NATIVES,
    stack_trace::NATIVES,
    stack_walker::NATIVES,
    access_controller::NATIVES,
];

/// A `Class[]`. The caller keeps the classes loaded.
pub(crate) fn class_array(thread: &mut Thread, classes: &[ClassRef]) -> Result<Handle> {
    thread.new_array_with(thread.known().class, classes, |thread, class| Ok(Some(thread.mirror(class).handle())))
}

/// A `String[]`.
pub(crate) fn string_array(thread: &mut Thread, texts: &[impl AsRef<str>]) -> Result<Handle> {
    thread.new_array_with(thread.known().string, texts, |thread, text| thread.new_string(text.as_ref()).map(Some))
}

/// A `String` of modified UTF-8, or null.
pub(crate) fn optional_string(thread: &mut Thread, text: Option<&[u8]>) -> Result<Option<Handle>> {
    text.map(|text| thread.new_string_mutf8(text)).transpose()
}
