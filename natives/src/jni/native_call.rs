//! Calling the C function of a native method.
#![allow(unsafe_code)]

use std::cell::OnceCell;

use merapi_classfile::BasicType;
use merapi_classloader::MethodRef;
use merapi_runtime::parts::Native;
use merapi_runtime::{Handle, Result, Thread};

use super::env::{Attachment, Env};
use super::linking::search_unless_linked;
use super::references::JObject;
use crate::binding::Outcome;
use crate::values::extend;

pub(super) static THROUGH_JNI: Native = Native { full: call, leaf: None };

unsafe fn call(thread: &mut Thread, method: MethodRef, slots: *const u32) -> Result<u64> {
    let (link, function) = search_unless_linked(thread, method)?;
    let (env, mirror) = (Env::of(thread), OnceCell::new());
    // The receiver's slot is a root, as is the mirror's cell in a class that is never unloaded.
    let holder = match method.class.mirror.get() {
        _ if !method.is_static() => slots as usize,
        Some(cell) if method.class.arena.is_permanent() => cell.address().0,
        _ => mirror.get_or_init(|| thread.mirror(method.class).handle()).as_ptr() as usize,
    };
    // The outermost call of a thread has nothing to put aside.
    let own = env.attachment();
    let outer = (!own.is_blank()).then(|| (own.locals.enter(), own.pending.take()));
    // SAFETY: the function was linked or registered for this descriptor, and the slots hold its arguments.
    let results = unsafe {
        thread.enter_safe_region();
        let leading = [env.address() as u64, holder as u64];
        let results = link.passing.invoke(function, &leading, |argument| argument.read(slots));
        thread.leave_safe_region();
        results
    };
    let is_float = matches!(method.result, BasicType::Float | BasicType::Double);
    // SAFETY: the function has just returned that register.
    unsafe { finish(thread, own, method, if is_float { results.floats[0] } else { results.integers[0] }, outer) }
}

pub(crate) fn finish_direct_call(thread: &mut Thread, method: MethodRef, bits: u64) -> Result<u64> {
    assert!(method.result != BasicType::Reference, "{method} cannot be called directly");
    let env = Env::of(thread);
    // SAFETY: the result is not a reference.
    unsafe { finish(thread, env.attachment(), method, bits, None) }
}

pub(crate) fn allow_direct_calls_if_blank(thread: &Thread) {
    let env = Env::of(thread);
    if env.attachment().is_blank() {
        thread.allow_direct_calls(env.address());
    }
}

/// Throws what a function left pending, and drops its local references. `outer` is what its caller put aside.
///
/// # Safety
/// `bits` is the result of the function, which has just returned.
#[inline(always)]
unsafe fn finish(
    thread: &mut Thread,
    own: &Attachment,
    method: MethodRef,
    bits: u64,
    outer: Option<(usize, Option<Handle>)>,
) -> Result<u64> {
    let result = match (own.pending.take(), method.result) {
        (Some(exception), _) => Err(thread.throw_object(thread.get(&exception))),
        // SAFETY: the function returns a `jobject`, and its local references have not been deleted yet.
        (None, BasicType::Reference) => Ok(unsafe { JObject::from_bits(bits) }.get(thread).bits(thread)),
        (None, primitive) => Ok(extend(primitive, bits)),
    };
    if let Some((depth, exception)) = outer {
        own.locals.leave(depth);
        own.pending.replace(exception);
    } else {
        own.locals.clear();
        thread.allow_direct_calls(Env::of(thread).address());
    }
    thread.check_fault().and(result)
}
