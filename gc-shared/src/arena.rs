//! The heap's memory, as a collector touches it. All of a collector's raw accesses go through here.
#![allow(unsafe_code)]

use std::sync::Arc;

use merapi_memory::layout::{HEADER_BYTES, REF_BYTES};
use merapi_memory::{
    Address, ConfigError, HUGE_PAGE_BYTES, HeapBase, HeapContext, Mapping, Object, PAGE_BYTES, Ref, ShapeId,
    ShapeTable, Slot, Span,
};

use crate::huge_pages::HugePages;

/// A heap's address range and its shapes.
pub struct Arena {
    base: HeapBase,
    shapes: Arc<ShapeTable>,
    span: Span,
    mapping: Mapping,
    huge_pages: Option<HugePages>,
    pre_touch: bool,
}

impl Arena {
    /// Reserves `bytes` at a multiple of `alignment`.
    ///
    /// # Safety
    /// The arena serves a collector, whose promise as a [`Collector`](merapi_memory::Collector) covers every use of it:
    /// each reference or address that it is given names an object, and each span is memory that the caller owns.
    pub unsafe fn reserve(context: &HeapContext, bytes: usize, alignment: usize) -> Result<Self, ConfigError> {
        let alignment = alignment.max(HUGE_PAGE_BYTES);
        let mapping = Mapping::reserve(bytes, alignment)?;
        Ok(Self {
            base: HeapBase(mapping.span().start - PAGE_BYTES),
            shapes: Arc::clone(&context.shapes),
            span: mapping.span(),
            huge_pages: context.config.huge_pages.then(|| HugePages::new(mapping.span())).transpose()?,
            mapping,
            pre_touch: context.config.pre_touch,
        })
    }

    /// The whole heap.
    #[inline(always)]
    pub fn span(&self) -> Span {
        self.span
    }

    /// The address that references count from.
    #[inline(always)]
    pub fn base(&self) -> HeapBase {
        self.base
    }

    /// The heap's shapes.
    #[inline(always)]
    pub fn shapes(&self) -> &ShapeTable {
        &self.shapes
    }

    /// The object that `reference` names.
    #[inline(always)]
    pub fn object(&self, reference: Ref) -> Object {
        self.object_at(self.base.decode(reference))
    }

    /// The object that starts at `address`.
    #[inline(always)]
    pub fn object_at(&self, address: Address) -> Object {
        // SAFETY: see `reserve`.
        unsafe { Object::at(address) }
    }

    /// The slot at `address`.
    #[inline(always)]
    pub(crate) fn slot_at(&self, address: Address) -> &'static Slot {
        // SAFETY: see `reserve`.
        unsafe { Slot::at(address) }
    }

    /// Memory as if all of it were slots.
    #[inline(always)]
    pub(crate) fn words(&self, span: Span) -> &[Slot] {
        // SAFETY: see `reserve`. Any bits make a valid slot.
        unsafe { std::slice::from_raw_parts(span.start.as_ptr(), span.bytes() / REF_BYTES) }
    }

    /// The memory that an object takes.
    #[inline(always)]
    pub fn extent(&self, object: Object) -> Span {
        Span::at(object.address(), self.shapes.size_of(object))
    }

    /// Visits the objects in a span that holds nothing but objects, fillers and zeroes.
    #[inline]
    pub fn walk(&self, span: Span, mut visit: impl FnMut(Object)) {
        let mut address = span.start;
        while address < span.end {
            let object = self.object_at(address);
            if !object.shape().is_filler() {
                visit(object);
            }
            address = self.extent(object).end;
        }
    }

    /// Makes unused memory walkable.
    pub fn fill(&self, span: Span) {
        // SAFETY: see `reserve`.
        unsafe { Object::fill(span, ShapeId::FILLER) };
    }

    /// Zeroes the part of `span` below `clean_from`, beyond which memory has never been written.
    #[inline]
    pub fn zero(&self, span: Span, clean_from: Address) {
        self.before_writing(span);
        let bytes = span.end.min(clean_from).0.saturating_sub(span.start.0);
        // SAFETY: see `reserve`.
        unsafe { span.start.as_ptr::<u8>().write_bytes(0, bytes) };
    }

    /// Zeroes `span` by giving its pages back to the system.
    pub fn discard(&self, span: Span) {
        // SAFETY: see `reserve`.
        unsafe { self.mapping.discard(span) };
        self.huge_pages.iter().for_each(|pages| pages.discarded(span));
    }

    /// The most that a mutator should [`Self::populate`] at a time, lest it stall as if in a pause.
    pub const POPULATE_BYTES: usize = 512 << 10;

    /// Backs `span` with memory now, so that a pause does not have to.
    pub fn populate(&self, span: Span) {
        if !span.is_empty() {
            self.before_writing(span);
            self.mapping.populate(Span::new(span.start.align_down(PAGE_BYTES), span.end));
        }
    }

    /// Prepares a space that fills from its start, and of which `initial_bytes` are committed.
    pub fn open_space(&self, space: Span, initial_bytes: usize) {
        if let Some(pages) = &self.huge_pages {
            // A small program never gets beyond the first pages, and should not pay for a huge one.
            pages.want(&self.mapping, Span::new(space.start + HUGE_PAGE_BYTES / 2, space.end));
        }
        if self.pre_touch {
            self.populate(Span::at(space.start, initial_bytes));
        }
    }

    /// See [`HugePages::before_writing`].
    #[inline]
    pub(crate) fn before_writing(&self, span: Span) {
        self.huge_pages.iter().for_each(|pages| pages.before_writing(&self.mapping, span));
    }

    /// See [`HugePages::review`].
    pub(crate) fn review_huge_pages(&self) {
        self.huge_pages.iter().for_each(|pages| pages.review(&self.mapping));
    }

    /// On one worker: copies an object to `to`, which is exactly as large, and leaves its new reference behind.
    #[inline]
    pub fn move_object(&self, object: Object, to: Span) -> Ref {
        let (header, moved) = (object.header(), self.base.encode(to.start));
        self.copy_body(object.address(), to.start, to.bytes());
        self.object_at(to.start).set_header(header);
        object.set_header(header.forwarded_to(moved));
        moved
    }

    /// Where an object is now, if this collection has moved it or left it in place.
    #[inline(always)]
    pub fn forwardee(&self, reference: Ref) -> Option<Ref> {
        let header = self.object(reference).header();
        header.is_forwarded().then(|| header.forwardee(reference))
    }

    /// Copies all but the header of an object of `bytes` to memory that does not overlap it. A wide load that took in
    /// the header would stall behind the store that has just forwarded it.
    #[inline(always)]
    pub(crate) fn copy_body(&self, from: Address, to: Address, bytes: usize) {
        let (from, to, bytes) = (from + HEADER_BYTES, to + HEADER_BYTES, bytes - HEADER_BYTES);
        /// Covers any size from `N` to `2 * N` with two moves, which beats a loop or a call.
        #[inline(always)]
        unsafe fn both_ends<const N: usize>(from: Address, to: Address, bytes: usize) {
            for offset in [0, bytes - N] {
                // SAFETY: both moves lie within the `bytes` that the caller vouches for.
                unsafe { std::ptr::copy_nonoverlapping((from + offset).as_ptr::<u8>(), (to + offset).as_ptr(), N) };
            }
        }
        // SAFETY: see `reserve`.
        unsafe {
            match bytes {
                8..=16 => both_ends::<8>(from, to, bytes),
                17..=32 => both_ends::<16>(from, to, bytes),
                33..=64 => both_ends::<32>(from, to, bytes),
                _ => std::ptr::copy_nonoverlapping(from.as_ptr::<u8>(), to.as_ptr(), bytes),
            }
        }
    }

    /// Moves memory to a place that may overlap it.
    #[inline]
    pub(crate) fn slide(&self, from: Span, to: Address) {
        // SAFETY: see `reserve`.
        unsafe { std::ptr::copy(from.start.as_ptr::<u8>(), to.as_ptr(), from.bytes()) };
    }

    /// Lets the shape table reuse the ids of unloaded classes, after a collection that left no dead object.
    pub fn recycle_shapes(&self) {
        // SAFETY: see `reserve`; a collector calls this only in such a pause.
        unsafe { self.shapes.recycle() };
    }
}
