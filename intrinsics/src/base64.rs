//! Base64 in whole groups of three bytes and four digits.

use std::sync::LazyLock;

use base64::engine::Simd;
use base64::engine::general_purpose::NO_PAD;
use base64::{DecodeError, DecodeSliceError, Engine};

fn engine(is_for_urls: bool) -> &'static Simd {
    static ENGINES: LazyLock<[Simd; 2]> = LazyLock::new(|| [Simd::standard(NO_PAD), Simd::url_safe(NO_PAD)]);
    &ENGINES[usize::from(is_for_urls)]
}

/// Encodes `groups`, unless `digits` is too short.
pub fn encode(groups: &[[u8; 3]], digits: &mut [u8], is_for_urls: bool) -> Option<()> {
    engine(is_for_urls).encode_slice(groups.as_flattened(), digits.get_mut(..groups.len() * 4)?).ok().map(drop)
}

/// Decodes groups up to the first that has something other than digits, or for which there is no room. Returns the
/// number of bytes, beyond which nothing is written.
pub fn decode(digits: &[u8], bytes: &mut [u8], is_for_urls: bool) -> usize {
    const BATCH: usize = 256;
    // Vector stores may go beyond what turns out to be valid.
    let (engine, mut decoded, mut written) = (engine(is_for_urls), [0; 3 * BATCH], 0);
    let groups = (digits.len() / 4).min(bytes.len() / 3);
    for batch in digits[..4 * groups].chunks(4 * BATCH) {
        let mut valid = batch;
        let count = loop {
            valid = match engine.decode_slice(valid, &mut decoded) {
                Ok(count) => break count,
                Err(DecodeSliceError::DecodeError(DecodeError::InvalidByte(at, _))) => &valid[..at / 4 * 4],
                // The last group is padded.
                Err(_) => &valid[..valid.len() - 4],
            };
        };
        bytes[written..][..count].copy_from_slice(&decoded[..count]);
        written += count;
        if valid.len() < batch.len() {
            break;
        }
    }
    written
}
