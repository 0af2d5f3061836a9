//! Strings. Native code always gets a copy, since a Latin-1 string has no UTF-16 to lend.

use merapi_classfile::mutf8;
use merapi_runtime::{Result, Thread};

use super::pointers::{Buffer, Lent};
use super::references::JObject;
use super::{CText, Env};
use crate::lang::optional_string;

/// All the units, or `count` of them from `start`.
fn units(thread: &mut Thread, string: JObject, region: Option<(i32, i32)>) -> Result<Vec<u16>> {
    let string = string.require(thread)?;
    let length = thread.get(&string).string_units().len();
    let (start, count) = region.map_or((0, length), |(start, count)| (start as u32 as usize, count as u32 as usize));
    if start + count > length {
        return Err(thread.throw_bare("java/lang/StringIndexOutOfBoundsException"));
    }
    Ok(thread.get(&string).string_units().skip(start).take(count).collect())
}

pub(super) extern "C" fn new(env: Env, units: Buffer<u16>, length: i32) -> JObject {
    let units = units.read(length.max(0) as usize).iter().copied();
    env.enter(|thread| thread.new_string_utf16(units).map(|string| JObject::local(thread, string)))
}

pub(super) extern "C" fn new_utf(env: Env, text: CText) -> JObject {
    env.enter(|thread| optional_string(thread, text.bytes()).map(|string| JObject::local(thread, string)))
}

pub(super) extern "C" fn length(env: Env, string: JObject) -> i32 {
    env.enter(|thread| string.require(thread).map(|string| thread.get(&string).string_units().len() as i32))
}

pub(super) extern "C" fn utf_length_as_long(env: Env, string: JObject) -> usize {
    env.enter(|thread| {
        string.require(thread).map(|string| thread.get(&string).string_units().map(mutf8::encoded_length).sum())
    })
}

pub(super) extern "C" fn utf_length(env: Env, string: JObject) -> i32 {
    utf_length_as_long(env, string).try_into().unwrap_or(i32::MAX)
}

pub(super) extern "C" fn chars(env: Env, string: JObject, is_copy: Buffer<bool>) -> Lent {
    env.enter(|thread| {
        let bytes: Vec<u8> = units(thread, string, None)?.into_iter().flat_map(u16::to_ne_bytes).collect();
        Lent::copy_of(&bytes, is_copy).or_throw(thread)
    })
}

pub(super) extern "C" fn utf_chars(env: Env, string: JObject, is_copy: Buffer<bool>) -> Lent {
    env.enter(|thread| {
        let string = string.require(thread)?;
        Lent::copy_of(&thread.get(&string).to_mutf8(), is_copy).or_throw(thread)
    })
}

pub(super) extern "C" fn release(_: Env, _string: JObject, copy: Lent) {
    copy.free();
}

pub(super) extern "C" fn region(env: Env, string: JObject, start: i32, count: i32, buffer: Buffer<u16>) {
    env.enter(|thread| units(thread, string, Some((start, count))).map(|units| buffer.write(units)));
}

/// Also writes a terminator, which the JDK's own libraries count on.
pub(super) extern "C" fn utf_region(env: Env, string: JObject, start: i32, count: i32, buffer: Buffer<u8>) {
    env.enter(|thread| {
        units(thread, string, Some((start, count)))
            .map(|units| buffer.write(mutf8::encode(units).into_iter().chain([0])))
    });
}
