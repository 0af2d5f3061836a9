//! A bit for each word of the heap. One 64-bit cell covers [`CELL_BYTES`] of it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use merapi_memory::layout::OBJECT_ALIGNMENT;
use merapi_memory::{Address, ConfigError, Span, Table};

/// The bytes of heap that one cell of a bitmap covers.
pub(crate) const CELL_BYTES: usize = 64 * OBJECT_ALIGNMENT;

/// A set of the heap's words. As a mark bitmap it has the bits of all of a live object's words set, so that sweeping
/// and the planning of a compaction never touch the heap.
pub struct Bitmap {
    cells: Table<AtomicU64>,
    origin: Address,
}

#[inline(always)]
fn bit_of(address: Address) -> usize {
    address.0 / OBJECT_ALIGNMENT % 64
}

/// The bits of a cell for the words before `address`.
#[inline(always)]
pub(crate) fn bits_below(address: Address) -> u64 {
    (1 << bit_of(address)) - 1
}

impl Bitmap {
    pub(crate) fn new(heap: Span) -> Result<Self, ConfigError> {
        Ok(Self { cells: Table::new(heap.bytes().div_ceil(CELL_BYTES))?, origin: heap.start })
    }

    #[inline(always)]
    fn cell(&self, address: Address) -> &AtomicU64 {
        &self.cells[(address - self.origin) / CELL_BYTES]
    }

    /// The bits of the cell that covers `address`.
    #[inline(always)]
    pub(crate) fn bits(&self, address: Address) -> u64 {
        self.cell(address).load(Acquire)
    }

    /// Visits the start of each cell that `span` touches, with the mask of the span's bits in it.
    #[inline(always)]
    fn for_each_cell(span: Span, mut visit: impl FnMut(Address, u64)) {
        if span.is_empty() {
            return;
        }
        let (mut cell, mut mask) = (span.start.align_down(CELL_BYTES), !bits_below(span.start));
        while cell + CELL_BYTES < span.end {
            visit(cell, mask);
            (cell, mask) = (cell + CELL_BYTES, u64::MAX);
        }
        visit(cell, mask & u64::MAX >> (63 - bit_of(span.end - OBJECT_ALIGNMENT)));
    }

    /// Whether the word at `address` is in the set.
    #[inline(always)]
    pub fn get(&self, address: Address) -> bool {
        self.bits(address) >> bit_of(address) & 1 != 0
    }

    /// Sets bits and returns the cell's old ones. Unless it is `shared`, no other thread may be writing to the cell.
    #[inline(always)]
    fn or(&self, address: Address, mask: u64, shared: bool) -> u64 {
        let cell = self.cell(address);
        if shared {
            return cell.fetch_or(mask, AcqRel);
        }
        let old = cell.load(Relaxed);
        cell.store(old | mask, Release);
        old
    }

    #[inline(always)]
    pub(crate) fn set(&self, address: Address, shared: bool) {
        self.or(address, 1 << bit_of(address), shared);
    }

    /// Adds an object's words, unless its first is there already, and says whether it did.
    #[inline(always)]
    pub(crate) fn claim(&self, object: Span, shared: bool) -> bool {
        let (first, words) = (bit_of(object.start), object.bytes() / OBJECT_ALIGNMENT);
        let mask = u64::MAX >> (64 - words.min(64)) << first;
        let claimed = self.or(object.start, mask, shared) >> first & 1 == 0;
        if claimed && first + words > 64 {
            self.set_span(Span::new(object.start.align_down(CELL_BYTES) + CELL_BYTES, object.end));
        }
        claimed
    }

    /// Adds the words of `span`.
    pub fn set_span(&self, span: Span) {
        Self::for_each_cell(span, |cell, mask| _ = self.or(cell, mask, mask != u64::MAX));
    }

    /// Removes the words of `span`. It writes only where there are some, so untouched pages stay so.
    pub fn clear(&self, span: Span) {
        Self::for_each_cell(span, |cell, mask| match self.bits(cell) & mask {
            0 => {}
            _ if mask == u64::MAX => self.cell(cell).store(0, Relaxed),
            _ => _ = self.cell(cell).fetch_and(!mask, AcqRel),
        });
    }

    /// Removes the words of `span` that are not in `other`.
    pub(crate) fn retain(&self, span: Span, other: &Self) {
        Self::for_each_cell(span, |cell, mask| {
            let removed = self.bits(cell) & mask & !other.bits(cell);
            if removed != 0 {
                self.cell(cell).fetch_and(!removed, AcqRel);
            }
        });
    }

    /// The bytes of `span` that are in the set.
    #[inline(always)]
    pub fn count_bytes(&self, span: Span) -> usize {
        let mut words = 0;
        Self::for_each_cell(span, |cell, mask| words += (self.bits(cell) & mask).count_ones() as usize);
        words * OBJECT_ALIGNMENT
    }

    /// Visits the words of `span` that are in the set, in order.
    #[inline(always)]
    pub(crate) fn for_each(&self, span: Span, mut visit: impl FnMut(Address)) {
        Self::for_each_cell(
            span,
            #[inline(always)]
            |cell, mask| {
                let mut bits = self.bits(cell) & mask;
                while bits != 0 {
                    visit(cell + bits.trailing_zeros() as usize * OBJECT_ALIGNMENT);
                    bits &= bits - 1;
                }
            },
        );
    }

    #[inline(always)]
    fn find(&self, span: Span, invert: u64) -> Address {
        let (mut cell, mut mask) = (span.start.align_down(CELL_BYTES), !bits_below(span.start));
        while cell < span.end {
            let bits = (self.bits(cell) ^ invert) & mask;
            if bits != 0 {
                return span.end.min(cell + bits.trailing_zeros() as usize * OBJECT_ALIGNMENT);
            }
            (cell, mask) = (cell + CELL_BYTES, u64::MAX);
        }
        span.end
    }

    /// The first word of `span` that is in the set, or the span's end.
    #[inline(always)]
    pub fn next_set(&self, span: Span) -> Address {
        self.find(span, 0)
    }

    /// The first word of `span` that is not in the set, or the span's end.
    #[inline(always)]
    pub fn next_clear(&self, span: Span) -> Address {
        self.find(span, u64::MAX)
    }

    /// The last word in the set that is before `address` and not before `floor`, the start of a cell.
    #[inline(always)]
    pub(crate) fn previous_set(&self, address: Address, floor: Address) -> Option<Address> {
        let mut cell = address.align_down(CELL_BYTES);
        let mut bits = self.bits(cell) & bits_below(address);
        while bits == 0 && cell > floor {
            cell = cell - CELL_BYTES;
            bits = self.bits(cell);
        }
        bits.checked_ilog2().map(|bit| cell + bit as usize * OBJECT_ALIGNMENT)
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, address: Address) {
        crate::cpu::prefetch(Address::of(self.cell(address)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_span_is_set_found_counted_and_cleared_exactly() {
        let heap = Span::at(Address(1 << 20), 4 * CELL_BYTES);
        let bitmap = Bitmap::new(heap).unwrap();
        for (first, words) in (0..130).flat_map(|first| (1..126).map(move |words| (first, words))) {
            let span = Span::at(heap.start + first * OBJECT_ALIGNMENT, words * OBJECT_ALIGNMENT);
            assert!(bitmap.claim(span, words % 2 == 0) && !bitmap.claim(span, true));
            assert_eq!(bitmap.next_set(heap), span.start);
            assert_eq!(bitmap.next_clear(Span::new(span.start, heap.end)), span.end);
            assert_eq!(bitmap.previous_set(span.end, heap.start), Some(span.end - OBJECT_ALIGNMENT));
            assert_eq!(bitmap.count_bytes(heap), span.bytes());
            bitmap.clear(span);
            assert_eq!(bitmap.next_set(heap), heap.end);
        }
    }
}
