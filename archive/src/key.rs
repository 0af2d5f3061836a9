//! What names a piece.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};
use sha2::{Digest, Sha256};

/// Half of a SHA-256 digest. It is cryptographic so that no class can be made to pass for one that was verified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub struct Key(pub(crate) [u8; 16]);

impl Key {
    /// The key of these byte strings, in this order.
    pub fn of(parts: &[&[u8]]) -> Key {
        let mut digest = Sha256::new();
        for part in parts {
            digest.update((part.len() as u64).to_le_bytes());
            digest.update(part);
        }
        Key(*digest.finalize().first_chunk().expect("a digest is longer than a key"))
    }

    /// A key that changes whenever the file does. It includes the time of the last change, which nobody can set.
    pub fn stamp(path: &Path) -> std::io::Result<Key> {
        let file = path.metadata()?;
        Ok(Key::of(&[&crate::encode(&(file.dev(), file.ino(), file.size(), file.ctime(), file.ctime_nsec()))]))
    }

    /// The key's bytes, as part of another.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Half of the key, for where a mistake costs only time.
    pub fn fingerprint(self) -> u64 {
        self.number() as u64
    }

    pub(crate) fn number(self) -> u128 {
        u128::from_le_bytes(self.0)
    }

    /// Keeps apart what different sections store about one thing.
    pub(crate) fn within(self, section: &str) -> Key {
        Key((self.number() ^ u128::from(crc32fast::hash(section.as_bytes()))).to_le_bytes())
    }
}
