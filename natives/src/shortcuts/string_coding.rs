//! The loops of `StringLatin1`, `StringUTF16` and `StringCoding`.

use merapi_intrinsics::arrays::{self, polynomial_hash};
use merapi_intrinsics::text;
use merapi_runtime::Thread;
use smallvec::SmallVec;

use crate::binding::{Array, Shortcut, shortcut, span};

type Bytes = Array<u8>;

pub(super) const LATIN1: &[Shortcut] = &[
    shortcut("compareTo", "([B[B)I", |_: &Thread, left: Bytes, right: Bytes| {
        Some(text::compare_latin1(left.all(), right.all()))
    }),
    shortcut("hashCode", "([B)I", |_: &Thread, bytes: Bytes| Some(polynomial_hash(0, bytes.all()))),
    shortcut("indexOf", "([B[B)I", |_: &Thread, all: Bytes, part: Bytes| {
        Some(position(text::find_bytes(all.all(), part.all()), 0))
    }),
    shortcut("indexOf", "([BI[BII)I", find_part),
    shortcut("indexOf", "([BII)I", |thread: &Thread, bytes: Bytes, unit: i32, start: i32| {
        find_unit(thread, bytes, unit, start, bytes.all().len() as i32)
    }),
    shortcut("indexOf", "([BIII)I", find_unit),
    shortcut("lastIndexOf", "([BII)I", find_last_unit),
    shortcut("inflate", "([BI[CII)V", inflate::<u16>),
    shortcut("inflate", "([BI[BII)V", inflate::<u8>),
];

pub(super) const UTF16: &[Shortcut] = &[
    shortcut("hashCode", "([B)I", |_: &Thread, units: Bytes| Some(polynomial_hash(0, units.view::<u16>()))),
    shortcut("indexOfChar", "([BIII)I", |_: &Thread, units: Bytes, unit: i32, start: i32, end: i32| {
        let units = units.view().get(span(start, end.checked_sub(start)?)?)?;
        Some(position(arrays::position(units, unit.try_into().ok()?), start))
    }),
    shortcut("indexOf", "([B[B)I", |_: &Thread, all: Bytes, part: Bytes| {
        Some(position(text::find_units(all.all(), part.all()), 0))
    }),
    shortcut("indexOf", "([BI[BII)I", |_: &Thread, all: Bytes, end: i32, part: Bytes, count: i32, start: i32| {
        find_wide_part(all, start, end, part.all().get(span(0, count.checked_mul(2)?)?)?)
    }),
    shortcut("indexOfLatin1", "([B[B)I", |_: &Thread, all: Bytes, part: Bytes| {
        Some(position(text::find_units(all.all(), &widened(part.all())), 0))
    }),
    shortcut("indexOfLatin1", "([BI[BII)I", |_: &Thread, all: Bytes, end: i32, part: Bytes, count: i32, start: i32| {
        find_wide_part(all, start, end, &widened(part.all().get(span(0, count)?)?))
    }),
    shortcut("compress", "([CI[BII)I", compress::<u16>),
    shortcut("compress", "([BI[BII)I", compress::<u8>),
    shortcut("getChars", "([BII[CI)V", copy_units),
];

pub(super) const CODING: &[Shortcut] = &[
    shortcut("hasNegatives", "([BII)Z", |_: &Thread, bytes: Bytes, start: i32, count: i32| {
        Some(!bytes.all().get(span(start, count)?)?.is_ascii())
    }),
    shortcut("countPositives", "([BII)I", |_: &Thread, bytes: Bytes, start: i32, count: i32| {
        Some(text::ascii_prefix(bytes.all().get(span(start, count)?)?) as i32)
    }),
    shortcut(
        "implEncodeAsciiArray",
        "([CI[BII)I",
        |_: &Thread, from: Array<u16>, start: i32, to: Bytes, at: i32, count: i32| {
            narrow(from, start, to, at, count, 0x7F)
        },
    ),
    shortcut(
        "implEncodeISOArray",
        "([BI[BII)I",
        |_: &Thread, from: Bytes, start: i32, to: Bytes, at: i32, count: i32| narrow(from, start, to, at, count, 0xFF),
    ),
];

fn position(found: Option<usize>, start: i32) -> i32 {
    found.map_or(-1, |at| start + at as i32)
}

fn find_unit(_: &Thread, bytes: Bytes, unit: i32, start: i32, end: i32) -> Option<i32> {
    Some(position(
        text::find_byte(bytes.all().get(span(start, end.checked_sub(start)?)?)?, unit.try_into().ok()?),
        start,
    ))
}

fn find_last_unit(_: &Thread, bytes: Bytes, unit: i32, last: i32) -> Option<i32> {
    Some(position(text::find_last_byte(bytes.all().get(..=usize::try_from(last).ok()?)?, unit.try_into().ok()?), 0))
}

fn find_part(_: &Thread, all: Bytes, end: i32, part: Bytes, count: i32, start: i32) -> Option<i32> {
    let (all, part) = (all.all().get(span(start, end.checked_sub(start)?)?)?, part.all().get(span(0, count)?)?);
    Some(position(text::find_bytes(all, part), start))
}

fn find_wide_part(all: Bytes, start: i32, end: i32, part: &[u8]) -> Option<i32> {
    let units = span(start, end.checked_sub(start)?)?;
    Some(position(text::find_units(all.all().get(2 * units.start..2 * units.end)?, part), start))
}

fn widened(latin1: &[u8]) -> SmallVec<[u8; 64]> {
    latin1.iter().flat_map(|&byte| u16::from(byte).to_ne_bytes()).collect()
}

fn inflate<T>(_: &Thread, from: Bytes, start: i32, to: Array<T>, at: i32, count: i32) -> Option<()> {
    text::inflate(from.all().get(span(start, count)?)?, to.view_mut(&[from.object()])?.get_mut(span(at, count)?)?);
    Some(())
}

fn narrow<T: Copy>(from: Array<T>, start: i32, to: Bytes, at: i32, count: i32, greatest: u8) -> Option<i32> {
    let to = to.view_mut(&[from.object()])?.get_mut(span(at, count)?)?;
    Some(text::compress(from.view().get(span(start, count)?)?, to, greatest) as i32)
}

/// JDKs differ in what they return for text that does not fit, so that is left to the bytecode. It writes the same prefix.
fn compress<T: Copy>(_: &Thread, from: Array<T>, start: i32, to: Bytes, at: i32, count: i32) -> Option<i32> {
    narrow(from, start, to, at, count, 0xFF).filter(|&narrowed| narrowed == count)
}

fn copy_units(_: &Thread, from: Bytes, start: i32, end: i32, to: Array<u16>, at: i32) -> Option<()> {
    let count = end.checked_sub(start)?;
    to.view_mut::<u16>(&[])?.get_mut(span(at, count)?)?.copy_from_slice(from.view().get(span(start, count)?)?);
    Some(())
}
