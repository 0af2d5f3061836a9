//! The files of the start-up cache.
//!
//! A [`Cache`] maps keys to pieces of bytes, and knows nothing of what they mean. It reads one file, and may write one
//! when the program ends. Whatever is wrong with the file or the folder, the outcome is a miss.

mod cache;
mod file;
mod folder;
mod key;
mod view;

pub use cache::{Cache, Log, Section, Settings};
pub use folder::user_folder;
pub use key::Key;
pub use view::FileView;

/// The bytes of a value, for a piece.
pub fn encode(value: &(impl borsh::BorshSerialize + ?Sized)) -> Vec<u8> {
    let mut bytes = Vec::new();
    append(&mut bytes, value);
    bytes
}

/// Adds the bytes of a value to a piece.
pub fn append(piece: &mut Vec<u8>, value: &(impl borsh::BorshSerialize + ?Sized)) {
    value.serialize(piece).expect("writing to memory cannot fail");
}

/// Reads the next value of a piece.
#[inline]
pub fn decode<T: borsh::BorshDeserialize>(piece: &mut &[u8]) -> Option<T> {
    T::deserialize(piece).ok()
}

/// Reads the next value of a piece, a byte string, without copying it.
pub fn decode_bytes<'p>(piece: &mut &'p [u8]) -> Option<&'p [u8]> {
    let length: u32 = decode(piece)?;
    piece.split_off(..length as usize)
}
