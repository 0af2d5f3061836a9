//! The inner loops of `Base64`, which leave padding, line ends and mistakes to their callers.

use merapi_intrinsics::base64;
use merapi_runtime::{Obj, Thread};

use crate::binding::{Array, Shortcut, shortcut, span};

type Bytes = Array<u8>;

pub(super) const ENCODER: &[Shortcut] = &[shortcut(
    "encodeBlock",
    "([BII[BIZ)V",
    |_: &Thread, _: Obj<'static>, from: Bytes, start: i32, end: i32, to: Bytes, at: i32, is_for_urls: bool| {
        let (bytes, digits) = ranges(from, start, end, to, at)?;
        let (groups, []) = bytes.as_chunks() else { return None };
        base64::encode(groups, digits, is_for_urls)
    },
)];

pub(super) const DECODER: &[Shortcut] = &[shortcut(
    "decodeBlock",
    "([BII[BIZZ)I",
    |_: &Thread, _: Obj<'static>, from: Bytes, start: i32, end: i32, to: Bytes, at: i32, is_for_urls: bool, _: bool| {
        let (digits, bytes) = ranges(from, start, end, to, at)?;
        Some(base64::decode(digits, bytes, is_for_urls) as i32)
    },
)];

fn ranges(from: Bytes, start: i32, end: i32, to: Bytes, at: i32) -> Option<(&'static [u8], &'static mut [u8])> {
    let output = to.view_mut(&[from.object()])?.get_mut(usize::try_from(at).ok()?..)?;
    Some((from.all().get(span(start, end.checked_sub(start)?)?)?, output))
}
