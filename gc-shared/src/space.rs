//! A contiguous space that is allocated by bumping a pointer.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use merapi_memory::{Address, Allocator, Object, PAGE_BYTES, ShapeId, Span};

use crate::Arena;

/// Objects from the start up to a top, which any thread may advance as far as the space's present capacity.
pub struct BumpSpace {
    reserved: Span,
    top: AtomicUsize,
    end: AtomicUsize,
    /// Memory above both this and the top has never been written, and so needs no zeroing.
    written: AtomicUsize,
}

impl BumpSpace {
    /// An empty space that can grow to fill `reserved`.
    pub fn new(reserved: Span, capacity: usize) -> Self {
        let at = |bytes: usize| AtomicUsize::new(reserved.start.0 + bytes);
        Self { reserved, top: at(0), end: at(capacity), written: at(0) }
    }

    /// All the memory that the space can ever have.
    #[inline(always)]
    pub fn reserved(&self) -> Span {
        self.reserved
    }

    /// The memory that has been handed out.
    pub fn used(&self) -> Span {
        Span::new(self.reserved.start, Address(self.top.load(Relaxed)))
    }

    /// The bytes that the space can hold without growing.
    pub fn capacity(&self) -> usize {
        self.end.load(Relaxed) - self.reserved.start.0
    }

    /// The bytes that can still be handed out.
    pub fn room(&self) -> usize {
        self.capacity().saturating_sub(self.used().bytes())
    }

    /// In a pause: declares that objects end at `top`.
    pub fn set_top(&self, top: Address) {
        self.written.fetch_max(self.top.swap(top.0, Relaxed).max(top.0), Relaxed);
    }

    /// In a pause: sets the capacity, to no less than is used, and gives the memory beyond it back to the system.
    pub fn resize(&self, arena: &Arena, capacity: usize) {
        let capacity = capacity.max(self.used().bytes()).next_multiple_of(PAGE_BYTES).min(self.reserved.bytes());
        let end = self.reserved.start + capacity;
        self.end.store(end.0, Relaxed);
        let written = Address(self.written.fetch_min(end.0, Relaxed));
        if written > end {
            arena.discard(Span::new(end, written.align_up(PAGE_BYTES)));
        }
    }

    /// As [`Allocator::refill`], with the memory zeroed.
    #[inline]
    pub fn take_zeroed(&self, arena: &Arena, least: usize, desired: usize) -> Option<Span> {
        self.refill(least, desired).inspect(|&span| arena.zero(span, Address(self.written.load(Relaxed))))
    }

    /// Outside a pause: backs some more of the next `bytes` with memory, so that a pause which fills them takes no page
    /// faults. It says whether there was any left to back.
    pub fn prepare(&self, arena: &Arena, bytes: usize) -> bool {
        let wanted = Span::at(self.used().end, bytes.min(self.room()));
        let from = Address(self.written.load(Relaxed)).max(wanted.start);
        let piece = wanted.intersect(Span::at(from, Arena::POPULATE_BYTES));
        self.written.fetch_max(piece.end.0, Relaxed);
        arena.populate(piece);
        !piece.is_empty()
    }
}

// SAFETY: the top only advances, atomically, except over memory that its owner retires.
unsafe impl Allocator for BumpSpace {
    #[inline]
    fn refill(&self, least: usize, desired: usize) -> Option<Span> {
        let end = self.end.load(Relaxed);
        let advance = |top: usize| (top + least <= end).then(|| end.min(top + desired));
        let start = self.top.fetch_update(Relaxed, Relaxed, advance).ok()?;
        Some(Span::new(Address(start), Address(end.min(start + desired))))
    }

    unsafe fn retire(&self, unused: Span) {
        self.written.fetch_max(unused.end.0, Relaxed);
        // SAFETY: the caller owns the memory, until the exchange below gives it back.
        unsafe { Object::fill(unused, ShapeId::FILLER) };
        std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
        _ = self.top.compare_exchange(unused.end.0, unused.start.0, Relaxed, Relaxed);
    }
}
