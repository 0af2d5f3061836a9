//! The frame's pauses: which collection to run, and what to do with the spaces around it.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use merapi_memory::layout::CARD_BYTES;
use merapi_memory::{Address, AllocationError, Allocator, Cause, PAGE_BYTES, RarePath, Ref, Slot, Span, World};

use super::old::take_start;
use super::{Generations, OldCollector, YoungSample, YoungSizes};
use crate::{
    Average, BumpSpace, CardTable, Evacuated, Evacuation, EvacuationPlan, Placement, RefRange, Report, SoftPolicy,
    compact,
};

/// What past collections say about the next.
pub(super) struct History {
    tenuring_threshold: u32,
    young_collections: u64,
    survived: Average,
    promoted: Average,
    /// What the last full collection left in the old generation.
    old_survivors: usize,
    last_end: Instant,
    overhead_exceeded: bool,
}

impl History {
    pub(super) fn new(tenuring_threshold: u32) -> Self {
        let (survived, promoted) = Default::default();
        Self {
            tenuring_threshold,
            young_collections: 0,
            survived,
            promoted,
            old_survivors: 0,
            last_end: Instant::now(),
            overhead_exceeded: false,
        }
    }

    /// Ends a collection, and returns how long it took and how long the program ran before it.
    fn lap(&mut self, report: &Report) -> (Duration, Duration) {
        let (pause, now) = (report.elapsed(), Instant::now());
        (pause, (now - std::mem::replace(&mut self.last_end, now)).saturating_sub(pause))
    }
}

struct Scavenge<'a> {
    /// Eden and the survivor space in use.
    condemned: RefRange,
    young: RefRange,
    young_start: Address,
    cards: &'a CardTable,
    to: &'a BumpSpace,
    old: &'a dyn OldCollector,
}

impl EvacuationPlan for Scavenge<'_> {
    #[inline(always)]
    fn relevant(&self) -> RefRange {
        self.condemned
    }

    #[inline(always)]
    fn is_condemned(&self, object: Ref) -> bool {
        self.condemned.contains(object)
    }

    #[inline(always)]
    fn remember(&self, slot: &Slot, value: Ref) {
        if (slot.address() < self.young_start) & self.young.contains(value) {
            self.cards.remember(slot.address());
        }
    }

    fn survivor_space(&self) -> &dyn Allocator {
        self.to
    }

    fn old_space(&self) -> &dyn Allocator {
        self.old
    }

    fn promoted(&self, span: Span) {
        self.old.promoted(span);
    }
}

/// Fills the old generation, and then the young spaces if that is not enough.
struct FillInOrder<'a> {
    /// What is left of each space.
    room: [Span; 4],
    old: Span,
    collector: &'a dyn OldCollector,
}

impl Placement for FillInOrder<'_> {
    fn place(&mut self, _from: Address, bytes: usize) -> Address {
        let [old, young @ ..] = &mut self.room;
        let place =
            self.collector.place(old, bytes).or_else(|| young.iter_mut().find_map(|room| take_start(room, bytes)));
        place.expect("objects fit where they are")
    }

    fn old_generation(&self) -> Span {
        self.old
    }
}

impl Generations {
    /// See [`HeapCore::allocate_or_collect`](crate::HeapCore::allocate_or_collect).
    pub(super) fn collect_for_allocation(&self, world: &dyn World, bytes: usize) -> Result<bool, AllocationError> {
        let cause = Cause::AllocationFailure;
        let fits_eden = || !self.starts_old(bytes) && self.eden.fits(bytes, self.eden.room());
        let has_room = || self.old_room() >= bytes || self.grow_eden_for(bytes);
        if self.starts_old(bytes) {
            self.collect_full(world, cause);
        } else if self.collect_young_or_full(world, cause) {
            return Ok(!fits_eden());
        }
        let futile = std::mem::take(&mut self.history.lock().overhead_exceeded);
        if futile || !has_room() {
            self.collect_full_with(world, cause, SoftPolicy::CLEAR_ALL);
            if !has_room() {
                return Err(AllocationError::HeapSpace);
            }
            if futile && std::mem::take(&mut self.history.lock().overhead_exceeded) {
                return Err(AllocationError::OverheadLimit);
            }
        }
        Ok(!fits_eden())
    }

    fn grow_eden_for(&self, bytes: usize) -> bool {
        let fits = || self.eden.fits(bytes, self.eden.room());
        if !fits() && self.eden.used().bytes() + bytes <= self.layout.max_young.eden {
            self.resize_young(self.layout.max_young);
        }
        fits()
    }

    /// Pages in some more of the memory that the next young collection is likely to copy into.
    pub(super) fn prepare_for_young_collection(&self) {
        let Some(history) = self.history.try_lock() else { return };
        let (survived, promoted) = (history.survived.mean() as usize, history.promoted.mean() as usize);
        drop(history);
        let more = self.survivor_spaces().1.prepare(&self.core.arena, survived) || self.old.prepare(promoted);
        self.prepared.store(!more, Ordering::Relaxed);
    }

    /// In a pause: runs a young collection, or a full one if that would fail or does. It says whether the young one
    /// was enough.
    pub fn collect_young_or_full(&self, world: &dyn World, cause: Cause) -> bool {
        let (from, to) = self.survivor_spaces();
        let young_bytes = self.eden.used().bytes() + from.used().bytes();
        let expected_promotion = (self.history.lock().promoted.padded(1.0) as usize).min(young_bytes);
        let promising = to.used().is_empty()
            && !self.old.wants_full_collection()
            && self.old_room() >= expected_promotion + self.spare_old_bytes();
        if !promising {
            self.collect_full(world, Cause::AllocationFailure);
            return false;
        }
        let outcome =
            self.core.record(self, world, Report::young(&self.core, cause), |report| self.scavenge(world, report));
        match &outcome {
            Some(evacuated) => self.old.after_young(self, world, evacuated),
            None => self.collect_full(world, Cause::AllocationFailure),
        }
        outcome.is_some()
    }

    /// How much of the old generation to leave untouched, which pays for the tables beside the heap. It is used after
    /// all where full collections would otherwise come much sooner, or where a concurrent cycle makes the room.
    fn spare_old_bytes(&self) -> usize {
        let (max, gained) = (self.layout.max_old, self.old.used().saturating_sub(self.history.lock().old_survivors));
        if gained >= max / 4 && self.old_profile.cycles_to_reclaim.is_none() { max / 6 } else { 0 }
    }

    /// Copies the young generation, unless some of it finds no room.
    fn scavenge(&self, world: &dyn World, report: &mut Report) -> Option<Evacuated> {
        let (core, base) = (&*self.core, self.core.arena.base());
        let mut history = self.history.lock();
        core.retire_buffers(world);
        self.eden.close();
        self.dirty_fresh_objects();
        self.old.before_young();
        let mut card_runs = Vec::new();
        core.cards.take(self.old.extent(), &mut card_runs);
        report.phase("Find dirty cards");

        let (from, to) = self.survivor_spaces();
        let (first, last) = (from.reserved(), self.eden.reserved());
        let condemned = Span::new(first.start.min(last.start), first.end.max(last.end));
        let expected_copying = match history.survived.is_empty() {
            true => self.eden.used().bytes() / 8,
            false => (history.survived.padded(1.0) + history.promoted.padded(1.0)) as usize,
        };
        history.young_collections += 1;
        let evacuated = Evacuation {
            core,
            world,
            plan: Scavenge {
                condemned: RefRange::of(base, condemned),
                young: RefRange::of(base, Span::new(self.old_span.end, core.arena.span().end)),
                young_start: self.old_span.end,
                cards: &core.cards,
                to,
                old: &*self.old,
            },
            card_runs: &card_runs,
            workers: core.workers_for(expected_copying + card_runs.len() * CARD_BYTES / 2, self.young_workers()),
            tenuring_threshold: history.tenuring_threshold,
            survivor_bytes: to.capacity(),
            number: history.young_collections,
        }
        .run(report);
        history.survived.add(evacuated.survived_bytes() as f64);
        history.promoted.add(evacuated.promoted_bytes as f64);
        self.prepared.store(false, Ordering::Relaxed);
        if !evacuated.stranded.is_empty() {
            core.rare(report.id, RarePath::PromotionFailure);
            self.fill_around(evacuated.stranded, [from, &self.eden]);
            return None;
        }

        [from, &self.eden].iter().for_each(|space| space.set_top(space.reserved().start));
        self.from.fetch_xor(1, Ordering::Relaxed);
        let (pause, interval) = history.lap(report);
        let (layout, threshold) = (&self.layout, history.tenuring_threshold);
        let sample =
            YoungSample { layout, sizes: self.young_sizes(), evacuated: &evacuated, threshold, pause, interval };
        let (sizes, tenuring) = self.young.after_young(&sample);
        self.resize_young(sizes);
        history.tenuring_threshold = tenuring.threshold;
        report.tenuring = Some(tenuring);
        if history.young_collections.is_multiple_of(core.config.stress.concurrent_cycle.into()) {
            self.old.request_cycle();
        }
        Some(evacuated)
    }

    /// After a failed promotion: leaves only the stranded objects in `spaces`, so that those are walkable again.
    fn fill_around(&self, mut stranded: Vec<Ref>, spaces: [&BumpSpace; 2]) {
        let arena = &self.core.arena;
        stranded.sort_unstable();
        for space in spaces {
            let mut top = space.reserved().start;
            let extents = stranded.iter().map(|&object| arena.extent(arena.object(object)));
            for extent in extents.filter(|extent| space.reserved().contains(extent.start)) {
                arena.fill(Span::new(top, extent.start));
                top = extent.end;
            }
            space.set_top(top);
        }
    }

    fn young_sizes(&self) -> YoungSizes {
        YoungSizes {
            eden: self.eden.capacity(),
            survivor: self.survivors[0].capacity().min(self.survivors[1].capacity()),
        }
    }

    fn resize_young(&self, sizes: YoungSizes) {
        self.eden.resize(&self.core.arena, sizes.eden);
        self.survivors.iter().for_each(|space| space.resize(&self.core.arena, sizes.survivor));
    }

    pub(super) fn collect_full(&self, world: &dyn World, cause: Cause) {
        self.collect_full_with(world, cause, self.core.soft_policy_for(world, cause));
    }

    fn collect_full_with(&self, world: &dyn World, cause: Cause, soft: SoftPolicy) {
        self.core.record(self, world, Report::full(&self.core, cause), |report| {
            let (core, layout) = (&*self.core, &self.layout);
            core.retire_buffers(world);
            self.eden.close();
            self.fresh_old.lock().clear();
            self.old.before_full(report.id, cause == Cause::AllocationFailure);

            let young = [&self.survivors[0], &self.eden, &self.survivors[1]];
            let [first, eden, second] = self.young_spans();
            let at_least = |used: Span, bytes: usize| Span::at(used.start, bytes.max(used.bytes()));
            let room = [
                self.old_span,
                at_least(first, layout.max_young.survivor),
                at_least(eden, layout.max_young.eden),
                second,
            ];
            let mut placement = FillInOrder { room, old: self.old_span, collector: &*self.old };
            let workers = if self.old_profile.parallel { core.workers.count() } else { 1 };
            compact(core, world, report, &[self.old.extent(), first, eden, second], &mut placement, soft, workers);

            let [old_top, young_tops @ ..] = placement.room.map(|room| room.start);
            young.iter().zip(young_tops).for_each(|(space, top)| space.set_top(top));
            self.from.store(0, Ordering::Relaxed);
            let young_used: usize = self.young_spans().iter().map(|span| span.bytes()).sum();
            if young_used > 0 {
                core.cards.dirty(Span::new(self.old_span.start, old_top));
            }
            self.resize_after_full(old_top, young_used, cause);

            let mut history = self.history.lock();
            history.old_survivors = old_top - self.old_span.start;
            // Without fresh samples, one large promotion would rule out young collections for good.
            let promoted = history.promoted.mean();
            history.promoted.add(promoted * 0.9);
            let (pause, interval) = history.lap(report);
            let free = 1.0 - (self.old.used() + young_used) as f64 / (layout.max_old + layout.max_young.eden) as f64;
            history.overhead_exceeded =
                self.young.after_full(pause, interval, free) && cause == Cause::AllocationFailure;
        });
    }

    fn resize_after_full(&self, old_top: Address, young_used: usize, cause: Cause) {
        let (config, layout) = (&self.core.config, &self.layout);
        let live = old_top - self.old_span.start;
        let mut capacity = config.capacity_for(live, self.old.capacity());
        if cause == Cause::AllocationFailure {
            // The program is growing, and a full collection should not come again before the heap has doubled.
            capacity = capacity.max(2 * live);
        }
        let capacity = capacity.clamp(layout.initial_old, layout.max_old).next_multiple_of(PAGE_BYTES);
        self.old.compacted(old_top, capacity);

        let (present, proportional) = (self.young_sizes(), layout.young_of(capacity / config.new_ratio as usize));
        self.resize_young(match cause {
            _ if young_used > 0 => layout.max_young,
            Cause::AllocationFailure if present.total() >= proportional.total() => present,
            _ => proportional,
        });
    }
}
