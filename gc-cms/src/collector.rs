//! CMS as the generational frame sees it.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};

use merapi_gc_shared::generational::{Generations, OldCollector};
use merapi_gc_shared::{CardTable, Evacuated, HeapCore, Workers};
use merapi_memory::{Address, Allocator, ConfigError, Host, Span, Step, World};
use parking_lot::Mutex;

use crate::cycle::{Cycle, Stage};
use crate::space::FreeListSpace;

pub(crate) struct Cms {
    pub(crate) core: Arc<HeapCore>,
    pub(crate) reserved: Span,
    pub(crate) initial_capacity: usize,
    pub(crate) space: Mutex<FreeListSpace>,
    /// Locked only by pauses and concurrent steps, and before `space`.
    pub(crate) cycle: Mutex<Cycle>,
    stage: AtomicU8,
    /// How much room a cycle needs to finish in time, or zero before the first.
    pub(crate) headroom: AtomicUsize,
    /// What the last cycle found live.
    pub(crate) left_by_cycle: AtomicUsize,
    /// What marking must scan again: the dirty cards that young collections have cleaned, and what they promoted.
    pub(crate) modified: CardTable,
    pub(crate) team: Workers,
}

impl Cms {
    pub(crate) fn build(
        core: Arc<HeapCore>,
        reserved: Span,
        capacity: usize,
    ) -> Result<Box<dyn OldCollector>, ConfigError> {
        Ok(Box::new(Self {
            team: Workers::new("CMS Thread", crate::concurrent_threads(&core.config)),
            core,
            reserved,
            initial_capacity: capacity,
            space: Mutex::new(FreeListSpace::new(reserved, capacity)),
            cycle: Mutex::default(),
            stage: AtomicU8::new(Stage::Idle as u8),
            left_by_cycle: AtomicUsize::new(0),
            headroom: AtomicUsize::new(0),
            modified: CardTable::new(reserved)?,
        }))
    }

    pub(crate) fn stage(&self) -> Stage {
        Stage::ALL[usize::from(self.stage.load(Ordering::SeqCst))]
    }

    pub(crate) fn set_stage(&self, stage: Stage) {
        self.stage.store(stage as u8, Ordering::SeqCst);
    }
}

// SAFETY: the space hands each free chunk out once.
unsafe impl Allocator for Cms {
    fn refill(&self, least: usize, desired: usize) -> Option<Span> {
        self.space.lock().take(least, desired)
    }

    unsafe fn retire(&self, unused: Span) {
        self.space.lock().give_back(unused);
    }
}

// SAFETY: the sweep frees only what a completed mark did not reach, and whatever is allocated meanwhile is marked.
unsafe impl OldCollector for Cms {
    fn used(&self) -> usize {
        self.space.lock().used()
    }

    fn capacity(&self) -> usize {
        self.space.lock().capacity()
    }

    fn extent(&self) -> Span {
        self.space.lock().extent()
    }

    fn allocate_zeroed(&self, bytes: usize, _may_grow: bool) -> Option<Address> {
        let mut space = self.space.lock();
        let clean_from = space.clean_from();
        let span = space.take(bytes, bytes)?;
        // Under the lock, so that the sweep never sees the memory taken but unmarked.
        if self.stage().allocates_marked() {
            self.core.marks.set_span(span);
        }
        drop(space);
        self.core.arena.zero(span, clean_from);
        self.request_if_due();
        Some(span.start)
    }

    fn prepare(&self, bytes: usize) -> bool {
        let untouched = self.space.lock().claim_untouched(bytes);
        self.core.arena.populate(untouched);
        !untouched.is_empty()
    }

    fn wants_full_collection(&self) -> bool {
        false
    }

    fn compacted(&self, top: Address, capacity: usize) {
        let mut space = self.space.lock();
        space.compacted(top);
        space.resize(&self.core, capacity);
    }

    fn before_young(&self) {
        if self.stage().is_marking() {
            let mut runs = Vec::new();
            self.core.cards.take_dirty(self.extent(), &mut runs);
            runs.into_iter().for_each(|run| self.modified.dirty(run));
        }
    }

    fn promoted(&self, span: Span) {
        let stage = self.stage();
        if stage.allocates_marked() {
            self.core.marks.set_span(span);
        }
        if stage.is_marking() {
            self.modified.dirty(span);
        }
    }

    fn after_young(&self, frame: &Generations, world: &dyn World, evacuated: &Evacuated) {
        self.pause_if_due(frame, world, evacuated);
    }

    fn before_full(&self, id: u64, forced: bool) {
        self.abandon_cycle(id, forced);
    }

    fn request_cycle(&self) {
        _ = self.stage.compare_exchange(Stage::Idle as u8, Stage::Requested as u8, Ordering::SeqCst, Ordering::SeqCst);
    }

    fn run_cycle(&self, frame: &Generations, host: &dyn Host) {
        let awaited = self.core.exclusively(|| self.cycle.lock().next_number());
        self.core.step_while(frame, host, || self.core.exclusively(|| self.hurry_until(awaited)));
    }

    fn has_concurrent_work(&self) -> bool {
        self.stage() != Stage::Idle
    }

    fn concurrent_step(&self, frame: &Generations, host: &dyn Host) -> Step {
        self.core.step_alone(host, || self.step(frame, host))
    }

    fn verify(&self) -> Result<(), String> {
        self.space.lock().verify(&self.core)
    }
}
