//! `Unsafe`: memory. A base and an offset name a place in an object or, with a null base, an address.
//!
//! The class is unsafe by design: its Java callers answer for every place that they name, and so for each block here.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, AtomicI64, Ordering::SeqCst, fence};

use merapi_memory::{Address, Slot};
use merapi_runtime::{Obj, Primitive, Result, Root, Thread};

use crate::binding::{Binding, NativeClass, class, full, leaf, memory_access};

pub(super) const UNSAFE: &str = "jdk/internal/misc/Unsafe";

macro_rules! accessors {
    ($($name:literal: $type:ty),+) => {
        &[$(
            memory_access(concat!("get", $name), get::<$type>),
            memory_access(concat!("put", $name), put::<$type>),
            memory_access(concat!("get", $name, "Volatile"), get::<$type>),
            memory_access(concat!("put", $name, "Volatile"), put_volatile::<$type>),
        )+]
    };
}

pub(super) const NATIVES: &[NativeClass] = &[
    class(
        UNSAFE,
        accessors!("Boolean": bool, "Byte": i8, "Char": u16, "Short": i16, "Int": i32, "Long": i64, "Float": f32, "Double": f64),
    ),
    class(UNSAFE, MEMORY),
];

const MEMORY: &[Binding] = &[
    leaf("getReference", get_reference),
    leaf("getReferenceVolatile", get_reference),
    leaf("getUncompressedObject", object_at),
    leaf("putReference", put_reference),
    leaf("putReferenceVolatile", put_reference_volatile),
    leaf("compareAndExchangeReference", exchange_reference),
    memory_access("compareAndExchangeInt", exchange_int),
    memory_access("compareAndExchangeLong", exchange_long),
    leaf(
        "compareAndSetReference",
        |thread: &Thread, this: Unsafe<'_>, base: Obj<'_>, offset: i64, old: Base<'_>, new: Base<'_>| {
            exchange_reference(thread, this, base, offset, old, new) == old
        },
    ),
    memory_access(
        "compareAndSetInt",
        |thread: &Thread, this: Unsafe<'_>, base: Base<'_>, offset: i64, old: i32, new: i32| {
            exchange_int(thread, this, base, offset, old, new) == old
        },
    ),
    memory_access(
        "compareAndSetLong",
        |thread: &Thread, this: Unsafe<'_>, base: Base<'_>, offset: i64, old: i64, new: i64| {
            exchange_long(thread, this, base, offset, old, new) == old
        },
    ),
    leaf("loadFence", full_fence),
    leaf("storeFence", full_fence),
    leaf("fullFence", full_fence),
    full("allocateMemory0", |thread: &mut Thread, this: &Root, bytes: i64| reallocate(thread, this, 0, bytes)),
    full("reallocateMemory0", reallocate),
    leaf("freeMemory0", free),
    memory_access("setMemory0", set_memory),
    memory_access("copyMemory0", copy_memory),
    memory_access("copySwapMemory0", copy_swap_memory),
];

type Unsafe<'t> = Option<Obj<'t>>;
type Base<'t> = Option<Obj<'t>>;

#[inline(always)]
fn place<T>(base: Base<'_>, offset: i64) -> *mut T {
    base.map_or(0, |base| base.raw().address().0).wrapping_add(offset as usize) as *mut T
}

#[inline(always)]
fn slot(base: Obj<'_>, offset: i64) -> &Slot {
    // SAFETY: the Java caller vouches that the object has a reference there.
    unsafe { &*place(Some(base), offset) }
}

/// On x86-64 an aligned load is one instruction, and already acquires.
fn get<T: Primitive>(_: &Thread, _: Unsafe<'_>, base: Base<'_>, offset: i64) -> T {
    // SAFETY: the Java caller vouches for the place. The copy is aligned, and `read` checks a `boolean`'s bits.
    unsafe { T::read(place::<std::mem::MaybeUninit<T>>(base, offset).read_unaligned().as_ptr()) }
}

fn put<T: Primitive>(_: &Thread, _: Unsafe<'_>, base: Base<'_>, offset: i64, value: T) {
    // SAFETY: the Java caller vouches for the place.
    unsafe { place::<T>(base, offset).write_unaligned(value) }
}

fn put_volatile<T: Primitive>(thread: &Thread, this: Unsafe<'_>, base: Base<'_>, offset: i64, value: T) {
    put(thread, this, base, offset, value);
    fence(SeqCst);
}

fn get_reference<'t>(thread: &'t Thread, _: Unsafe<'_>, base: Obj<'_>, offset: i64) -> Option<Obj<'t>> {
    let is_referent = offset == thread.known().referent.offset.into() && base.class().reference_strength().is_some();
    // SAFETY: the slot belongs to a reachable object.
    unsafe { if is_referent { thread.read_weak(slot(base, offset)) } else { thread.read_root(slot(base, offset)) } }
}

/// The object whose full address is stored at `address`.
fn object_at<'t>(thread: &'t Thread, this: Unsafe<'_>, address: i64) -> Option<Obj<'t>> {
    let object = Some(get::<i64>(thread, this, None, address) as usize).filter(|&object| object != 0)?;
    // SAFETY: the Java caller vouches that the address is current.
    Some(unsafe { thread.wrap(thread.mutator().base().encode(Address(object))) })
}

fn put_reference(thread: &Thread, _: Unsafe<'_>, base: Obj<'_>, offset: i64, value: Base<'_>) {
    thread.mutator().store(base.raw(), slot(base, offset), value.map(Obj::reference));
}

fn put_reference_volatile(thread: &Thread, _: Unsafe<'_>, base: Obj<'_>, offset: i64, value: Base<'_>) {
    thread.mutator().store_volatile(base.raw(), slot(base, offset), value.map(Obj::reference));
}

fn exchange_reference<'t>(
    thread: &'t Thread,
    _: Unsafe<'_>,
    base: Obj<'_>,
    offset: i64,
    old: Base<'_>,
    new: Base<'_>,
) -> Option<Obj<'t>> {
    let found = thread.mutator().compare_exchange(
        base.raw(),
        slot(base, offset),
        old.map(Obj::reference),
        new.map(Obj::reference),
    );
    // SAFETY: the reference was just read from a reachable object.
    found.map(|found| unsafe { thread.wrap(found) })
}

fn exchange_int(_: &Thread, _: Unsafe<'_>, base: Base<'_>, offset: i64, old: i32, new: i32) -> i32 {
    // SAFETY: the Java caller vouches for the place and its alignment.
    unsafe { AtomicI32::from_ptr(place(base, offset)) }
        .compare_exchange(old, new, SeqCst, SeqCst)
        .unwrap_or_else(|found| found)
}

fn exchange_long(_: &Thread, _: Unsafe<'_>, base: Base<'_>, offset: i64, old: i64, new: i64) -> i64 {
    // SAFETY: the Java caller vouches for the place and its alignment.
    unsafe { AtomicI64::from_ptr(place(base, offset)) }
        .compare_exchange(old, new, SeqCst, SeqCst)
        .unwrap_or_else(|found| found)
}

fn full_fence(_: &Thread, _: Unsafe<'_>) {
    fence(SeqCst);
}

/// Gives 0 when there is no memory, for which the library throws.
fn reallocate(_: &mut Thread, _: &Root, address: i64, bytes: i64) -> Result<i64> {
    // SAFETY: the Java caller vouches that the address is 0 or came from here.
    Ok(unsafe { libc::realloc(address as *mut c_void, bytes as usize) } as i64)
}

fn free(_: &Thread, _: Unsafe<'_>, address: i64) {
    // SAFETY: the Java caller vouches that the address came from `reallocate`.
    unsafe { libc::free(address as *mut c_void) }
}

fn set_memory(_: &Thread, _: Unsafe<'_>, base: Base<'_>, offset: i64, bytes: i64, value: i8) {
    // SAFETY: the Java caller vouches for the range.
    unsafe { place::<u8>(base, offset).write_bytes(value as u8, bytes as usize) }
}

fn copy_memory(_: &Thread, _: Unsafe<'_>, source: Base<'_>, from: i64, target: Base<'_>, to: i64, bytes: i64) {
    // SAFETY: the Java caller vouches for both ranges.
    unsafe { std::ptr::copy(place::<u8>(source, from), place(target, to), bytes as usize) }
}

#[expect(clippy::too_many_arguments, reason = "the signature is the library's")]
fn copy_swap_memory(
    thread: &Thread,
    this: Unsafe<'_>,
    source: Base<'_>,
    from: i64,
    target: Base<'_>,
    to: i64,
    bytes: i64,
    size: i64,
) {
    copy_memory(thread, this, source, from, target, to, bytes);
    // SAFETY: the Java caller vouches for the range.
    let copied = unsafe { std::slice::from_raw_parts_mut(place::<u8>(target, to), bytes as usize) };
    match size {
        2 => copied.as_chunks_mut::<2>().0.iter_mut().for_each(|element| element.reverse()),
        4 => copied.as_chunks_mut::<4>().0.iter_mut().for_each(|element| element.reverse()),
        _ => copied.as_chunks_mut::<8>().0.iter_mut().for_each(|element| element.reverse()),
    }
}

/// A copy of part of a direct `ByteBuffer`, if it has that part.
pub(crate) fn direct_buffer_bytes(buffer: Obj<'_>, offset: usize, length: usize) -> Option<Vec<u8>> {
    let (address, capacity) = super::buffers::direct_buffer_range(buffer)?;
    // SAFETY: a direct buffer owns `capacity` bytes at its address, and this one is reachable.
    let contents = unsafe { std::slice::from_raw_parts(address as *const u8, capacity) };
    Some(contents.get(offset..)?.get(..length)?.to_vec())
}
