//! The generational frame: any young collector over any old one.
//!
//! The heap is laid out as old generation, survivor space 0, eden, survivor space 1. Whichever survivor space is in
//! use, it and eden are one range of addresses, so one comparison tells whether an object must move.
#![allow(unsafe_code)]

mod collect;
mod eden;
mod layout;
mod old;
mod young;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use merapi_memory::layout::FRESH_OBJECT_MAX_BYTES;
use merapi_memory::{
    Address, AllocationError, Barrier, Cause, Collector, ConfigError, Description, HeapConfig, HeapContext, Host,
    Mutator, Object, Pool, Span, Step, Usage, World,
};
use parking_lot::Mutex;

use self::collect::History;
use self::eden::Eden;
pub use self::layout::{Layout, YoungSizes};
pub use self::old::{OldCollector, OldProfile, SlidingOld};
pub use self::young::{AgeDrivenYoung, YoungCollector, YoungProfile, YoungSample};
use crate::{BumpSpace, HeapCore};

/// At least this many allocation buffers fit in eden.
const BUFFERS_PER_EDEN: usize = 32;

/// Builds a young collector, given the greatest tenuring threshold.
pub type YoungConstructor = fn(&HeapConfig, u32) -> Box<dyn YoungCollector>;

/// Builds an old collector over its part of the heap, with an initial capacity.
pub type OldBuilder = fn(Arc<HeapCore>, Span, usize) -> Result<Box<dyn OldCollector>, ConfigError>;

/// How to build an old collector.
#[derive(Clone, Copy)]
pub struct OldConstructor {
    /// Its names and properties.
    pub profile: OldProfile,
    /// What builds it.
    pub build: OldBuilder,
}

/// A heap of two generations.
pub struct Generations {
    core: Arc<HeapCore>,
    layout: Layout,
    young: Box<dyn YoungCollector>,
    young_profile: YoungProfile,
    pretenure_bytes: usize,
    old: Box<dyn OldCollector>,
    old_profile: OldProfile,
    old_span: Span,
    eden: Eden,
    survivors: [BumpSpace; 2],
    /// Which survivor space holds objects.
    from: AtomicUsize,
    /// Objects that were allocated in the old generation since the last pause, as far as they may have skipped barriers.
    fresh_old: Mutex<Vec<Span>>,
    /// Whether the memory that the next young collection will copy into has been paged in.
    prepared: AtomicBool,
    history: Mutex<History>,
}

/// Composes a young and an old collector into one.
pub fn compose(
    context: HeapContext,
    young: YoungConstructor,
    old: OldConstructor,
) -> Result<Arc<dyn Collector>, ConfigError> {
    let (config, allocator) = (&context.config, context.allocator.clone());
    let young = young(config, config.max_tenuring_threshold.unwrap_or(old.profile.max_tenuring_threshold));
    let young_profile = young.profile();
    let layout = Layout::new(config, young_profile.resizes_survivors, old.profile.young_bytes_per_worker);
    let workers = if young_profile.parallel || old.profile.parallel { config.parallel_threads } else { 1 };
    // SAFETY: the core is used only by this collector.
    let core = Arc::new(unsafe { HeapCore::new(context, layout.reserved_bytes(), 1, workers) }?);

    let [old_span, first_survivor, eden, second_survivor] = layout.spans(core.arena.span().start);
    let initial = layout.initial_young;
    let open = |span: Span, capacity: usize| {
        core.arena.open_space(span, capacity);
        BumpSpace::new(span, capacity)
    };
    core.arena.open_space(old_span, layout.initial_old);
    Ok(Arc::new(Generations {
        eden: Eden::new(open(eden, initial.eden), allocator),
        survivors: [first_survivor, second_survivor].map(|span| open(span, initial.survivor)),
        old: (old.build)(Arc::clone(&core), old_span, layout.initial_old)?,
        old_profile: old.profile,
        old_span,
        history: Mutex::new(History::new(young_profile.first_threshold)),
        core,
        layout,
        pretenure_bytes: young.pretenure_bytes(),
        young,
        young_profile,
        from: AtomicUsize::new(0),
        fresh_old: Mutex::default(),
        prepared: AtomicBool::new(false),
    }))
}

impl Generations {
    /// The survivor space that holds objects, and the one that they go to next.
    fn survivor_spaces(&self) -> (&BumpSpace, &BumpSpace) {
        let from = self.from.load(Ordering::Relaxed);
        (&self.survivors[from], &self.survivors[1 - from])
    }

    /// The walkable spans that hold the young generation's objects, in order of address.
    fn young_spans(&self) -> [Span; 3] {
        [self.survivors[0].used(), self.eden.used(), self.survivors[1].used()]
    }

    /// How many workers a pause of the young collector's has.
    pub fn young_workers(&self) -> usize {
        if self.young_profile.parallel { self.core.workers.count() } else { 1 }
    }

    /// How much more the old generation could hold, grown to its largest.
    fn old_room(&self) -> usize {
        self.layout.max_old.saturating_sub(self.old.used() + self.old.wasted())
    }

    fn starts_old(&self, bytes: usize) -> bool {
        !self.eden.fits(bytes, self.eden.capacity()) || (bytes > self.pretenure_bytes && self.old_room() >= bytes)
    }

    fn try_allocate(&self, mutator: &Mutator, bytes: usize, beyond_limits: bool) -> Option<Address> {
        let starts_old = self.starts_old(bytes);
        if starts_old && let Some(address) = self.allocate_old(mutator, bytes, beyond_limits) {
            return Some(address);
        }
        if (!starts_old || beyond_limits)
            && let Some(address) = self.allocate_young(mutator, bytes)
        {
            return Some(address);
        }
        let overflows = beyond_limits || self.young.overflows_to_old(bytes, self.eden.capacity());
        overflows.then(|| self.allocate_old(mutator, bytes, beyond_limits)).flatten()
    }

    fn allocate_young(&self, mutator: &Mutator, bytes: usize) -> Option<Address> {
        let eden_bytes = self.eden.capacity();
        if self.eden.room() < eden_bytes / 4 && !self.prepared.load(Ordering::Relaxed) {
            self.prepare_for_young_collection();
        }
        // Nobody checks the size of an object that fits in a buffer, so none may have room for one that starts old.
        let largest_buffer = (eden_bytes / BUFFERS_PER_EDEN).min(self.pretenure_bytes);
        self.eden.allocate(&self.core, mutator, bytes, largest_buffer)
    }

    fn allocate_old(&self, mutator: &Mutator, bytes: usize, may_grow: bool) -> Option<Address> {
        let object = Span::at(self.old.allocate_zeroed(bytes, may_grow)?, bytes);
        self.core.starts.record(object, Span::default());
        self.fresh_old.lock().push(Span::at(object.start, bytes.min(FRESH_OBJECT_MAX_BYTES)));
        mutator.count_direct_allocation(bytes);
        Some(object.start)
    }

    /// Dirties the cards that stores to fresh objects were allowed to leave clean.
    fn dirty_fresh_objects(&self) {
        self.fresh_old.lock().drain(..).for_each(|span| self.core.cards.dirty(span));
    }

    fn check_cards(&self) -> Result<(), String> {
        let (core, mut fault) = (&self.core, Ok(()));
        let fresh = self.fresh_old.lock();
        core.for_each_old_slot(self.old.extent(), |slot| {
            let is_young = slot.get().is_some_and(|object| core.arena.base().decode(object) >= self.old_span.end);
            if is_young
                && core.cards.is_clean(slot.address())
                && !fresh.iter().any(|span| span.contains(slot.address()))
            {
                fault =
                    Err(format!("the old slot at {:?} holds a young object, but its card is clean", slot.address()));
            }
        });
        fault
    }
}

// SAFETY: the frame keeps the contract, given an old collector that keeps its own. `gc-check` tests each pair.
unsafe impl Collector for Generations {
    fn describe(&self) -> Description {
        Description {
            barrier: Barrier::Card,
            managers: vec![self.young_profile.manager, self.old_profile.manager],
            max_bytes: self.layout.max_old + self.layout.max_young.eden + self.layout.max_young.survivor,
            cycles_to_reclaim: self.old_profile.cycles_to_reclaim,
            ..self.core.description(self.old_profile.family.unwrap_or(self.young_profile.family))
        }
    }

    fn detach(&self, mutator: &Mutator) {
        mutator.retire_buffer();
    }

    fn allocate(&self, host: &dyn Host, mutator: &Mutator, bytes: usize) -> Result<Address, AllocationError> {
        self.core.allocate_or_collect(
            host,
            |beyond_limits| self.try_allocate(mutator, bytes, beyond_limits),
            |world| self.collect_for_allocation(world, bytes),
        )
    }

    fn collect(&self, host: &dyn Host, cause: Cause) {
        let concurrent = self.old_profile.cycles_to_reclaim.is_some();
        match cause {
            _ if concurrent && self.core.config.wants_cycle_for(cause) => self.old.run_cycle(self, host),
            Cause::ForcedYoung | Cause::ForcedConcurrent => self.core.pause(host, "CollectYoung", |world| {
                if cause == Cause::ForcedConcurrent {
                    self.old.request_cycle();
                }
                self.collect_young_or_full(world, cause);
            }),
            _ => self.core.pause(host, "CollectFull", |world| self.collect_full(world, cause)),
        }
    }

    fn has_concurrent_work(&self) -> bool {
        self.old.has_concurrent_work()
    }

    fn concurrent_step(&self, host: &dyn Host) -> Step {
        self.old.concurrent_step(self, host)
    }

    fn pools(&self) -> Vec<Pool> {
        let Layout { initial_young, max_young, .. } = self.layout;
        let (from, to) = self.survivor_spaces();
        let pool = |name, young, initial, used: usize, committed: usize, max: usize| {
            let committed = committed.max(used);
            Pool { name, young, usage: Usage { initial, used, committed, max: Some(max.max(committed)) } }
        };
        let [eden, survivor] = self.young_profile.pools;
        let survivor_used = from.used().bytes() + to.used().bytes();
        vec![
            pool(eden, true, initial_young.eden, self.eden.taken_bytes(), self.eden.capacity(), max_young.eden),
            pool(survivor, true, initial_young.survivor, survivor_used, from.capacity(), max_young.survivor),
            pool(
                self.old_profile.pool,
                false,
                self.layout.initial_old,
                self.old.used(),
                self.old.capacity(),
                self.layout.max_old,
            ),
        ]
    }

    fn pool_of(&self, address: Address) -> usize {
        match address {
            _ if self.old_span.contains(address) => 2,
            _ if self.eden.reserved().contains(address) => 0,
            _ => 1,
        }
    }

    fn for_each_object(&self, _world: &dyn World, visit: &mut dyn FnMut(Object)) {
        self.core.exclusively(|| {
            self.core.starts.for_each_in(&self.core.arena, self.old.extent(), &mut *visit);
            self.young_spans().into_iter().for_each(|span| self.core.arena.walk(span, &mut *visit));
        });
    }

    fn verify(&self, _world: &dyn World) -> Result<(), String> {
        self.core.exclusively(|| self.check_cards().and_then(|()| self.old.verify()))
    }
}
