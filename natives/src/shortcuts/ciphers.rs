//! AES, its modes and GHASH. The library's other ciphers use the same modes, and stay in Java.
#![allow(unsafe_code)]

use merapi_intrinsics::ciphers::{self, Block, Key, KeyStream};
use merapi_runtime::{Obj, Thread};

use crate::binding::{Array, Shortcut, shortcut, span};

type Bytes = Array<u8>;

const BLOCK_BYTES: i32 = size_of::<Block>() as i32;
const ONE_BLOCK: &str = "([BI[BI)V";
const RANGE: &str = "([BII[BI)I";

pub(super) const AES: &[Shortcut] =
    &[shortcut("implEncryptBlock", ONE_BLOCK, one::<true>), shortcut("implDecryptBlock", ONE_BLOCK, one::<false>)];

pub(super) const CODE_BOOK: &[Shortcut] =
    &[shortcut("implECBEncrypt", RANGE, each::<true>), shortcut("implECBDecrypt", RANGE, each::<false>)];

pub(super) const CHAINING: &[Shortcut] =
    &[shortcut("implEncrypt", RANGE, chained::<true>), shortcut("implDecrypt", RANGE, chained::<false>)];

pub(super) const COUNTER: &[Shortcut] = &[shortcut("implCrypt", RANGE, counted)];

pub(super) const GHASH: &[Shortcut] = &[shortcut("processBlocks", "([BII[J[J)V", ghash)];

/// The private byte array in a field, unless this JDK has none of that name.
fn bytes_in(object: Obj<'static>, name: &str) -> Option<&'static mut [u8]> {
    let array = object.get_ref(object.class().field(name)?).filter(|array| array.class().name == b"[B")?;
    // SAFETY: it is an array of bytes.
    unsafe { Bytes::of(array) }.view_mut(&[])
}

fn block_in(object: Obj<'static>, name: &str) -> Option<&'static mut Block> {
    bytes_in(object, name)?.try_into().ok()
}

fn key_of(cipher: Obj<'static>) -> Option<Key<'static>> {
    (cipher.class().name == b"com/sun/crypto/provider/AESCrypt").then_some(())?;
    Key::new(bytes_in(cipher, "lastKey")?)
}

fn key_under(mode: Obj<'static>) -> Option<Key<'static>> {
    key_of(mode.get_ref(mode.class().field("embeddedCipher")?)?)
}

/// Copies the input to the output, where it is then worked on. The two may overlap. This must be the last step that can
/// decline.
fn moved(from: Bytes, start: i32, count: i32, to: Bytes, at: i32) -> Option<&'static mut [u8]> {
    let (source, target) = (span(start, count)?, span(at, count)?);
    (source.end <= from.all().len() && target.end <= to.all().len()).then_some(())?;
    let all = to.view_mut(&[])?;
    match from.object() == to.object() {
        true => all.copy_within(source, target.start),
        false => all[target.clone()].copy_from_slice(&from.all()[source]),
    }
    Some(&mut all[target])
}

fn moved_blocks(from: Bytes, start: i32, count: i32, to: Bytes, at: i32) -> Option<&'static mut [Block]> {
    (count % BLOCK_BYTES == 0).then(|| moved(from, start, count, to, at))?.map(|bytes| bytes.as_chunks_mut().0)
}

fn transform<const ENCRYPT: bool>(key: Key<'_>, blocks: &mut [Block]) {
    if ENCRYPT { key.encrypt(blocks) } else { key.decrypt(blocks) }
}

fn one<const ENCRYPT: bool>(_: &Thread, aes: Obj<'static>, from: Bytes, start: i32, to: Bytes, at: i32) -> Option<()> {
    transform::<ENCRYPT>(key_of(aes)?, moved_blocks(from, start, BLOCK_BYTES, to, at)?);
    Some(())
}

fn each<const ENCRYPT: bool>(
    _: &Thread,
    mode: Obj<'static>,
    from: Bytes,
    start: i32,
    count: i32,
    to: Bytes,
    at: i32,
) -> Option<i32> {
    transform::<ENCRYPT>(key_under(mode)?, moved_blocks(from, start, count, to, at)?);
    Some(count)
}

fn chained<const ENCRYPT: bool>(
    _: &Thread,
    mode: Obj<'static>,
    from: Bytes,
    start: i32,
    count: i32,
    to: Bytes,
    at: i32,
) -> Option<i32> {
    let (key, chain) = (key_under(mode)?, block_in(mode, "r")?);
    let blocks = moved_blocks(from, start, count, to, at)?;
    if ENCRYPT {
        key.encrypt_chained(chain, blocks)
    } else {
        key.decrypt_chained(chain, blocks)
    }
    Some(count)
}

fn counted(_: &Thread, mode: Obj<'static>, from: Bytes, start: i32, count: i32, to: Bytes, at: i32) -> Option<i32> {
    let (key, field) = (key_under(mode)?, mode.class().field("used")?);
    let used = usize::try_from(mode.get::<i32>(field)).ok()?.min(size_of::<Block>());
    let mut stream =
        KeyStream { counter: block_in(mode, "counter")?, block: block_in(mode, "encryptedCounter")?, used };
    stream.apply(key, moved(from, start, count, to, at)?);
    mode.set(field, stream.used as i32);
    Some(count)
}

/// The state and the key each start with the two halves of a number, the higher first.
fn ghash(_: &Thread, bytes: Bytes, start: i32, count: i32, state: Array<u64>, key: Array<u64>) -> Option<()> {
    let joined = |&[high, low]: &[u64; 2]| u128::from(high) << 64 | u128::from(low);
    let blocks = bytes.all().get(span(start, count.checked_mul(BLOCK_BYTES)?)?)?.as_chunks().0;
    let state = state.view_mut(&[key.object()])?.first_chunk_mut()?;
    let hash = ciphers::ghash(joined(key.all().first_chunk()?), joined(state), blocks);
    *state = [(hash >> 64) as u64, hash as u64];
    Some(())
}
