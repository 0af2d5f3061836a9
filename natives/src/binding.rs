//! Binds Rust functions to native methods.
//!
//! A function's own signature is its descriptor: it is linked to the method that has its name and, with all classes
//! erased, its parameter and result types. So one name can have a function for each JDK's form of it, and a function
//! never sees arguments of the wrong kind. A receiver is the first parameter. A null for a parameter that is not an
//! `Option` throws `NullPointerException`.
#![allow(unsafe_code)]

mod known_field;
mod shortcut;
mod types;

use merapi_classfile::BasicType;
use merapi_classloader::MethodRef;
use merapi_runtime::parts::Native;
use merapi_runtime::{Result, Thread};

pub(crate) use known_field::KnownField;
pub(crate) use shortcut::{Array, Shortcut, shortcut, span};

pub use types::{Argument, Name, Outcome, Rooted};

/// One native method's implementation.
pub struct Binding {
    name: &'static str,
    /// `None` fits any parameters.
    parameters: Option<&'static [BasicType]>,
    result: BasicType,
    native: Native,
}

/// Some of the native methods of one class of the JDK.
pub struct NativeClass {
    name: &'static str,
    bindings: &'static [Binding],
}

/// Lists native methods of the class with this internal name.
pub const fn class(name: &'static str, bindings: &'static [Binding]) -> NativeClass {
    NativeClass { name, bindings }
}

pub(crate) fn find(tables: &[&'static [NativeClass]], method: MethodRef) -> Option<&'static Native> {
    let classes = tables.iter().copied().flatten().filter(|class| class.name.as_bytes() == method.class.name);
    let mut named = classes.flat_map(|class| class.bindings).filter(|binding| binding.name.as_bytes() == method.name());
    let takes = |types: &[BasicType]| method.argument_types().eq(types.iter().copied());
    named
        .find(|binding| binding.result == method.result && binding.parameters.is_none_or(takes))
        .map(|binding| &binding.native)
}

/// A function that may collect, block and throw: `fn(&mut Thread, A, B, ..) -> Result<R>`.
pub trait Full<Parameters>: Copy {
    #[doc(hidden)]
    const PARAMETERS: &'static [BasicType];
    #[doc(hidden)]
    const RESULT: BasicType;

    /// # Safety
    /// `slots` hold such arguments, and are roots during the call.
    #[doc(hidden)]
    unsafe fn call(self, thread: &mut Thread, slots: *const u32) -> Result<u64>;
}

/// A function that does none of those, and so needs no frame: `fn(&Thread, A, B, ..) -> R`. It must be generic over
/// the lifetimes of its parameters, as any function with elided ones is.
pub trait Leaf<Parameters>: Copy {
    #[doc(hidden)]
    const PARAMETERS: &'static [BasicType];
    /// What the function returns.
    type Output;

    /// Gives `None` for a null argument.
    ///
    /// # Safety
    /// `slots` hold such arguments, and the result is used up before the thread can collect.
    #[doc(hidden)]
    unsafe fn call(self, thread: &'static Thread, slots: *const u32) -> Option<Self::Output>;
}

/// Reads the next argument.
unsafe fn take<A: Argument>(thread: &Thread, slots: &mut *const u32) -> Option<A> {
    let slot = std::mem::replace(slots, slots.wrapping_add(A::TYPE.slots().into()));
    // SAFETY: the caller vouches for the slot, and for how long the result is kept.
    unsafe { A::read(&*std::ptr::from_ref(thread), slot) }
}

macro_rules! arities {
    () => { arities!(@one); };
    ($first:ident $($rest:ident)*) => {
        arities!(@one $first $($rest)*);
        arities!($($rest)*);
    };
    (@one $($parameter:ident)*) => {
        #[allow(non_snake_case, unused_variables, unused_mut, unused_unsafe)]
        impl<F, R: Outcome, $($parameter: Rooted),*> Full<($($parameter,)*)> for F
        where
            F: Fn(&mut Thread, $($parameter),*) -> Result<R> + Copy,
        {
            const PARAMETERS: &'static [BasicType] = &[$($parameter::TYPE),*];
            const RESULT: BasicType = R::TYPE;

            #[inline(always)]
            unsafe fn call(self, thread: &mut Thread, mut slots: *const u32) -> Result<u64> {
                $(
                    // SAFETY: the caller vouches for the slots, and a `Rooted` value survives collections.
                    let Some($parameter) = (unsafe { take(thread, &mut slots) }) else {
                        return Err(thread.throw_null_pointer());
                    };
                )*
                Ok(self(thread, $($parameter),*)?.bits(thread))
            }
        }

        #[allow(unused_variables, unused_mut, unused_unsafe)]
        impl<F, R, $($parameter: Argument),*> Leaf<($($parameter,)*)> for F
        where
            F: Fn(&'static Thread, $($parameter),*) -> R + Copy,
        {
            const PARAMETERS: &'static [BasicType] = &[$($parameter::TYPE),*];
            type Output = R;

            #[inline(always)]
            unsafe fn call(self, thread: &'static Thread, mut slots: *const u32) -> Option<R> {
                // SAFETY: the caller vouches for the slots.
                Some(unsafe { self(thread, $(take::<$parameter>(thread, &mut slots)?),*) })
            }
        }
    };
}

arities!(A B C D E G H I J K);

/// The one value of a function's own type.
///
/// # Safety
/// A value of `F` has existed.
#[inline(always)]
unsafe fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "a native must be a function, or a closure that captures nothing") };
    // SAFETY: the type has no bytes, and is inhabited.
    unsafe { std::mem::zeroed() }
}

unsafe fn run_full<F: Full<P>, P>(thread: &mut Thread, _: MethodRef, slots: *const u32) -> Result<u64> {
    // SAFETY: the binding was given an `F`, and `find` matched its parameters with the method's.
    unsafe { conjure::<F>().call(thread, slots) }
}

unsafe fn run_leaf<F: Leaf<P, Output: Outcome>, P>(thread: &Thread, slots: *const u32) -> Option<u64> {
    // SAFETY: as in `run_full`, and the result becomes bits at once.
    unsafe { conjure::<F>().call(&*std::ptr::from_ref(thread), slots) }.map(|result| result.bits(thread))
}

unsafe fn run_short_cut<F: Leaf<P, Output = Option<R>>, P, R: Outcome>(
    thread: &Thread,
    slots: *const u32,
) -> Option<u64> {
    // SAFETY: as in `run_leaf`.
    unsafe { conjure::<F>().call(&*std::ptr::from_ref(thread), slots) }?.map(|result| result.bits(thread))
}

unsafe fn run_leaf_in_frame<F: Leaf<P, Output: Outcome>, P>(
    thread: &mut Thread,
    _: MethodRef,
    slots: *const u32,
) -> Result<u64> {
    // SAFETY: the two have one contract.
    unsafe { run_leaf::<F, P>(thread, slots) }.ok_or_else(|| thread.throw_null_pointer())
}

/// Binds a function that may collect, block and throw.
pub const fn full<F: Full<P>, P>(name: &'static str, _: F) -> Binding {
    let native = Native { full: run_full::<F, P>, leaf: None };
    Binding { name, parameters: Some(F::PARAMETERS), result: F::RESULT, native }
}

/// Binds a function that runs with no frame.
pub const fn leaf<F: Leaf<P, Output: Outcome>, P>(name: &'static str, _: F) -> Binding {
    let native = Native { full: run_leaf_in_frame::<F, P>, leaf: Some(run_leaf::<F, P>) };
    Binding { name, parameters: Some(F::PARAMETERS), result: F::Output::TYPE, native }
}

/// Binds a leaf that accesses memory which may be a mapped file's, and so may fault.
pub(crate) const fn memory_access<F: Leaf<P, Output: Outcome>, P>(name: &'static str, function: F) -> Binding {
    unsafe fn quick<F: Leaf<P, Output: Outcome>, P>(thread: &Thread, slots: *const u32) -> Option<u64> {
        // SAFETY: the two have one contract.
        unsafe { run_leaf::<F, P>(thread, slots) }.filter(|_| !thread.has_faulted())
    }
    unsafe fn throwing<F: Leaf<P, Output: Outcome>, P>(
        thread: &mut Thread,
        method: MethodRef,
        slots: *const u32,
    ) -> Result<u64> {
        // SAFETY: the two have one contract.
        let bits = unsafe { run_leaf_in_frame::<F, P>(thread, method, slots) }?;
        thread.check_fault().map(|()| bits)
    }
    Binding { native: Native { full: throwing::<F, P>, leaf: Some(quick::<F, P>) }, ..leaf(name, function) }
}

/// Binds a method without a result, whatever its parameters, that has nothing to do in this VM.
pub const fn ignored(name: &'static str) -> Binding {
    Binding { parameters: None, ..leaf(name, |_: &Thread| ()) }
}

impl Binding {
    /// Adds a leaf with the same signature for the usual call. It gives `None`, having changed nothing, for the others.
    pub const fn with_short_cut<F: Leaf<P, Output = Option<R>>, P, R: Outcome>(mut self, _: F) -> Binding {
        let Some(parameters) = self.parameters else { panic!("an ignored method needs no short cut") };
        assert!(parameters.len() == F::PARAMETERS.len() && self.result.letter() == R::TYPE.letter());
        let mut index = 0;
        while index < parameters.len() {
            assert!(parameters[index].letter() == F::PARAMETERS[index].letter());
            index += 1;
        }
        self.native.leaf = Some(run_short_cut::<F, P, R>);
        self
    }
}
