//! Keeps the library's own one-off reflective calls from starting `java.lang.invoke`.

use merapi_classfile::access;
use merapi_runtime::{Obj, Thread};

use crate::binding::{Shortcut, shortcut};

pub(super) const ACCESSORS: &[Shortcut] =
    &[shortcut("useNativeAccessor", "(Ljava/lang/reflect/Executable;)Z", is_called_once)];

/// An enum's `values` is read once for `EnumMap` and its kin, and a provider inside the JDK is made once. A method handle
/// for such a call would cost far more than it saved.
fn is_called_once(_: &Thread, member: Obj<'_>) -> Option<bool> {
    let class = member.get_ref("clazz")?.as_class()?;
    let is_once = match member.class().field("name") {
        Some(name) => class.flags & access::ENUM != 0 && member.get_ref(name)?.string_contents().1 == b"values",
        None => class.is_privileged() && class.name.starts_with(b"sun/"),
    };
    is_once.then_some(true)
}
