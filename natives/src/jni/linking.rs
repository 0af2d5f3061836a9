//! Finding, registering and calling the C function of a native method.
#![allow(unsafe_code)]

use std::cell::OnceCell;
use std::ffi::CString;
use std::fmt::Write;
use std::sync::atomic::Ordering::{Acquire, Release};

use merapi_classfile::{BasicType, mutf8};
use merapi_classloader::{LinkError, MethodRef, describe_method};
use merapi_runtime::parts::Native;
use merapi_runtime::{Obj, Result, Thread, args};

use super::pointers::Buffer;
use super::references::JObject;
use super::{CText, Env, Status};
use crate::binding::Outcome;
use crate::process::process;
use crate::values::{extend, take_argument};
use crate::x86_64::Call;

static THROUGH_JNI: Native = Native { full: call, leaf: None };

pub(crate) fn link(thread: &mut Thread, method: MethodRef) -> Result<&'static Native> {
    function_of(thread, method).map(|_| &THROUGH_JNI)
}

#[inline(always)]
fn function_of(thread: &mut Thread, method: MethodRef) -> Result<usize> {
    match method.state().jni_function.load(Acquire) {
        0 => search(thread, method),
        function => Ok(function),
    }
}

#[cold]
fn search(thread: &mut Thread, method: MethodRef) -> Result<usize> {
    let short = format!("Java_{}_{}", mangle(method.class.name), mangle(method.name()));
    let parameters: Vec<u8> = method.descriptor().parameters().flat_map(|parameter| parameter.0).copied().collect();
    let long = format!("{short}__{}", mangle(&parameters));
    let in_libjava = |name: &String| process().libjava.symbol(&CString::new(name.as_str()).ok()?);
    let mut found = [&short, &long].into_iter().filter(|_| method.class.loader.is_boot()).find_map(in_libjava);
    for name in [&short, &long] {
        if found.is_none() {
            found = in_loaded_libraries(thread, method, name)?;
        }
    }
    let function = found.ok_or_else(|| thread.throw("java/lang/UnsatisfiedLinkError", method.to_string()))?;
    method.state().jni_function.store(function, Release);
    Ok(function)
}

fn mangle(name: &[u8]) -> String {
    let mut mangled = String::with_capacity(name.len());
    for unit in mutf8::decode(name) {
        match u8::try_from(unit) {
            Ok(b'/') => mangled.push('_'),
            Ok(b'_') => mangled.push_str("_1"),
            Ok(b';') => mangled.push_str("_2"),
            Ok(b'[') => mangled.push_str("_3"),
            Ok(plain) if plain.is_ascii_alphanumeric() => mangled.push(plain.into()),
            _ => _ = write!(mangled, "_0{unit:04x}"),
        }
    }
    mangled
}

fn in_loaded_libraries(thread: &mut Thread, method: MethodRef, symbol: &str) -> Result<Option<usize>> {
    let (loader, symbol) = (thread.loader_object(method.class.loader).map(Obj::handle), thread.new_string(symbol)?);
    let class = thread.known().class_loader;
    let address = match class.method(b"findNative", b"(Ljava/lang/ClassLoader;Ljava/lang/String;)J") {
        Some(find) => thread.call(find, args![loader.as_deref(), &symbol])?,
        None => {
            let descriptor = "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J";
            let (find, name) =
                (thread.library_method(class, "findNative", descriptor)?, thread.new_string_mutf8(method.name())?);
            let mirror = thread.mirror(method.class).handle();
            thread.call(find, args![loader.as_deref(), &mirror, &symbol, &name])?
        }
    };
    Ok(Some(address.bits() as usize).filter(|&address| address != 0))
}

unsafe fn call(thread: &mut Thread, method: MethodRef, mut slots: *const u32) -> Result<u64> {
    let function = function_of(thread, method)?;
    let (env, mirror) = (Env::of(thread), OnceCell::new());
    let mut call = Call::default();
    call.integer(env.address() as u64);
    if method.is_static() {
        // The mirror of a class that is never unloaded needs no root but its own.
        let own = method.class.mirror.get().filter(|_| method.class.arena.is_permanent());
        let local = || mirror.get_or_init(|| thread.mirror(method.class).handle()).as_ptr() as u64;
        call.integer(own.map_or_else(local, |cell| cell.address().0 as u64));
    }
    for &ty in method.argument_list() {
        // SAFETY: the slots hold the method's arguments.
        let (slot, bits) = (slots, unsafe { take_argument(&mut slots, ty) });
        match ty {
            BasicType::Float | BasicType::Double => call.float(bits),
            // The frame's own slot is a root, and so serves as the local reference.
            BasicType::Reference if bits != 0 => call.integer(slot as u64),
            _ => call.integer(bits),
        }
    }
    let own = env.attachment();
    let (depth, outer_exception) = (own.locals.enter(), own.pending.take());
    // SAFETY: the function was linked or registered for this descriptor.
    let registers = thread.blocking(|| unsafe { call.invoke(function) });
    let result = match (own.pending.replace(outer_exception), method.result) {
        (Some(exception), _) => Err(thread.throw_object(thread.get(&exception))),
        (None, BasicType::Float | BasicType::Double) => Ok(registers.floats[0]),
        (None, BasicType::Reference) => {
            // SAFETY: the function returns a `jobject`, and its local references have not been deleted yet.
            Ok(unsafe { JObject::from_bits(registers.integers[0]) }.get(thread).bits(thread))
        }
        (None, primitive) => Ok(extend(primitive, registers.integers[0])),
    };
    own.locals.leave(depth);
    thread.check_fault().and(result)
}

/// A `JNINativeMethod`.
#[repr(C)]
pub(super) struct Registration {
    name: CText,
    descriptor: CText,
    function: usize,
}

pub(super) extern "C" fn register(env: Env, class: JObject, entries: Buffer<Registration>, count: i32) -> Status {
    env.enter(|thread| {
        let class = class.class(thread)?;
        for entry in entries.read(count.max(0) as usize) {
            let (name, descriptor) =
                (entry.name.bytes().unwrap_or_default(), entry.descriptor.bytes().unwrap_or_default());
            let problem = match class.superclasses().find_map(|class| class.method(name, descriptor)) {
                Some(method) if method.is_native() => {
                    method.state().jni_function.store(entry.function, Release);
                    continue;
                }
                Some(_) => "is not declared as native",
                None => "name or signature does not match",
            };
            return Err(thread.raise(LinkError::no_such_method(format!(
                "Method {} {problem}",
                describe_method(class, name, descriptor)
            ))));
        }
        Ok(Status::OK)
    })
}

pub(super) extern "C" fn unregister(env: Env, class: JObject) -> Status {
    env.enter(|thread| {
        let natives = class.class(thread)?.methods().iter().filter(|method| method.is_native());
        natives.for_each(|method| method.state().jni_function.store(0, Release));
        Ok(Status::OK)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_mangled_as_the_specification_says() {
        assert_eq!(super::mangle("p/A_b$é;[".as_bytes()), "p_A_1b_00024_000e9_2_3");
    }
}
