//! One cache file: a header, an index sorted by key, and the pieces in the order of their first use.
//!
//! A piece's checksum covers its key as well, so a damaged index needs no checksum of its own.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use crate::{FileView, Key};

const MAGIC: &[u8; 12] = b"Merapi cache";
const HEADER_BYTES: usize = 32;

/// A key, then four little-endian words: where the piece is, its length, its checksum and its age.
type Entry = [u8; 32];

/// What the index says of a piece.
#[derive(Clone, Copy)]
pub(crate) struct Piece<'a> {
    pub(crate) key: Key,
    pub(crate) bytes: &'a [u8],
    pub(crate) checksum: u32,
    /// How many times in a row the file was rewritten by a run that did not use the piece.
    pub(crate) age: u32,
}

fn checksum(key: Key, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key.bytes());
    hasher.update(bytes);
    hasher.finalize()
}

impl Piece<'_> {
    pub(crate) fn new(key: Key, bytes: &[u8]) -> Piece<'_> {
        Piece { key, bytes, checksum: checksum(key, bytes), age: 0 }
    }

    pub(crate) fn is_intact(&self) -> bool {
        checksum(self.key, self.bytes) == self.checksum
    }

    /// How much of a file it takes.
    pub(crate) fn size(&self) -> usize {
        size_of::<Entry>() + self.bytes.len()
    }
}

/// A file that stays mapped for the life of the process.
pub(crate) struct Mapped {
    view: &'static FileView,
    index: &'static [Entry],
}

fn key_of(entry: &Entry) -> Key {
    Key(*entry.first_chunk().expect("an entry starts with a key"))
}

impl Mapped {
    pub(crate) fn open(file: &File, identity: Key) -> io::Result<Mapped> {
        let view: &'static FileView = Box::leak(Box::new(FileView::of(file)?));
        let whole = view.as_ref();
        let index = || {
            let (count, rest) = whole.strip_prefix(MAGIC)?.strip_prefix(identity.bytes())?.split_first_chunk()?;
            rest.as_chunks().0.get(..u32::from_le_bytes(*count) as usize)
        };
        index().map(|index| Mapped { view, index }).ok_or_else(|| io::Error::other("it is damaged"))
    }

    pub(crate) fn release_pages(&self) {
        self.view.release_pages(HEADER_BYTES + size_of_val(self.index));
    }

    pub(crate) fn count(&self) -> usize {
        self.index.len()
    }

    pub(crate) fn position(&self, key: Key) -> Option<usize> {
        self.index.binary_search_by_key(&key.number(), |entry| key_of(entry).number()).ok()
    }

    /// `None` if the file ends before the piece does.
    pub(crate) fn piece(&self, position: usize) -> Option<Piece<'static>> {
        let entry = &self.index[position];
        let [offset, length, checksum, age] = [4, 5, 6, 7].map(|at| u32::from_le_bytes(entry.as_chunks().0[at]));
        let bytes = self.view.as_ref().get(offset as usize..)?.get(..length as usize)?;
        Some(Piece { key: key_of(entry), bytes, checksum, age })
    }
}

/// The most that 32-bit offsets reach, with room for the header.
pub(crate) const MAX_BYTES: usize = 1 << 31;

/// Writes pieces, which have different keys and fit in [`MAX_BYTES`].
pub(crate) fn write(file: &File, identity: Key, pieces: &[Piece<'_>]) -> io::Result<()> {
    let mut end = HEADER_BYTES + pieces.len() * size_of::<Entry>();
    let mut index = Vec::with_capacity(pieces.len());
    for piece in pieces {
        index.push((piece.key.number(), [end as u32, piece.bytes.len() as u32, piece.checksum, piece.age]));
        end += piece.bytes.len();
    }
    index.sort_unstable();
    let mut out = BufWriter::with_capacity(64 << 10, file);
    borsh::to_writer(&mut out, &(MAGIC, identity, index))?;
    pieces.iter().try_for_each(|piece| out.write_all(piece.bytes))?;
    out.flush()
}
