//! Bump allocation through one region after another.
#![allow(unsafe_code)]

use std::sync::Arc;

use merapi_memory::{Allocator, Span};
use parking_lot::Mutex;

use crate::regions::{Regions, Role};

#[derive(Default)]
struct Current {
    /// What is left of the region in use.
    room: Span,
    /// Whether that holds only zeroes.
    zeroed: bool,
    /// How many more regions may be taken.
    allowance: usize,
}

/// Fills regions of one role.
pub(crate) struct RegionAllocator {
    regions: Arc<Regions>,
    role: Role,
    current: Mutex<Current>,
}

impl RegionAllocator {
    pub(crate) fn new(regions: &Arc<Regions>, role: Role, allowance: usize) -> Self {
        Self { regions: Arc::clone(regions), role, current: Mutex::new(Current { allowance, ..Current::default() }) }
    }

    /// Leaves the region in use, and allows this many more.
    pub(crate) fn restart(&self, allowance: usize) {
        *self.current.lock() = Current { allowance, ..Current::default() };
    }

    pub(crate) fn allowance(&self) -> usize {
        self.current.lock().allowance
    }

    /// Uses up allowance for regions that are taken another way. It fails if there is too little, unless `regardless`.
    pub(crate) fn charge(&self, regions: usize, regardless: bool) -> bool {
        let allowance = &mut self.current.lock().allowance;
        let allowed = regardless || *allowance >= regions;
        if allowed {
            *allowance = allowance.saturating_sub(regions);
        }
        allowed
    }

    /// Takes memory, from a region beyond the allowance if `regardless`, and says whether it holds only zeroes.
    pub(crate) fn take(&self, least: usize, desired: usize, regardless: bool) -> Option<(Span, bool)> {
        let current = &mut *self.current.lock();
        if current.room.bytes() < least {
            let (index, zeroed) = (current.allowance > 0 || regardless).then(|| self.regions.take(self.role))??;
            *current =
                Current { room: self.regions.span(index), zeroed, allowance: current.allowance.saturating_sub(1) };
        }
        let span = Span::at(current.room.start, desired.min(current.room.bytes()));
        current.room.start = span.end;
        self.regions.set_top(self.regions.index_at(span.start), span.end);
        Some((span, current.zeroed))
    }
}

// SAFETY: each region is taken once, and its top only advances, except over memory that its owner retires.
unsafe impl Allocator for RegionAllocator {
    fn refill(&self, least: usize, desired: usize) -> Option<Span> {
        self.take(least, desired, false).map(|(span, _)| span)
    }

    unsafe fn retire(&self, unused: Span) {
        let (current, index) = (&mut *self.current.lock(), self.regions.index_at(unused.start));
        if current.room.start == unused.end && current.room.end == self.regions.span(index).end {
            (current.room.start, current.zeroed) = (unused.start, false);
            self.regions.set_top(index, unused.start);
        } else {
            self.regions.core.arena.fill(unused);
        }
    }
}
