//! Calls and returns. `a` is the slot for the result, and `b` the first argument's.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Acquire;

use merapi_classloader::{LinkedCall, Method, MethodRef};
use merapi_memory::{Ref, ShapeId};
use merapi_runtime::parts::LeafFn;
use merapi_runtime::{STACK_GAP, Thread};

use super::objects::class_of;
use super::values::{Source, Stored, Word};
use crate::op::{Chain, Dispatch, Exit, Op, Registers, Step};

/// The room that every call checks for. A method with a larger frame has an entry that checks for the rest.
pub(crate) const SMALL_FRAME_BYTES: usize = 1024;

/// How a call finds its method. `None` leaves that to the driver.
pub(crate) trait Target {
    fn find(r: Registers) -> Option<MethodRef>;
}

macro_rules! targets {
    ($($(#[$doc:meta])* $name:ident |$r:ident| $body:block)*) => {$(
        $(#[$doc])*
        pub(crate) struct $name;

        impl Target for $name {
            #[inline(always)]
            fn find($r: Registers) -> Option<MethodRef> $body
        }
    )*};
}

#[inline(always)]
fn method_at(address: u64) -> MethodRef {
    // SAFETY: resolution stored the address of a method that the caller's class keeps loaded.
    unsafe { &*(address as *const Method) }
}

/// The operand of an inline cache, if the receiver has the shape that it was made for.
#[inline(always)]
fn cached(r: Registers) -> Option<u64> {
    let (operand, shape) = r.cache();
    (r.object(r.b())?.shape().0 == shape).then_some(operand)
}

/// The methods for the two classes of receiver that a call has seen.
pub(crate) struct TwoTargets {
    pub(crate) shapes: [ShapeId; 2],
    pub(crate) methods: [MethodRef; 2],
}

/// The `c` of a [`CachedTwice`] call, which is no shape.
pub(crate) const TWO_TARGETS: u32 = u32::MAX;

/// The `wide` of an [`Interface`] call.
pub(crate) fn pack_interface_call(named: ShapeId, declaring: ShapeId, index: usize) -> u64 {
    u64::from(declaring.0) << 40 | u64::from(named.0) << 16 | index as u64
}

targets! {
    /// `wide` is the method.
    Static |r| { Some(method_at(r.wide())) }

    /// `wide` is the method.
    Direct |r| { r.get::<Option<Ref>>(r.b()).map(|_| method_at(r.wide())) }

    /// `wide` is the method for receivers whose shape is `c`.
    Cached |r| { cached(r).map(method_at) }

    /// `wide` is a [`TwoTargets`] for as long as `c` says so.
    CachedTwice |r| {
        let ((address, marker), shape) = (r.cache(), r.object(r.b())?.shape());
        // SAFETY: the marker vouches for the address, and the caller's class owns what is there.
        let targets = (marker == TWO_TARGETS).then(|| unsafe { &*(address as *const TwoTargets) })?;
        let which = usize::from(shape == targets.shapes[1]);
        (shape == targets.shapes[which]).then_some(targets.methods[which])
    }

    /// `wide` is the index in the vtable.
    Virtual |r| {
        // SAFETY: the receiver is an instance of the class whose method has that index.
        Some(unsafe { class_of(r, r.object(r.b())?).virtual_method(r.wide() as usize) })
    }

    /// `wide` is from [`pack_interface_call`].
    Interface |r| {
        let (class, packed) = (class_of(r, r.object(r.b())?), r.wide());
        let (declaring, named) = (ShapeId((packed >> 40) as u32), ShapeId((packed >> 16) as u32 & 0xFF_FFFF));
        if named != declaring {
            class.supertype(named)?;
        }
        // SAFETY: the index is of a method of the declaring interface, and the class has an instance.
        unsafe { class.interface_method(declaring, usize::from(packed as u16)) }
    }

    /// `wide` is a [`LinkedCall`], and `c` the slot for its appendix.
    Linked |r| {
        // SAFETY: the caller's class owns the linked call.
        let call = unsafe { &*(r.wide() as *const LinkedCall) };
        r.set(r.c(), call.appendix.and_then(|cell| cell.get()));
        Some(call.method)
    }

    /// As [`Linked`], with a receiver.
    LinkedHandle |r| { r.get::<Option<Ref>>(r.b()).and_then(|_| Linked::find(r)) }
}

#[inline(always)]
fn at_entry(mut r: Registers, method: MethodRef) -> Registers {
    r.ip = method.interpreter_entry.load(Acquire).cast();
    r
}

pub(crate) struct Call<T>(PhantomData<T>);

impl<T: Target> Step for Call<T> {
    #[inline(always)]
    fn run<Next: Chain>(mut r: Registers) -> Exit {
        let Some(method) = T::find(r) else { return r.slow() };
        let frame = r.frame.wrapping_add(r.b().into());
        if frame.addr() + SMALL_FRAME_BYTES + STACK_GAP > r.top.addr() {
            return r.slow();
        }
        // SAFETY: there is room for another record.
        unsafe {
            (*r.top).ip = r.ip.cast();
            r.top = r.top.sub(1);
            (*r.top).frame = frame;
            (*r.top).method = Some(method);
        }
        r.frame = frame;
        if r.burn() { r.leave::<{ Exit::CalledLast as u32 }>() } else { Dispatch::go(at_entry(r, method)) }
    }
}

/// The state of the caller, at its call.
#[inline(always)]
fn popped(mut r: Registers) -> Registers {
    // SAFETY: below every frame is a caller's, or an anchor whose `ip` looks like a call.
    unsafe {
        r.top = r.top.add(1);
        r.ip = (*r.top).ip.cast::<Op>();
        r.frame = (*r.top).frame;
    }
    r
}

pub(crate) struct Return<T, S>(PhantomData<(T, S)>);

impl<T: Word, S: Source> Step for Return<T, S> {
    #[inline(always)]
    fn run<Next: Chain>(r: Registers) -> Exit {
        let (value, caller) = (S::read::<T>(r, r.b().into()), popped(r));
        caller.set(caller.a(), value);
        Dispatch::go(caller.advanced())
    }
}

pub(crate) struct ReturnVoid;

impl Step for ReturnVoid {
    #[inline(always)]
    fn run<Next: Chain>(r: Registers) -> Exit {
        Dispatch::go(popped(r).advanced())
    }
}

/// The entry of `invokeBasic` and the `linkTo` methods: the frame becomes their target's.
pub(crate) struct FollowLinker;

impl Step for FollowLinker {
    #[inline(always)]
    fn run<Next: Chain>(r: Registers) -> Exit {
        #[inline(never)]
        unsafe extern "sysv64" fn target(
            thread: &Thread,
            linker: MethodRef,
            arguments: *const u32,
        ) -> Option<MethodRef> {
            // SAFETY: the caller passes the linker's own frame.
            unsafe { thread.quick_linker_target(linker, arguments) }
        }
        // SAFETY: the newest record is the linker's.
        unsafe {
            let Some(method) = (*r.top).method.and_then(|linker| target(r.thread(), linker, r.frame)) else {
                return r.leave::<{ Exit::Enter as u32 }>();
            };
            (*r.top).method = Some(method);
            if r.burn() { r.leave::<{ Exit::CalledLast as u32 }>() } else { Dispatch::go(at_entry(r, method)) }
        }
    }
}

/// How much of a leaf's result is kept.
pub(crate) trait LeafResult {
    fn keep(r: Registers, bits: u64);
}

impl LeafResult for () {
    #[inline(always)]
    fn keep(_: Registers, _: u64) {}
}

impl<T: Word> LeafResult for T {
    #[inline(always)]
    fn keep(r: Registers, bits: u64) {
        r.set(r.a(), T::from_immediate(bits));
    }
}

/// What must hold of the receiver before a leaf may run.
pub(crate) trait Guard {
    /// The operand `wide`, if it does.
    fn operand(r: Registers) -> Option<u64>;
}

/// `c` is 1 if there is a receiver, which must not be null.
impl Guard for Direct {
    #[inline(always)]
    fn operand(r: Registers) -> Option<u64> {
        (r.c() == 0 || r.get::<u32>(r.b()) != 0).then(|| r.wide())
    }
}

impl Guard for Cached {
    #[inline(always)]
    fn operand(r: Registers) -> Option<u64> {
        cached(r)
    }
}

straight_steps! {
    /// Calls a function that needs no frame.
    CallLeaf<R: LeafResult, G: Guard> |r| {
        // SAFETY: resolution stored the leaf of the method that these arguments are for.
        let result = unsafe { std::mem::transmute::<u64, LeafFn>(G::operand(r)?)(r.thread(), r.frame.add(r.b().into())) };
        R::keep(r, result?);
    }

    /// A virtual call that, for receivers whose shape is `c`, only reads the field at offset `wide`.
    CachedGetter<T: Stored> |r| {
        let offset = cached(r)? as usize;
        // SAFETY: objects of that shape have such a field.
        r.set(r.a(), unsafe { T::load(r.object(r.b())?.address() + offset) });
    }

    /// `Object`'s constructor, which has work to do only where there is a finalizer.
    ConstructObject |r| { (!class_of(r, r.object(r.b())?).class()?.has_finalizer()).then_some(())? }
}
