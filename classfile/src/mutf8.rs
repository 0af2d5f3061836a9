//! Modified UTF-8 (JVMS 4.4.7), which encodes UTF-16 units, lone surrogates included.

use std::borrow::Cow;

/// The UTF-16 units of `bytes`. A byte that starts no sequence stands for itself.
pub fn decode(bytes: &[u8]) -> impl Iterator<Item = u16> + Clone {
    let mut rest = bytes;
    std::iter::from_fn(move || {
        let (unit, length) = first_unit(rest).or_else(|| Some((u16::from(*rest.first()?), 1)))?;
        rest = &rest[length..];
        Some(unit)
    })
}

/// The unit that `bytes` starts with, and the length of its encoding.
#[inline]
fn first_unit(bytes: &[u8]) -> Option<(u16, usize)> {
    let low_six = |byte: u8| u16::from(byte & 0x3F);
    match *bytes {
        [first @ 0x01..=0x7F, ..] => Some((first.into(), 1)),
        [first @ 0xC0..=0xDF, second @ 0x80..=0xBF, ..] => Some((u16::from(first & 0x1F) << 6 | low_six(second), 2)),
        [first @ 0xE0..=0xEF, second @ 0x80..=0xBF, third @ 0x80..=0xBF, ..] => {
            Some((u16::from(first & 0x0F) << 12 | low_six(second) << 6 | low_six(third), 3))
        }
        _ => None,
    }
}

/// How many bytes encode `unit`.
#[inline]
pub fn encoded_length(unit: u16) -> usize {
    match unit {
        0x01..=0x7F => 1,
        0 | 0x80..=0x7FF => 2,
        _ => 3,
    }
}

/// Encodes UTF-16 units.
pub fn encode(units: impl IntoIterator<Item = u16>) -> Vec<u8> {
    let units = units.into_iter();
    let mut bytes = Vec::with_capacity(units.size_hint().0 + 1);
    let continuation = |bits: u16| 0x80 | (bits & 0x3F) as u8;
    for unit in units {
        match encoded_length(unit) {
            1 => bytes.push(unit as u8),
            2 => bytes.extend([0xC0 | (unit >> 6) as u8, continuation(unit)]),
            _ => bytes.extend([0xE0 | (unit >> 12) as u8, continuation(unit >> 6), continuation(unit)]),
        }
    }
    bytes
}

/// Encodes Rust text, borrowing it where the two encodings agree.
pub fn from_str(text: &str) -> Cow<'_, [u8]> {
    if text.bytes().all(|byte| byte != 0 && byte < 0xF0) {
        Cow::Borrowed(text.as_bytes())
    } else {
        Cow::Owned(encode(text.encode_utf16()))
    }
}

/// Decodes to Rust text, with U+FFFD for a lone surrogate.
pub fn to_string(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => char::decode_utf16(decode(bytes)).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)).collect(),
    }
}

/// Whether `bytes` is well formed. Old compilers wrote overlong forms, which `allow_overlong` accepts.
pub fn is_valid(mut bytes: &[u8], allow_overlong: bool) -> bool {
    if bytes.is_ascii() {
        return !bytes.contains(&0);
    }
    while !bytes.is_empty() {
        match first_unit(bytes) {
            Some((unit, length)) if allow_overlong || length == encoded_length(unit) => bytes = &bytes[length..],
            _ => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_round_trips() {
        let bytes = encode(0..=u16::MAX);
        assert!(is_valid(&bytes, false));
        assert!(decode(&bytes).eq(0..=u16::MAX));
    }

    #[test]
    fn nul_and_supplementary_characters_differ_from_utf8() {
        assert_eq!(*from_str("\0😀"), [0xC0, 0x80, 0xED, 0xA0, 0xBD, 0xED, 0xB8, 0x80]);
        assert_eq!(to_string(&from_str("\0😀")), "\0😀");
        assert!(!is_valid("😀".as_bytes(), true));
        assert!(!is_valid(&[0xC1, 0x81], false));
    }
}
