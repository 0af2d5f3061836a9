//! `BigInteger`'s inner loops.
#![allow(unsafe_code)]

use merapi_classfile::BasicType;
use merapi_intrinsics::big_integer::{MAX_MONTGOMERY_WORDS, montgomery_product, multiply, multiply_add};
use merapi_runtime::{Obj, Thread};
use smallvec::SmallVec;

use crate::binding::{Array, Shortcut, shortcut, span};

type Words = Array<u32>;

pub(super) const BIG_INTEGER: &[Shortcut] = &[
    shortcut("implMultiplyToLen", "([II[II[I)[I", product),
    shortcut("implSquareToLen", "([II[II)[I", square),
    shortcut("implMulAdd", "([I[IIII)I", add_multiple),
    shortcut("implMontgomeryMultiply", "([I[I[IIJ[I)[I", montgomery_multiply),
    shortcut("implMontgomerySquare", "([I[IIJ[I)[I", montgomery_square),
];

fn first(words: Words, count: i32) -> Option<&'static [u32]> {
    words.all().get(span(0, count)?)
}

/// Some JDKs leave it to this method to make the result.
fn product(
    thread: &'static Thread,
    left: Words,
    left_count: i32,
    right: Words,
    right_count: i32,
    result: Option<Obj<'static>>,
) -> Option<Words> {
    let new = || thread.try_new_array_of(thread.known().of_type(BasicType::Int), left_count.checked_add(right_count)?);
    // SAFETY: the descriptor makes a given result an `int[]`.
    let result = unsafe { Words::of(result.or_else(new)?) };
    let output = result.view_mut(&[left.object(), right.object()])?;
    let (left, right) = (first(left, left_count)?, first(right, right_count)?);
    multiply(left, right, output.get_mut(..left.len() + right.len())?);
    Some(result)
}

fn square(thread: &'static Thread, words: Words, count: i32, result: Words, result_count: i32) -> Option<Words> {
    (count.checked_mul(2)? == result_count)
        .then(|| product(thread, words, count, words, count, Some(result.object())))?
}

/// `offset` counts from the least significant end of `sum`.
fn add_multiple(_: &Thread, sum: Words, words: Words, offset: i32, count: i32, factor: i32) -> Option<i32> {
    let (sum, words) = (sum.view_mut(&[words.object()])?, first(words, count)?);
    let end = sum.len().checked_sub(offset.try_into().ok()?)?;
    Some(multiply_add(&mut sum[end.checked_sub(words.len())?..end], words, factor as u32) as i32)
}

fn montgomery_multiply(
    _: &Thread,
    left: Words,
    right: Words,
    modulus: Words,
    count: i32,
    inverse: i64,
    result: Words,
) -> Option<Words> {
    let modulus = first(modulus, count)
        .filter(|words| words.len() % 2 == 0 && (2..=MAX_MONTGOMERY_WORDS).contains(&words.len()))?;
    // The result may be one of the factors.
    let mut product = SmallVec::<[u32; 128]>::from_elem(0, modulus.len());
    montgomery_product(first(left, count)?, first(right, count)?, modulus, inverse as u64, &mut product);
    result.view_mut(&[])?.get_mut(..product.len())?.copy_from_slice(&product);
    Some(result)
}

fn montgomery_square(
    thread: &Thread,
    words: Words,
    modulus: Words,
    count: i32,
    inverse: i64,
    result: Words,
) -> Option<Words> {
    montgomery_multiply(thread, words, words, modulus, count, inverse, result)
}
