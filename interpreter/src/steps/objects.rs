//! Fields, arrays, allocation, type checks and locks.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use merapi_classloader::Dispatch as ClassEntry;
use merapi_memory::layout::ARRAY_DATA_OFFSET;
use merapi_memory::{Address, Object, Ref, ShapeId, Slot};

use super::values::{Source, Stored};
use crate::op::{Chain, Exit, Registers, Step};

/// The object that holds a field.
pub(crate) trait Holder {
    fn find(r: Registers) -> Option<Object>;
}

/// The object in slot `b`.
pub(crate) struct Instance;
/// The mirror in the root that `wide` points to.
pub(crate) struct Mirror;

impl Holder for Instance {
    #[inline(always)]
    fn find(r: Registers) -> Option<Object> {
        r.object(r.b())
    }
}

impl Holder for Mirror {
    #[inline(always)]
    fn find(r: Registers) -> Option<Object> {
        // SAFETY: the root is the cell of a class that the running method keeps loaded, and so is not null.
        Some(r.decode(unsafe { root(r).get().unwrap_unchecked() }))
    }
}

#[inline(always)]
fn root<'a>(r: Registers) -> &'a Slot {
    // SAFETY: only steps whose `wide` is a root cell ask.
    unsafe { &*(r.wide() as *const Slot) }
}

#[inline(always)]
pub(super) fn class_of(r: Registers, object: Object) -> &'static ClassEntry {
    // SAFETY: a live object's class is loaded.
    unsafe { r.thread().dispatch(object.shape()) }
}

/// The array in slot `b`, and where its element at the index in slot `c` is.
#[inline(always)]
fn element<T: Stored>(r: Registers) -> Option<(Object, Address)> {
    let (array, index) = (r.object(r.b())?, r.get::<u32>(r.c()));
    // SAFETY: the operand is an array.
    (index < unsafe { array.length() })
        .then(|| (array, array.address() + ARRAY_DATA_OFFSET + index as usize * T::BYTES))
}

/// How an object is tested against the class of a `checkcast` or `instanceof`.
pub(crate) trait TypeTest {
    /// `None` where the class has yet to be resolved.
    fn passes(r: Registers, object: Object) -> Option<bool>;
}

/// The class, whose id is `c`, has a fixed place in displays: `wide`.
pub(crate) struct ByDisplay;
/// `wide` is the class's dispatch entry.
pub(crate) struct ByEntry;
/// Null passes a cast, and fails `instanceof`, without the class being resolved.
pub(crate) struct NullOnly;

impl TypeTest for ByDisplay {
    #[inline(always)]
    fn passes(r: Registers, object: Object) -> Option<bool> {
        Some(class_of(r, object).has_ancestor(r.wide() as usize, ShapeId(r.c())))
    }
}

impl TypeTest for ByEntry {
    #[inline(always)]
    fn passes(r: Registers, object: Object) -> Option<bool> {
        // SAFETY: dispatch entries are never freed.
        Some(class_of(r, object).is_subtype_of(unsafe { &*(r.wide() as *const ClassEntry) }))
    }
}

impl TypeTest for NullOnly {
    #[inline(always)]
    fn passes(_: Registers, _: Object) -> Option<bool> {
        None
    }
}

straight_steps! {
    GetField<T: Stored, H: Holder> |r| {
        // SAFETY: resolution found a field of this type at this offset.
        r.set(r.a(), unsafe { T::load(H::find(r)?.address() + r.c() as usize) });
    }

    PutField<T: Stored, H: Holder, S: Source> |r| {
        let object = H::find(r)?;
        // SAFETY: resolution found a field of this type at this offset.
        unsafe { T::store(r, object, object.address() + r.c() as usize, S::read(r, r.a().into())) };
    }

    /// A static field's immediate, which has to share the instruction with the mirror: it is `a` and `b`, extended.
    PutStaticImmediate<T: Stored> |r| {
        let (mirror, bits) = (Mirror::find(r)?, (u32::from(r.b()) << 16 | u32::from(r.a())) as i32);
        // SAFETY: resolution found a field of this type at this offset.
        unsafe { T::store(r, mirror, mirror.address() + r.c() as usize, super::values::Word::from_immediate(bits as u64)) };
    }

    /// Reads `Reference.referent`, which is a weak read.
    GetReferent |r| {
        // SAFETY: the referent is at this offset.
        r.set(r.a(), r.thread().mutator().load_weak(unsafe { r.object(r.b())?.slot(r.c() as usize) }));
    }

    LoadRoot |r| { r.set(r.a(), root(r).get()) }

    ArrayLength |r| {
        // SAFETY: the operand is an array.
        r.set(r.a(), unsafe { r.object(r.b())?.length() });
    }

    ArrayLoad<T: Stored> |r| {
        // SAFETY: the element is within an array of this type.
        r.set(r.a(), unsafe { T::load(element::<T>(r)?.1) });
    }

    /// Not for a value that needs a check: a reference other than null, or what a `boolean[]` would narrow.
    ArrayStore<T: Stored, S: Source> |r| {
        let (array, address) = element::<T>(r)?;
        // SAFETY: the element is within an array of this type.
        unsafe { T::store(r, array, address, S::read(r, r.a().into())) };
    }

    /// The top half of `wide` is the shape of `boolean[]`.
    ByteArrayStore<S: Source> |r| {
        let (array, address) = element::<i8>(r)?;
        let mask = if array.shape().0 == (r.wide() >> 32) as u32 { 1 } else { -1 };
        // SAFETY: the element is within an array of bytes or booleans.
        unsafe { i8::store(r, array, address, S::read::<i32>(r, r.a().into()) & mask) };
    }

    ObjectArrayStore |r| {
        let (array, address) = element::<Ref>(r)?;
        if let Some(value) = r.object(r.a()) {
            class_of(r, value).is_subtype_of(class_of(r, array).component()?).then_some(())?;
        }
        // SAFETY: the element is within an array that may hold the value.
        unsafe { Ref::store(r, array, address, r.get(r.a())) };
    }

    /// `wide` is the shape, and `c` its size.
    New |r| {
        // SAFETY: resolution took both from the class.
        r.set(r.a(), unsafe { r.thread().mutator().try_new_instance(ShapeId(r.wide() as u32), r.c() as usize)? });
    }

    /// `wide` is the shape, and `c` its element shift.
    NewArray |r| {
        let length = u32::try_from(r.get::<i32>(r.b())).ok()?;
        // SAFETY: resolution took both from the array class.
        r.set(r.a(), unsafe { r.thread().mutator().try_new_array(ShapeId(r.wide() as u32), r.c(), length)? });
    }

    CheckCast<T: TypeTest> |r| {
        r.object(r.b()).map_or(Some(true), |object| T::passes(r, object))?.then_some(())?;
    }

    InstanceOf<T: TypeTest> |r| {
        r.set(r.a(), i32::from(r.object(r.b()).map_or(Some(false), |object| T::passes(r, object))?));
    }

    MonitorEnter |r| { r.thread().try_lock(r.obj(r.b())?).then_some(())? }

    MonitorExit |r| { r.thread().try_unlock(r.obj(r.b())?).then_some(())? }
}

/// A store to a volatile field: no later load may pass it.
pub(crate) struct Volatile<Store>(PhantomData<Store>);

struct Fence<Next>(PhantomData<Next>);

impl<Next: Chain> Chain for Fence<Next> {
    #[inline(always)]
    fn go(r: Registers) -> Exit {
        // SAFETY: adds nothing to a word of the stack. Any locked instruction is a full fence, and quicker than `mfence`.
        unsafe { std::arch::asm!("lock add dword ptr [rsp - 64], 0", options(nostack)) };
        Next::go(r)
    }
}

impl<Store: Step> Step for Volatile<Store> {
    #[inline(always)]
    fn run<Next: Chain>(r: Registers) -> Exit {
        Store::run::<Fence<Next>>(r)
    }
}
