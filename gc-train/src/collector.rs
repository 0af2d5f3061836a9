//! The train collector as an old generation: when it takes steps, and how it learns of new references.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ahash::HashSet;
use merapi_gc_shared::generational::{Generations, OldCollector};
use merapi_gc_shared::{Card, Evacuated, HeapCore, Report};
use merapi_memory::layout::{CARD_BYTES, FRESH_OBJECT_MAX_BYTES};
use merapi_memory::{Address, Allocator, ConfigError, PAGE_BYTES, RarePath, Ref, Span, World};
use parking_lot::Mutex;

use crate::incoming::Outside;
use crate::step::Step;
use crate::yard::Yard;

/// How many bytes the steps go through for each that is promoted: once they have to keep pace, and when the generation
/// is full. A dead object may have to be copied a few times before it is freed.
const LEAST_PACE: f64 = 2.0;
const GREATEST_PACE: f64 = 8.0;
/// A step starts only with this many cars free to copy into.
const SPARE_CARS: usize = 4;

pub(crate) struct TrainCollector {
    core: Arc<HeapCore>,
    reserved: Span,
    state: Mutex<State>,
    /// Copies of the yard's figures, which can be read during a pause.
    used: AtomicUsize,
    free: AtomicUsize,
    extent: AtomicUsize,
    capacity: AtomicUsize,
}

struct State {
    yard: Yard,
    /// During a full collection: the cars that it is filling.
    refilled: Option<Yard>,
    /// Memory whose references the cars have yet to hear of.
    unseen: Vec<Span>,
    /// See [`Step::take`].
    anchor: Option<Ref>,
    /// Memory from here on has never been written.
    clean_from: Address,
    /// The bytes that mutators have allocated here since the last steps.
    allocated: usize,
    /// Whether a step has run out of room, which leaves the remembered sets incomplete.
    has_failed: bool,
}

impl TrainCollector {
    pub(crate) fn build(
        core: Arc<HeapCore>,
        span: Span,
        capacity: usize,
    ) -> Result<Box<dyn OldCollector>, ConfigError> {
        let (yard, unseen) = (Yard::new(span), Vec::new());
        let (used, free, extent) = (AtomicUsize::new(0), AtomicUsize::new(yard.free_bytes()), AtomicUsize::new(0));
        let state = State {
            yard,
            refilled: None,
            unseen,
            anchor: None,
            clean_from: span.start,
            allocated: 0,
            has_failed: false,
        };
        Ok(Box::new(Self { core, reserved: span, state: state.into(), used, free, extent, capacity: capacity.into() }))
    }

    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let state = &mut *self.state.lock();
        let result = change(state);
        let extent = state.yard.extent();
        state.clean_from = state.clean_from.max(extent.end);
        self.used.store(state.yard.used_bytes(), Relaxed);
        self.free.store(state.yard.free_bytes(), Relaxed);
        self.extent.store(extent.bytes(), Relaxed);
        result
    }

    /// How many bytes to go through after `arrived` bytes have come in. There is always one step.
    fn budget(&self, arrived: usize) -> usize {
        let threshold = self.capacity.load(Relaxed) / 100 * self.core.config.initiating_occupancy_percent as usize;
        let fullness = self.used() as f64 / self.reserved.bytes() as f64;
        let pace = if self.used() < threshold { 0.0 } else { LEAST_PACE + (GREATEST_PACE - LEAST_PACE) * fullness };
        ((arrived as f64 * pace) as usize).min(self.used()).max(1)
    }

    fn take_steps(&self, state: &mut State, world: &dyn World, evacuated: &Evacuated, report: &mut Report) {
        let core = &*self.core;
        let mut budget = self.budget(evacuated.promoted_bytes + std::mem::take(&mut state.allocated));
        let mut outside = state.catch_up(core, world, evacuated);
        report.phase("Update remembered sets");
        while budget > 0 && !state.has_failed && state.yard.free_bytes() >= SPARE_CARS * state.yard.car_bytes() {
            let Some(outcome) = Step::take(core, &mut state.yard, world, &mut outside, &mut state.anchor) else {
                break;
            };
            state.clean_from = state.clean_from.max(state.yard.extent().end);
            (budget, state.has_failed) = (budget.saturating_sub(outcome.work_bytes), outcome.failed);
            if outcome.enqueued && budget > 0 {
                outside = state.catch_up(core, world, evacuated);
            }
        }
        if state.has_failed {
            core.rare(report.id, RarePath::EvacuationFailure);
        }
        report.phase("Collect cars");
    }
}

impl State {
    /// Brings the remembered sets up to date, and finds the references from outside the generation.
    fn catch_up(&mut self, core: &HeapCore, world: &dyn World, evacuated: &Evacuated) -> Outside {
        core.cards.take_dirty(self.yard.extent(), &mut self.unseen);
        std::mem::take(&mut self.unseen).into_iter().for_each(|span| self.remember_all(core, span));
        Outside::gather(core, &self.yard, world, &evacuated.survivor_spans)
    }

    fn remember_all(&mut self, core: &HeapCore, span: Span) {
        core.for_each_old_slot(span, |slot| {
            if let Some(object) = slot.get() {
                self.yard.remember(slot.address(), core.arena.base().decode(object));
            }
        });
    }
}

fn cards_of(span: Span) -> impl Iterator<Item = Address> {
    (span.start.align_down(CARD_BYTES).0..span.end.0).step_by(CARD_BYTES).map(Address)
}

// SAFETY: the yard hands out each part of a car once, until a step or a full collection frees the car.
unsafe impl Allocator for TrainCollector {
    fn refill(&self, least: usize, desired: usize) -> Option<Span> {
        self.change(|state| state.yard.admit(least, desired))
    }

    unsafe fn retire(&self, unused: Span) {
        self.change(|state| state.yard.give_back(unused));
    }
}

// SAFETY: a step frees only what no root, young object or later car refers to, and it collects the earliest cars.
unsafe impl OldCollector for TrainCollector {
    fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    fn wasted(&self) -> usize {
        self.reserved.bytes().saturating_sub(self.free.load(Relaxed) + self.used())
    }

    fn capacity(&self) -> usize {
        self.capacity.load(Relaxed).max(self.extent.load(Relaxed))
    }

    fn extent(&self) -> Span {
        Span::at(self.reserved.start, self.extent.load(Relaxed))
    }

    fn allocate_zeroed(&self, bytes: usize, may_grow: bool) -> Option<Address> {
        if !may_grow && self.used() + bytes > self.capacity() {
            return None;
        }
        let (span, clean_from) = self.change(|state| {
            let span = state.yard.admit(bytes, bytes)?;
            state.allocated += bytes;
            state.unseen.push(Span::at(span.start, bytes.min(FRESH_OBJECT_MAX_BYTES)));
            Some((span, state.clean_from))
        })?;
        self.core.arena.zero(span, clean_from);
        if may_grow {
            self.capacity.fetch_max(self.core.config.capacity_for(self.used(), 0).min(self.reserved.bytes()), Relaxed);
        }
        Some(span.start)
    }

    fn prepare(&self, _bytes: usize) -> bool {
        false
    }

    fn wants_full_collection(&self) -> bool {
        self.state.lock().has_failed
    }

    fn before_young(&self) {
        let mut runs = Vec::new();
        self.core.cards.take(self.extent(), &mut runs);
        runs.iter().copied().flat_map(cards_of).for_each(|card| self.core.cards.set(card, Card::Remembered));
        self.state.lock().unseen.append(&mut runs);
    }

    fn promoted(&self, span: Span) {
        self.state.lock().unseen.push(span);
    }

    fn after_young(&self, frame: &Generations, world: &dyn World, evacuated: &Evacuated) {
        if !self.extent().is_empty() {
            let report = Report::of_cycle(self.core.next_id(), "Train", Some(1));
            let steps = |report: &mut Report| self.change(|state| self.take_steps(state, world, evacuated, report));
            self.core.record(frame, world, report, steps);
        }
    }

    fn before_full(&self, _id: u64, _forced: bool) {
        self.state.lock().refilled = Some(Yard::new(self.reserved));
    }

    fn place(&self, room: &mut Span, bytes: usize) -> Option<Address> {
        let span = self.state.lock().refilled.as_mut()?.admit(bytes, bytes)?;
        room.start = span.end;
        Some(span.start)
    }

    fn compacted(&self, _top: Address, capacity: usize) {
        self.capacity.store(capacity, Relaxed);
        self.change(|state| {
            state.yard = state.refilled.take().expect("a full collection has begun");
            (state.unseen, state.anchor, state.allocated, state.has_failed) = (Vec::new(), None, 0, false);
            state.remember_all(&self.core, state.yard.extent());
            let end = state.yard.extent().end.max(self.reserved.start + capacity).align_up(PAGE_BYTES);
            if state.clean_from > end {
                self.core.arena.discard(Span::new(end, std::mem::replace(&mut state.clean_from, end)));
            }
        });
    }

    fn verify(&self) -> Result<(), String> {
        let (core, state, mut fault) = (&self.core, &mut *self.state.lock(), Ok(()));
        let unseen: HashSet<usize> = state.unseen.iter().copied().flat_map(cards_of).map(|card| card.0).collect();
        let extent = if state.has_failed { Span::at(self.reserved.start, 0) } else { state.yard.extent() };
        core.for_each_old_slot(extent, |slot| {
            let (at, Some(object)) = (slot.address(), slot.get()) else { return };
            let entry = state.yard.entry_for(at, core.arena.base().decode(object));
            if entry.is_some_and(|(cards, card)| !cards.contains(&card))
                && !core.cards.is_dirty(at)
                && !unseen.contains(&at.align_down(CARD_BYTES).0)
            {
                fault = Err(format!("the car of {object:?} does not remember the slot at {at:?}"));
            }
        });
        fault
    }
}
