//! The old generation's memory under CMS: free lists below a top, untouched memory above it, and the sweep.

use merapi_gc_shared::{Arena, HeapCore};
use merapi_memory::{Address, PAGE_BYTES, Span};

use crate::free_lists::{FreeLists, GOOD_BUFFER_BYTES};

/// A smaller hole is not worth a system call.
const LARGE_HOLE_BYTES: usize = 256 << 10;
/// How much of a stretch of live objects counts as one object, against a step's budget.
const SWEPT_BYTES_PER_OBJECT: usize = 4 << 10;

pub(crate) struct FreeListSpace {
    reserved: Span,
    top: Address,
    /// Memory from here on has never been written.
    clean_from: Address,
    capacity: usize,
    used: usize,
    /// All the bytes ever handed out and kept.
    allocated: usize,
    free: FreeLists,
    sweep: Option<Sweep>,
}

/// A sweep makes new lists from the gaps between marked objects, which coalesces neighbours.
struct Sweep {
    /// The next address to sweep. No free chunk straddles it.
    finger: Address,
    /// The lists of before. Their chunks can be used until the finger passes them.
    unswept: FreeLists,
    /// The bytes in use before the finger.
    used: usize,
}

impl FreeListSpace {
    pub(crate) fn new(reserved: Span, capacity: usize) -> Self {
        let (top, free) = (reserved.start, FreeLists::default());
        Self { reserved, top, clean_from: top, capacity, used: 0, allocated: 0, free, sweep: None }
    }

    pub(crate) fn extent(&self) -> Span {
        Span::new(self.reserved.start, self.top)
    }

    /// Dead objects count until the sweep ends.
    pub(crate) fn used(&self) -> usize {
        self.used.min(self.extent().bytes())
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity.max(self.extent().bytes().next_multiple_of(PAGE_BYTES))
    }

    pub(crate) fn allocated(&self) -> usize {
        self.allocated
    }

    pub(crate) fn clean_from(&self) -> Address {
        self.clean_from
    }

    fn take_chunk(&mut self, bytes: usize) -> Option<Span> {
        self.free.take(bytes).or_else(|| {
            let sweep = self.sweep.as_mut()?;
            std::iter::from_fn(|| sweep.unswept.take(bytes)).find(|chunk| chunk.start >= sweep.finger)
        })
    }

    fn take_top(&mut self, least: usize, desired: usize, capacity: usize) -> Option<Span> {
        let span = Span::at(self.top, desired.min(capacity.checked_sub(self.extent().bytes())?));
        (span.bytes() >= least).then(|| {
            (self.top, self.clean_from) = (span.end, self.clean_from.max(span.end));
            span
        })
    }

    fn list(&mut self, chunk: Span) {
        match &mut self.sweep {
            Some(sweep) if chunk.start >= sweep.finger => sweep.unswept.add(chunk),
            _ => self.free.add(chunk),
        }
    }

    fn account(&mut self, span: Span, change: fn(usize, usize) -> usize) {
        (self.used, self.allocated) = (change(self.used, span.bytes()), change(self.allocated, span.bytes()));
        if let Some(sweep) = self.sweep.as_mut().filter(|sweep| span.start < sweep.finger) {
            sweep.used = change(sweep.used, span.bytes());
        }
    }

    /// Takes between `least` and `desired` bytes: from a hole if there is a good one, and growing only as a last resort.
    pub(crate) fn take(&mut self, least: usize, desired: usize) -> Option<Span> {
        let chunk = (self.take_chunk(desired.min(GOOD_BUFFER_BYTES).max(least)))
            .or_else(|| self.take_top(least, desired, self.capacity))
            .or_else(|| self.take_chunk(least))
            .or_else(|| self.take_top(least, desired, self.reserved.bytes()))?;
        let taken = Span::at(chunk.start, chunk.bytes().min(desired));
        self.list(Span::new(taken.end, chunk.end));
        self.account(taken, usize::wrapping_add);
        Some(taken)
    }

    pub(crate) fn give_back(&mut self, unused: Span) {
        self.account(unused, usize::wrapping_sub);
        if unused.end == self.top { self.top = unused.start } else { self.list(unused) }
    }

    /// A piece of what the next `bytes` will take that has never been touched. The caller will touch it.
    pub(crate) fn claim_untouched(&mut self, bytes: usize) -> Span {
        let beyond_holes = bytes.saturating_sub(self.free.good_bytes());
        let wanted = Span::at(self.top, beyond_holes.min(self.capacity() - self.extent().bytes()));
        let untouched = wanted.intersect(Span::at(self.clean_from, Arena::POPULATE_BYTES)).intersect(self.reserved);
        self.clean_from = self.clean_from.max(untouched.end);
        untouched
    }

    /// From now until the sweep ends, whatever is handed out must be marked before the next step.
    pub(crate) fn begin_sweep(&mut self) {
        self.sweep = Some(Sweep { finger: self.reserved.start, unswept: std::mem::take(&mut self.free), used: 0 });
    }

    /// Frees about `budget` stretches of dead objects, and says whether the sweep has ended.
    pub(crate) fn sweep(&mut self, core: &HeapCore, budget: usize) -> bool {
        let sweep = self.sweep.as_mut().expect("a sweep has begun");
        for _ in 0..budget {
            let window_end = self.top.min(sweep.finger + SWEPT_BYTES_PER_OBJECT);
            let live = Span::new(sweep.finger, core.marks.next_clear(Span::new(sweep.finger, window_end)));
            let dead = Span::new(live.end, core.marks.next_set(Span::new(live.end, self.top)));
            core.starts.clear(dead);
            (sweep.finger, sweep.used) = (dead.end, sweep.used + live.bytes());
            if dead.end == self.top {
                (self.top, self.used, self.sweep) = (dead.start, sweep.used, None);
                return true;
            }
            self.free.add(dead);
        }
        false
    }

    /// Sets the capacity, and gives the memory beyond it back to the system. If objects lie beyond it, large holes go too.
    pub(crate) fn resize(&mut self, core: &HeapCore, capacity: usize) {
        self.capacity = capacity.next_multiple_of(PAGE_BYTES).min(self.reserved.bytes());
        let end = self.reserved.start + self.capacity();
        if self.clean_from > end {
            core.arena.discard(Span::new(end, self.clean_from.align_up(PAGE_BYTES)));
            self.clean_from = end;
        }
        let mut surplus = self.capacity() - self.capacity;
        for hole in self.free.chunks().rev().take_while(|hole| hole.bytes() >= LARGE_HOLE_BYTES) {
            let start = hole.end - hole.bytes().min(surplus);
            let pages = Span::new(start.align_up(PAGE_BYTES), hole.end.align_down(PAGE_BYTES));
            if pages.start < pages.end {
                core.arena.discard(pages);
                surplus -= pages.bytes();
            }
        }
    }

    /// After a compaction: objects lie side by side up to `top`.
    pub(crate) fn compacted(&mut self, top: Address) {
        (self.top, self.clean_from, self.used) = (top, self.clean_from.max(top), top - self.reserved.start);
        (self.free, self.sweep) = (FreeLists::default(), None);
    }

    /// Checks that no two free chunks overlap, and that no object overlaps one.
    pub(crate) fn verify(&self, core: &HeapCore) -> Result<(), String> {
        let unswept =
            self.sweep.iter().flat_map(|sweep| sweep.unswept.chunks().filter(|chunk| chunk.start >= sweep.finger));
        let mut spans: Vec<Span> = self.free.chunks().chain(unswept).collect();
        core.starts.for_each_in(&core.arena, self.extent(), |object| spans.push(core.arena.extent(object)));
        spans.push(Span::new(self.top, self.reserved.end));
        spans.sort_unstable_by_key(|span| span.start);
        match spans.array_windows().find(|[first, second]| first.end > second.start) {
            Some([first, second]) => Err(format!("{first:?} overlaps {second:?}, and one of them is free")),
            None => Ok(()),
        }
    }
}
