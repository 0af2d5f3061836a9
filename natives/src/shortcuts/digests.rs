//! CRC-32C, SHA-1 and SHA-2.
#![allow(unsafe_code)]

use merapi_intrinsics::digests;
use merapi_runtime::{Obj, Thread};

use crate::binding::{Array, Shortcut, shortcut, span};

/// The library keeps this checksum inverted until it is asked for.
pub(super) const CRC32C: &[Shortcut] =
    &[shortcut("updateBytes", "(I[BII)I", |_: &Thread, crc: i32, bytes: Array<u8>, start: i32, end: i32| {
        Some(!digests::crc32c(!crc as u32, bytes.all().get(span(start, end.checked_sub(start)?)?)?) as i32)
    })];

pub(super) const DIGEST_BASE: &[Shortcut] = &[shortcut("implCompressMultiBlock0", "([BII)I", compress_blocks)];

pub(super) const SHA: &[Shortcut] =
    &[shortcut("implCompress0", "([BI)V", |thread: &Thread, digest: Obj<'static>, bytes: Array<u8>, start: i32| {
        compress_blocks(thread, digest, bytes, start, start).map(drop)
    })];

/// Compresses the blocks that start from `start` up to `last`, and returns where the next would.
fn compress_blocks(_: &Thread, digest: Obj<'static>, bytes: Array<u8>, start: i32, last: i32) -> Option<i32> {
    let mut names =
        digest.class().superclasses().filter_map(|class| class.name.strip_prefix(b"sun/security/provider/"));
    names.find_map(|name| match name {
        b"SHA" => compress_with(digests::sha1, digest, bytes, start, last),
        b"SHA2" => compress_with(digests::sha256, digest, bytes, start, last),
        b"SHA5" => compress_with(digests::sha512, digest, bytes, start, last),
        _ => None,
    })
}

fn compress_with<Word: 'static, const WORDS: usize, const BLOCK: usize>(
    compress: fn(&mut [Word; WORDS], &[[u8; BLOCK]]),
    digest: Obj<'static>,
    bytes: Array<u8>,
    start: i32,
    last: i32,
) -> Option<i32> {
    let length = (last.checked_sub(start).filter(|&reach| reach >= 0)? / BLOCK as i32 + 1).checked_mul(BLOCK as i32)?;
    let blocks = bytes.all().get(span(start, length)?)?.as_chunks().0;
    // SAFETY: each of the three classes keeps its state in an array of its own words.
    let state = unsafe { Array::<Word>::of(digest.get_ref("state")?) };
    compress(state.view_mut(&[])?.try_into().ok()?, blocks);
    Some(start + length)
}
