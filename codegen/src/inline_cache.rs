//! What one call of an interface's method has selected so far.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use merapi_memory::layout::MAX_SHAPES;

/// The low bits of a receiver's shape id choose a word. That holds the rest of the id, its *tag*, below the address of
/// the method. Code fills an empty word with one store, and never replaces a full one.
#[repr(align(64))]
pub(crate) struct InlineCache([AtomicU64; 1 << InlineCache::INDEX_BITS]);

impl InlineCache {
    pub const INDEX_BITS: u32 = 3;
    pub const TAG_MASK: i64 = (1 << 20) - 1;
    /// An address has 47 bits, of which the lowest three are zero.
    pub const ADDRESS_SHIFT: i64 = 17;
    pub const EMPTY: i64 = -1;

    pub fn new() -> Box<InlineCache> {
        const { assert!(MAX_SHAPES >> InlineCache::INDEX_BITS <= InlineCache::TAG_MASK as usize) };
        Box::new(InlineCache(std::array::from_fn(|_| AtomicU64::new(InlineCache::EMPTY as u64))))
    }

    pub fn address(&self) -> usize {
        self.0.as_ptr().addr()
    }

    /// Forgets every class, as one that is unloaded passes its id on.
    pub fn clear(&self) {
        self.0.iter().for_each(|word| word.store(InlineCache::EMPTY as u64, Relaxed));
    }
}
