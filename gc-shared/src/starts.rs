//! Where the old generation's objects start, so that a card can be scanned without parsing its neighbours.

use std::sync::atomic::{AtomicUsize, Ordering};

use merapi_memory::{Address, ConfigError, Object, Span, Table};

use crate::bitmap::CELL_BYTES;
use crate::{Arena, Bitmap};

/// How far a search for the previous object goes before it looks the answer up.
const BLOCK_BYTES: usize = 16 * CELL_BYTES;

/// An index of objects by address. What it does not list does not exist, so the spaces that it covers need no fillers,
/// a dead object is freed by clearing a bit, and a scan can run while others allocate.
pub struct ObjectStarts {
    bits: Bitmap,
    /// For each block, the last object that was recorded across its start. It may have died since.
    covering: Table<AtomicUsize>,
    origin: Address,
}

impl ObjectStarts {
    pub(crate) fn new(heap: Span) -> Result<Self, ConfigError> {
        Ok(Self {
            bits: Bitmap::new(heap)?,
            covering: Table::new(heap.bytes().div_ceil(BLOCK_BYTES))?,
            origin: heap.start,
        })
    }

    /// Lists an object, which is complete or zeroed. No other thread is recording objects within `owned`.
    #[inline(always)]
    pub fn record(&self, object: Span, owned: Span) {
        let cell = object.start.align_down(CELL_BYTES);
        if (object.start.0 ^ (object.end.0 - 1)) >= BLOCK_BYTES {
            self.record_crossing(object);
        }
        self.bits.set(object.start, cell < owned.start || cell + CELL_BYTES > owned.end);
    }

    #[cold]
    fn record_crossing(&self, object: Span) {
        let blocks = (object.start - self.origin) / BLOCK_BYTES + 1..(object.end - self.origin).div_ceil(BLOCK_BYTES);
        self.covering[blocks].iter().for_each(|block| block.store(object.start.0, Ordering::Release));
    }

    /// Forgets the objects that start in `span`.
    pub fn clear(&self, span: Span) {
        self.bits.clear(span);
    }

    /// Forgets the objects that start in `span` and are not marked.
    pub fn retain_marked(&self, span: Span, marks: &Bitmap) {
        self.bits.retain(span, marks);
    }

    /// Visits the objects that start in `span`.
    #[inline(always)]
    pub fn for_each_in(&self, arena: &Arena, span: Span, mut visit: impl FnMut(Object)) {
        self.bits.for_each(
            span,
            #[inline(always)]
            |address| visit(arena.object_at(address)),
        );
    }

    /// The only object that can start before `address` and reach it. It may end sooner.
    #[inline(always)]
    pub fn before(&self, arena: &Arena, address: Address) -> Option<Object> {
        let start = self.bits.previous_set(address, address.align_down(BLOCK_BYTES)).or_else(|| {
            let start = Address(self.covering[(address - self.origin) / BLOCK_BYTES].load(Ordering::Acquire));
            (start.0 != 0 && self.bits.get(start)).then_some(start)
        });
        start.map(|start| arena.object_at(start))
    }

    /// Visits every object that overlaps `span`, and perhaps one that ends before it.
    #[inline(always)]
    pub fn for_each_near(&self, arena: &Arena, span: Span, mut visit: impl FnMut(Object)) {
        if let Some(object) = self.before(arena, span.start) {
            visit(object);
        }
        self.for_each_in(arena, span, visit);
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, address: Address) {
        self.bits.prefetch(address);
    }
}
