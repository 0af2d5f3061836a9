//! Filling, comparing and hashing primitive arrays.
#![allow(unsafe_code)]

use merapi_classfile::BasicType;
use merapi_intrinsics::arrays::{self, mismatch, polynomial_hash};
use merapi_runtime::{Obj, Thread};

use crate::binding::{Array, Shortcut, shortcut, span};

macro_rules! per_type {
    ($($letter:literal $ty:ty),*) => {
        pub(super) const ARRAYS: &[Shortcut] = &[$(
            shortcut("fill", concat!("([", $letter, $letter, ")V"), fill::<$ty>),
            shortcut("fill", concat!("([", $letter, "II", $letter, ")V"), fill_range::<$ty>),
            shortcut("equals", concat!("([", $letter, "[", $letter, ")Z"), equals::<$ty>),
        )*
            shortcut("hashCode", "([B)I", hash::<i8>),
            shortcut("hashCode", "([C)I", hash::<u16>),
            shortcut("hashCode", "([I)I", hash::<i32>),
        ];

        pub(super) const SUPPORT: &[Shortcut] = &[$(
            shortcut("mismatch", concat!("([", $letter, "[", $letter, "I)I"), mismatch_from_start::<$ty>),
            shortcut("mismatch", concat!("([", $letter, "I[", $letter, "II)I"), mismatch_in_range::<$ty>),
        )*
            shortcut("vectorizedHashCode", "(Ljava/lang/Object;IIII)I", hash_range),
        ];
    };
}

per_type!("B" i8, "C" u16, "S" i16, "I" i32, "J" i64);

fn fill<T: Copy + 'static>(_: &Thread, array: Array<T>, value: T) -> Option<()> {
    array.view_mut(&[]).map(|elements| arrays::fill(elements, value))
}

fn fill_range<T: Copy + 'static>(_: &Thread, array: Array<T>, start: i32, end: i32, value: T) -> Option<()> {
    array.view_mut(&[])?.get_mut(span(start, end.checked_sub(start)?)?).map(|elements| arrays::fill(elements, value))
}

fn equals<T>(_: &Thread, left: Array<T>, right: Array<T>) -> Option<bool> {
    Some(left.view::<u8>() == right.view::<u8>())
}

fn hash<T: Copy + Into<i32> + 'static>(_: &Thread, array: Array<T>) -> Option<i32> {
    Some(polynomial_hash(1, array.all()))
}

/// `code` names a type as `newarray` does, but that of `boolean` stands for unsigned bytes.
fn hash_range(_: &Thread, array: Obj<'static>, start: i32, count: i32, initial: i32, code: i32) -> Option<i32> {
    let range = span(start, count)?;
    // SAFETY: each arm has just matched the array's element type.
    Some(unsafe {
        match (code, array.class().component?.basic_type()) {
            (4, BasicType::Byte) => polynomial_hash(initial, Array::<u8>::of(array).all().get(range)?),
            (5, BasicType::Byte) => polynomial_hash(initial, Array::<u8>::of(array).view::<u16>().get(range)?),
            (5, BasicType::Char) => polynomial_hash(initial, Array::<u16>::of(array).all().get(range)?),
            (8, BasicType::Byte) => polynomial_hash(initial, Array::<i8>::of(array).all().get(range)?),
            (10, BasicType::Int) => polynomial_hash(initial, Array::<i32>::of(array).all().get(range)?),
            _ => return None,
        }
    })
}

fn mismatch_from_start<T>(thread: &Thread, left: Array<T>, right: Array<T>, count: i32) -> Option<i32> {
    mismatch_in_range(thread, left, 0, right, 0, count)
}

fn mismatch_in_range<T>(
    _: &Thread,
    left: Array<T>,
    left_start: i32,
    right: Array<T>,
    right_start: i32,
    count: i32,
) -> Option<i32> {
    let bytes = |array: Array<T>, start| {
        let elements = span(start, count)?;
        array.view::<u8>().get(elements.start * size_of::<T>()..elements.end * size_of::<T>())
    };
    Some(mismatch(bytes(left, left_start)?, bytes(right, right_start)?).map_or(-1, |at| (at / size_of::<T>()) as i32))
}
