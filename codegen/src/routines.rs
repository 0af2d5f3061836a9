//! Functions that compiled code calls directly. None of them collects, blocks or throws.
//!
//! Each requires operands that the calling code has checked: objects are given by address, and ranges lie in them.
#![allow(unsafe_code)]

use merapi_memory::layout::ARRAY_DATA_OFFSET;
use merapi_memory::{Address, Object, Ref, Slot};
use merapi_runtime::Thread;
use merapi_runtime::parts::LeafFn;

/// Copies up to this many bytes with no call of `memmove`.
const SHORT_MOVE: usize = 16;

pub(crate) extern "C" fn float_remainder(a: f32, b: f32) -> f32 {
    a % b
}

pub(crate) extern "C" fn double_remainder(a: f64, b: f64) -> f64 {
    a % b
}

/// Runs a short cut on `slots`, and leaves its result there. Gives 0 if it declined.
pub(crate) unsafe extern "C" fn shortcut(thread: &Thread, function: usize, slots: *mut u32) -> u32 {
    // SAFETY: the compiler took the address from a `LeafFn`, whose arguments are in the slots, of which there are two.
    unsafe {
        let result = std::mem::transmute::<usize, LeafFn>(function)(thread, slots);
        result.map(|bits| slots.cast::<u64>().write_unaligned(bits)).is_some().into()
    }
}

pub(crate) unsafe extern "C" fn copy_references(thread: &Thread, source: usize, destination: usize) {
    // SAFETY: both are arrays of references.
    unsafe {
        let (source, destination) = (Object::at(Address(source)), Object::at(Address(destination)));
        thread.mutator().copy_refs(destination, source.elements(), destination.elements());
    }
}

/// Moves the first and the last `T` of a range that is one to two of them long.
unsafe fn move_ends<T>(from: *const u8, to: *mut u8, bytes: usize) {
    let last = bytes - size_of::<T>();
    // SAFETY: both lie in the range, and both are read before either is written.
    unsafe {
        let ends = (from.cast::<T>().read_unaligned(), from.add(last).cast::<T>().read_unaligned());
        to.cast::<T>().write_unaligned(ends.0);
        to.add(last).cast::<T>().write_unaligned(ends.1);
    }
}

pub(crate) unsafe extern "C" fn move_bytes(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: both ranges are that long.
    unsafe {
        match bytes {
            0 => {}
            1 => *to = *from,
            2..4 => move_ends::<u16>(from, to, bytes),
            4..8 => move_ends::<u32>(from, to, bytes),
            8..=SHORT_MOVE => move_ends::<u64>(from, to, bytes),
            _ => to.copy_from(from, bytes),
        }
    }
}

/// The length of the byte array at an address, and its contents. An object is padded to whole words, with zeros.
unsafe fn words_of<'a>(array: usize) -> (usize, &'a [u64]) {
    // SAFETY: the caller vouches for the array.
    unsafe {
        let length = Object::at(Address(array)).length() as usize;
        (
            length,
            std::slice::from_raw_parts((array + ARRAY_DATA_OFFSET) as *const u64, length.div_ceil(size_of::<u64>())),
        )
    }
}

pub(crate) unsafe extern "C" fn same_bytes(a: usize, b: usize) -> u32 {
    // SAFETY: both are byte arrays of one length.
    let [a, b] = [a, b].map(|array| unsafe { words_of(array) }.1);
    if a.len() <= 4 { a.iter().zip(b).all(|(a, b)| a == b) } else { a == b }.into()
}

pub(crate) unsafe extern "C" fn compare_bytes(a: usize, b: usize) -> i32 {
    // SAFETY: both are byte arrays.
    let [(a_length, a), (b_length, b)] = [a, b].map(|array| unsafe { words_of(array) });
    let by_length = a_length as i32 - b_length as i32;
    let Some((word, (a, b))) = a.iter().zip(b).enumerate().find(|(_, (a, b))| a != b) else { return by_length };
    let byte = (a ^ b).trailing_zeros() as usize / 8;
    let [a, b] = [a, b].map(|word| i32::from((word >> (8 * byte)) as u8));
    if word * size_of::<u64>() + byte < a_length.min(b_length) { a - b } else { by_length }
}

pub(crate) unsafe extern "C" fn swap_reference(thread: &Thread, object: usize, slot: usize, value: u32) -> u64 {
    // SAFETY: the slot is one of the object's.
    let (object, slot) = unsafe { (Object::at(Address(object)), Slot::at(Address(slot))) };
    Ref::to_bits(thread.mutator().swap(object, slot, Ref::from_bits(value))).into()
}

pub(crate) unsafe extern "C" fn exchange_reference(
    thread: &Thread,
    object: usize,
    slot: usize,
    old: u32,
    new: u32,
) -> u64 {
    // SAFETY: the slot is one of the object's.
    let (object, slot) = unsafe { (Object::at(Address(object)), Slot::at(Address(slot))) };
    Ref::to_bits(thread.mutator().compare_exchange(object, slot, Ref::from_bits(old), Ref::from_bits(new))).into()
}
