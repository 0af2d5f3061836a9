//! A checksum, and the compression functions of digests. The crates behind them pick their instructions at run time.

pub use sha1::block_api::compress as sha1;
pub use sha2::block_api::{compress256 as sha256, compress512 as sha512};

/// Goes on from the finished CRC-32C `checksum` over more bytes.
#[inline]
pub fn crc32c(checksum: u32, bytes: &[u8]) -> u32 {
    crc32c::crc32c_append(checksum, bytes)
}
