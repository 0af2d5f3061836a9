//! What every collector has: memory, side tables, workers, and the routine around a pause.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use merapi_memory::{
    Address, AllocationError, Barrier, Cause, Collection, Collector, ConfigError, Description, Event, Events,
    HeapConfig, HeapContext, Host, RarePath, Step, Tenuring, World, verify_heap,
};
use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};

use crate::compact::CompactionTables;
use crate::{Arena, Bitmap, CardTable, ObjectStarts, SoftPolicy, Workers};

/// The state that the shared algorithms work on.
pub struct HeapCore {
    /// The heap's memory.
    pub arena: Arena,
    /// The cards that the barrier dirties.
    pub cards: CardTable,
    /// The old generation's objects.
    pub starts: ObjectStarts,
    /// The words of marked objects. It is empty except during a full collection or a concurrent cycle.
    pub marks: Bitmap,
    /// The workers of pauses.
    pub workers: Workers,
    /// Sizes and policies.
    pub config: HeapConfig,
    pub(crate) compaction: CompactionTables,
    events: Arc<Events>,
    /// Held by a pause or by a concurrent step, so that the two never overlap.
    exclusion: ReentrantMutex<()>,
    /// Held by the thread that collects for a failed allocation, so that others who fail do not stop the world too.
    collecting: Mutex<()>,
    /// Held by the thread that is taking a concurrent step.
    stepping: Mutex<()>,
    pauses: AtomicU64,
    free_after_pause: AtomicUsize,
}

/// What a pause says about itself.
pub struct Report {
    /// See [`Collection::id`].
    pub id: u64,
    /// See [`Collection::title`].
    pub title: &'static str,
    /// See [`Collection::tenuring`].
    pub tenuring: Option<Tenuring>,
    cause: Option<Cause>,
    manager: Option<usize>,
    phases: Vec<(&'static str, Duration)>,
    start: Instant,
    phase_start: Instant,
}

impl Report {
    /// Any pause. See [`Collection`] for what the arguments mean.
    pub fn new(id: u64, title: &'static str, cause: Option<Cause>, manager: Option<usize>) -> Self {
        let start = Instant::now();
        Self { id, title, tenuring: None, cause, manager, phases: Vec::new(), start, phase_start: start }
    }

    /// A young collection.
    pub fn young(core: &HeapCore, cause: Cause) -> Self {
        Self::new(core.next_id(), "Young", Some(cause), Some(0))
    }

    /// A full collection.
    pub fn full(core: &HeapCore, cause: Cause) -> Self {
        Self::new(core.next_id(), "Full", Some(cause), Some(1))
    }

    /// A pause of the concurrent cycle `id`, which the bean `manager` counts.
    pub fn of_cycle(id: u64, title: &'static str, manager: Option<usize>) -> Self {
        Self::new(id, title, None, manager)
    }

    /// Ends a phase, and returns how long it took.
    pub fn phase(&mut self, name: &'static str) -> Duration {
        let now = Instant::now();
        let duration = now - std::mem::replace(&mut self.phase_start, now);
        self.phases.push((name, duration));
        duration
    }

    /// How long the pause has taken so far.
    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }
}

/// A concurrent phase, which is reported when it begins and when it is dropped.
pub struct Phase {
    events: Arc<Events>,
    id: u64,
    name: &'static str,
    start: Instant,
}

impl Drop for Phase {
    fn drop(&mut self) {
        self.events.publish(Event::PhaseEnd { id: self.id, name: self.name, duration: self.start.elapsed() });
    }
}

impl HeapCore {
    /// Reserves a heap of `bytes` at a multiple of `alignment`, for pauses with up to `workers`.
    ///
    /// # Safety
    /// See [`Arena::reserve`].
    pub unsafe fn new(
        context: HeapContext,
        bytes: usize,
        alignment: usize,
        workers: usize,
    ) -> Result<Self, ConfigError> {
        // SAFETY: the caller makes the same promise.
        let arena = unsafe { Arena::reserve(&context, bytes, alignment) }?;
        Ok(Self {
            cards: CardTable::new(arena.span())?,
            starts: ObjectStarts::new(arena.span())?,
            marks: Bitmap::new(arena.span())?,
            compaction: CompactionTables::new(arena.span())?,
            arena,
            workers: Workers::new("GC Thread", workers),
            free_after_pause: AtomicUsize::new(context.config.max_bytes),
            config: context.config,
            events: context.events,
            exclusion: ReentrantMutex::default(),
            collecting: Mutex::default(),
            stepping: Mutex::default(),
            pauses: AtomicU64::new(0),
        })
    }

    /// The description of a collector that needs no barrier and has one bean. Others change the fields that differ.
    pub fn description(&self, name: &'static str) -> Description {
        Description {
            name,
            base: self.arena.base(),
            reserved: self.arena.span(),
            barrier: Barrier::None,
            card_table: self.cards.biased_address(),
            hooks: None,
            managers: vec![name],
            max_bytes: self.config.max_bytes,
            collections_to_reclaim: 1,
            cycles_to_reclaim: None,
        }
    }

    /// Numbers a new collection or cycle.
    pub fn next_id(&self) -> u64 {
        self.events.next_id()
    }

    /// Reports that collection `id` took a rare path.
    pub fn rare(&self, id: u64, path: RarePath) {
        self.events.publish(Event::Rare(id, path));
    }

    /// Begins a concurrent phase of the cycle `id`.
    pub fn begin_phase(&self, id: u64, name: &'static str) -> Phase {
        self.events.publish(Event::PhaseStart { id, name });
        Phase { events: Arc::clone(&self.events), id, name, start: Instant::now() }
    }

    /// The soft references to clear while memory is not short: the more is free, the longer they last.
    pub fn soft_policy(&self, world: &dyn World) -> SoftPolicy {
        let free_mib = self.free_after_pause.load(Ordering::Relaxed) >> 20;
        SoftPolicy::unused_for(world, free_mib * self.config.soft_millis_per_mib as usize)
    }

    /// The soft references that a full collection for `cause` clears.
    pub fn soft_policy_for(&self, world: &dyn World, cause: Cause) -> SoftPolicy {
        if cause == Cause::LastDitch { SoftPolicy::CLEAR_ALL } else { self.soft_policy(world) }
    }

    /// How many of `available` workers are worth waking to trace about `bytes` of objects.
    pub fn workers_for(&self, bytes: usize, available: usize) -> usize {
        let worthwhile_share = (self.config.max_bytes >> 8).min(128 << 10);
        (bytes / worthwhile_share).clamp(1, available)
    }

    /// How many objects or cards one concurrent step handles. A pause waits for the step, so it is short.
    pub fn step_budget(&self) -> usize {
        (self.config.max_bytes >> 15).min(2048)
    }

    /// Stops the world, and any concurrent step, to run `operation`.
    pub fn pause(&self, host: &dyn Host, name: &'static str, mut operation: impl FnMut(&dyn World)) {
        host.stop_the_world(name, &mut |world| {
            let _exclusion = self.exclusion.lock();
            operation(world);
        });
    }

    /// Runs `work` while no other thread is in a pause or a concurrent step.
    pub fn exclusively<R>(&self, work: impl FnOnce() -> R) -> R {
        let exclusion = self.exclusion.lock();
        let result = work();
        ReentrantMutexGuard::unlock_fair(exclusion);
        result
    }

    /// Takes a concurrent step, once any other thread has finished the one that it is taking.
    pub fn step_alone(&self, host: &dyn Host, step: impl FnOnce() -> Step) -> Step {
        let Some(_alone) = self.stepping.try_lock() else {
            host.blocking(&mut || drop(self.stepping.lock()));
            return Step::More;
        };
        step()
    }

    /// Takes concurrent steps on a mutator's thread, with a safepoint after each, for as long as `more` says.
    pub fn step_while(&self, collector: &dyn Collector, host: &dyn Host, more: impl Fn() -> bool) {
        while more() {
            collector.concurrent_step(host);
            host.blocking(&mut || {});
        }
    }

    /// Takes every mutator's buffer away, before eden is emptied.
    pub fn retire_buffers(&self, world: &dyn World) {
        world.for_each_mutator(&mut |mutator| {
            mutator.retire_buffer();
            mutator.decay_refills();
        });
    }

    /// Allocates, collecting for as long as that makes room.
    ///
    /// `collect` runs in a pause. It fails if it cannot make room, and otherwise says whether the next call of
    /// `allocate` must go beyond the usual limits to find it.
    #[inline]
    pub fn allocate_or_collect(
        &self,
        host: &dyn Host,
        allocate: impl Fn(bool) -> Option<Address>,
        collect: impl Fn(&dyn World) -> Result<bool, AllocationError>,
    ) -> Result<Address, AllocationError> {
        let mut beyond_limits = false;
        loop {
            let pauses = self.pauses.load(Ordering::Acquire);
            if let Some(address) = allocate(beyond_limits) {
                return Ok(address);
            }
            let mut outcome = Ok(false);
            match self.collecting.try_lock() {
                Some(_alone) => self.pause(host, "CollectForAllocation", |world| {
                    if self.pauses.load(Ordering::Acquire) == pauses {
                        outcome = collect(world);
                    }
                }),
                None => host.blocking(&mut || drop(self.collecting.lock())),
            }
            beyond_limits = outcome?;
        }
    }

    /// In a pause: does `work`, verifies the heap around it if flags ask, and reports it.
    pub fn record<R>(
        &self,
        collector: &dyn Collector,
        world: &dyn World,
        mut report: Report,
        work: impl FnOnce(&mut Report) -> R,
    ) -> R {
        if self.config.verify_before {
            self.verify(collector, world, "before", &report);
            (report.start, report.phase_start) = (Instant::now(), Instant::now());
        }
        let before = collector.pools();
        let result = work(&mut report);
        self.arena.review_huge_pages();
        let after = collector.pools();
        let duration = report.elapsed();
        let used: usize = after.iter().map(|pool| pool.usage.used).sum();
        self.free_after_pause.store(self.config.max_bytes.saturating_sub(used), Ordering::Relaxed);
        self.pauses.fetch_add(1, Ordering::Release);
        if self.config.verify_after {
            self.verify(collector, world, "after", &report);
        }
        let Report { id, title, cause, manager, start, phases, tenuring, .. } = report;
        let collection = Collection { id, title, cause, manager, start, duration, phases, before, after, tenuring };
        self.events.publish(Event::Collection(&collection));
        result
    }

    fn verify(&self, collector: &dyn Collector, world: &dyn World, when: &str, report: &Report) {
        if let Err(fault) = verify_heap(collector, self.arena.shapes(), world) {
            panic!("the heap is corrupt {when} GC({}) Pause {}: {fault}", report.id, report.title);
        }
    }
}
