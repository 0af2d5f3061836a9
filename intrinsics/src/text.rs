//! Latin-1 and UTF-16 text. UTF-16 is in pairs of bytes in the machine's order, as `String` keeps it.

use crate::arrays::mismatch;

/// `String.compareTo` for Latin-1.
#[inline]
pub fn compare_latin1(left: &[u8], right: &[u8]) -> i32 {
    mismatch(left, right)
        .map_or(left.len() as i32 - right.len() as i32, |at| i32::from(left[at]) - i32::from(right[at]))
}

/// How many bytes come before the first that is not ASCII.
#[inline]
pub fn ascii_prefix(bytes: &[u8]) -> usize {
    if bytes.is_ascii() { bytes.len() } else { bytes.iter().take_while(|byte| byte.is_ascii()).count() }
}

/// The first position of `byte`.
#[inline]
pub fn find_byte(haystack: &[u8], byte: u8) -> Option<usize> {
    memchr::memchr(byte, haystack)
}

/// The last position of `byte`.
#[inline]
pub fn find_last_byte(haystack: &[u8], byte: u8) -> Option<usize> {
    memchr::memrchr(byte, haystack)
}

/// The first position of `needle`.
pub fn find_bytes(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    memchr::memmem::find(haystack, needle)
}

/// The first position of `needle` in UTF-16, in units. Both are given as bytes.
pub fn find_units(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let mut start = 0;
    loop {
        start += find_bytes(haystack.get(start..)?, needle)?;
        if start.is_multiple_of(2) {
            return Some(start / 2);
        }
        start += 1;
    }
}

/// Widens Latin-1 to UTF-16, as far as the shorter goes.
#[inline]
pub fn inflate(from: &[u8], to: &mut [u16]) {
    to.iter_mut().zip(from).for_each(|(unit, &byte)| *unit = byte.into());
}

/// Narrows UTF-16 up to the first unit above `greatest`, which is one less than a power of two. Returns how far it got.
#[inline]
pub fn compress(from: &[u16], to: &mut [u8], greatest: u8) -> usize {
    let fits = |unit: u16| unit <= greatest.into();
    let count = if fits(from.iter().fold(0, |all, unit| all | unit)) {
        from.len()
    } else {
        from.iter().take_while(|&&unit| fits(unit)).count()
    };
    to.iter_mut().zip(&from[..count]).for_each(|(byte, &unit)| *byte = unit as u8);
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latin1_is_ordered_by_unsigned_bytes_and_then_by_length() {
        assert_eq!(compare_latin1(b"caf\xE9", b"cafe"), 0xE9 - 0x65);
        assert_eq!(compare_latin1(b"ca", b"cafe"), -2);
    }

    #[test]
    fn a_match_that_straddles_two_units_does_not_count() {
        assert_eq!(find_units(&[0, 1, 1, 1], &[1, 1]), Some(1));
        assert_eq!(find_units(&[0, 1, 1, 0], &[1, 1]), None);
    }

    #[test]
    fn narrowing_stops_at_the_first_unit_that_does_not_fit() {
        let mut bytes = [0; 4];
        assert_eq!(compress(&[0x61, 0xE9, 0x3BB, 0x62], &mut bytes, 0xFF), 2);
        assert_eq!(bytes, [0x61, 0xE9, 0, 0]);
        assert_eq!(compress(&[0x61, 0xE9], &mut bytes, 0x7F), 1);
        assert_eq!(ascii_prefix(&bytes), 1);
    }
}
