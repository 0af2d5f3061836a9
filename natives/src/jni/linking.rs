//! Finding and registering the C function of a native method.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fmt::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use merapi_classfile::{BasicType, mutf8};
use merapi_classloader::{LinkError, MethodRef, describe_method};
use merapi_runtime::parts::{DirectCall, Native};
use merapi_runtime::{Obj, Result, Thread, args};

use super::native_call::THROUGH_JNI;
use super::pointers::Buffer;
use super::references::JObject;
use super::{CText, Env, Status};
use crate::frame_argument::FrameArgument;
use crate::process::process;
use crate::x86_64::Passing;

pub(crate) fn link(thread: &mut Thread, method: MethodRef) -> Result<&'static Native> {
    search_unless_linked(thread, method).map(|_| &THROUGH_JNI)
}

/// How a method calls C.
pub(super) struct Link {
    /// The C function, or 0 while there is none.
    function: AtomicUsize,
    /// The arguments after the `JNIEnv` and the receiver or class.
    pub(super) passing: Passing<FrameArgument>,
}

impl Link {
    #[inline(always)]
    fn of(method: MethodRef) -> Option<&'static Self> {
        // SAFETY: only `made_for` writes the word, with the address of a link in the method's own arena.
        unsafe { (method.state_if_used()?.jni_link.load(Acquire) as *const Self).as_ref() }
    }

    fn made_for(method: MethodRef) -> &'static Self {
        if Self::of(method).is_none() {
            let mut passing = Passing::after(2);
            for (argument, ty) in FrameArgument::all_of(method).skip(usize::from(!method.is_static())) {
                passing.push(argument, matches!(ty, BasicType::Float | BasicType::Double));
            }
            let link = method.class.arena.keep(Self { function: AtomicUsize::new(0), passing });
            _ = method.state().jni_link.compare_exchange(0, std::ptr::from_ref(link) as usize, Release, Relaxed);
        }
        Self::of(method).expect("some thread has made it")
    }
}

pub(crate) fn direct_call(method: MethodRef) -> Option<DirectCall> {
    let link = Link::made_for(method);
    (link.passing.fits_registers() && method.result != BasicType::Reference).then_some(DirectCall::Jni(&link.function))
}

/// A method's link and function.
#[inline(always)]
pub(super) fn search_unless_linked(thread: &mut Thread, method: MethodRef) -> Result<(&'static Link, usize)> {
    match Link::of(method).map(|link| (link, link.function.load(Acquire))) {
        None | Some((_, 0)) => search(thread, method),
        Some(linked) => Ok(linked),
    }
}

#[cold]
fn search(thread: &mut Thread, method: MethodRef) -> Result<(&'static Link, usize)> {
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
    let link = Link::made_for(method);
    link.function.store(function, Release);
    Ok((link, function))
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
                    Link::made_for(method).function.store(entry.function, Release);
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
        let links = class.class(thread)?.methods().iter().filter_map(Link::of);
        links.for_each(|link| link.function.store(0, Release));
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
