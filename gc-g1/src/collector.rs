//! G1 as a [`Collector`]: allocation, the choice of pause, and its pools.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};

use merapi_gc_shared::{HeapCore, SoftPolicy, Workers, allocate_buffered};
use merapi_memory::{
    Address, AllocationError, Barrier, BarrierHooks, Cause, Collector, ConfigError, Description, HeapContext, Host,
    Mutator, Object, Pool, Span, Step, Usage, World,
};
use parking_lot::Mutex;

use crate::allocator::RegionAllocator;
use crate::cycle::{Cycle, Stage};
use crate::policy::Policy;
use crate::regions::{Regions, Role};
use crate::snapshot::SnapshotLog;

const FEWEST_REGIONS: usize = 4;
/// After a failed evacuation, a full collection follows unless more than this fraction of the regions is free.
const RECOVERY_DIVISOR: usize = 10;

/// What only pauses and concurrent steps change.
pub(crate) struct State {
    pub(crate) policy: Policy,
    pub(crate) cycle: Cycle,
}

pub(crate) struct G1 {
    pub(crate) core: Arc<HeapCore>,
    pub(crate) regions: Arc<Regions>,
    pub(crate) initial_regions: usize,
    eden: RegionAllocator,
    pub(crate) survivors: RegionAllocator,
    pub(crate) old: RegionAllocator,
    pub(crate) snapshot: Arc<SnapshotLog>,
    pub(crate) state: Mutex<State>,
    stage: AtomicU8,
    /// Where refinement goes on from, or zero.
    pub(crate) refinement_cursor: AtomicUsize,
    /// Once eden's allowance is below this, it is time to prepare for the next pause. Then it is zero.
    prepare_below: AtomicUsize,
    forecast: Mutex<Forecast>,
    pub(crate) team: Workers,
}

/// What the next pause is expected to need.
#[derive(Clone, Copy, Default)]
struct Forecast {
    survivor_regions: usize,
    old_regions: usize,
    worth_refining: bool,
}

impl G1 {
    pub(crate) fn new(context: HeapContext) -> Result<Self, ConfigError> {
        let config = &context.config;
        let region_bytes = crate::region_bytes(config);
        let count = config.max_bytes / region_bytes;
        if count < FEWEST_REGIONS {
            return Err(ConfigError(format!(
                "G1HeapRegionSize is too large: the heap must have at least {FEWEST_REGIONS} regions"
            )));
        }
        let initial_regions = (config.starting_bytes() / region_bytes).clamp(FEWEST_REGIONS, count);
        let (workers, team) = (config.parallel_threads, Workers::new("G1 Conc", crate::concurrent_threads(config)));
        // SAFETY: the core is used only by this collector.
        let core = Arc::new(unsafe { HeapCore::new(context, count * region_bytes, region_bytes, workers) }?);
        core.arena.open_space(core.arena.span(), initial_regions * region_bytes);
        let regions = Arc::new(Regions::new(Arc::clone(&core), region_bytes, initial_regions));
        let g1 = Self {
            eden: RegionAllocator::new(&regions, Role::Eden, 0),
            survivors: RegionAllocator::new(&regions, Role::Survivor, 0),
            old: RegionAllocator::new(&regions, Role::Old, usize::MAX),
            snapshot: Arc::new(SnapshotLog::new(&regions)),
            state: Mutex::new(State { policy: Policy::new(&core.config), cycle: Cycle::default() }),
            core,
            regions,
            initial_regions,
            stage: AtomicU8::new(Stage::Idle as u8),
            refinement_cursor: AtomicUsize::new(0),
            prepare_below: AtomicUsize::new(0),
            forecast: Mutex::default(),
            team,
        };
        g1.restart_eden(&mut g1.state.lock());
        Ok(g1)
    }

    pub(crate) fn stage(&self) -> Stage {
        Stage::ALL[usize::from(self.stage.load(Ordering::SeqCst))]
    }

    pub(crate) fn set_stage(&self, stage: Stage) {
        self.stage.store(stage as u8, Ordering::SeqCst);
    }

    /// At the end of a pause that emptied eden.
    pub(crate) fn restart_eden(&self, state: &mut State) {
        let (policy, region_bytes) = (&mut state.policy, self.regions.region_bytes());
        let allowance = policy.size_eden(&self.regions);
        self.eden.restart(allowance);
        self.cancel_refinement();
        self.prepare_below.store(allowance / 4 + 1, Ordering::Relaxed);
        *self.forecast.lock() = Forecast {
            survivor_regions: (policy.survived_bytes.padded(1.0) as usize).div_ceil(region_bytes),
            old_regions: policy.predicted_promotion(&self.regions).div_ceil(region_bytes),
            worth_refining: policy.dirty_cards.mean() as usize > self.core.step_budget(),
        };
    }

    /// Takes work out of the next pause once it is near: page faults, and the scanning of cards.
    fn prepare_if_due(&self) {
        let allowance = self.eden.allowance();
        if allowance < self.prepare_below.load(Ordering::Relaxed) {
            let Forecast { survivor_regions, old_regions, worth_refining } = *self.forecast.lock();
            if !(self.regions.prepare(Role::Survivor, allowance, survivor_regions)
                || self.regions.prepare(Role::Old, 0, old_regions))
                && self.prepare_below.swap(0, Ordering::Relaxed) != 0
                && worth_refining
            {
                self.request_refinement();
            }
        }
    }

    fn try_allocate(&self, mutator: &Mutator, bytes: usize, beyond_limits: bool) -> Option<Address> {
        self.prepare_if_due();
        if self.regions.is_humongous(bytes) {
            return self.allocate_humongous(bytes, beyond_limits).inspect(|_| mutator.count_direct_allocation(bytes));
        }
        // A buffer is too small for a humongous object.
        let take = |least, desired| {
            let (span, zeroed) = self.eden.take(least, desired, beyond_limits)?;
            self.core.arena.zero(span, if zeroed { span.start } else { span.end });
            Some(span)
        };
        allocate_buffered(&self.core, mutator, bytes, self.regions.region_bytes() / 8, take)
    }

    /// Humongous objects use up eden's allowance too, so that pauses come often enough to free the dead ones.
    fn allocate_humongous(&self, bytes: usize, beyond_limits: bool) -> Option<Address> {
        let (core, regions) = (&*self.core, &*self.regions);
        let count = bytes.div_ceil(regions.region_bytes());
        if !self.eden.charge(count, beyond_limits) {
            return None;
        }
        let taking = regions.taking.lock();
        let object = Span::at(regions.span(regions.find_run(count)?.start).start, bytes);
        if self.stage().allocates_marked() {
            core.marks.set_span(object);
        }
        let written = regions.occupy_humongous(object);
        drop(taking);
        written.into_iter().for_each(|part| core.arena.zero(part, part.end));
        core.starts.record(object, object);
        Some(object.start)
    }

    /// In a pause: evacuates, and compacts if that failed and left the heap nearly full. It says whether it compacted.
    pub(crate) fn collect_young_or_full(&self, world: &dyn World, cause: Cause) -> bool {
        let is_nearly_full = || self.regions.count_of(Role::Free) <= self.regions.count() / RECOVERY_DIVISOR;
        let compacts = !self.collect_young(world, cause) && is_nearly_full();
        if compacts {
            self.collect_full(world, Cause::Internal("G1 Compaction Pause"), self.core.soft_policy(world));
        }
        compacts
    }

    fn collect_for_allocation(&self, world: &dyn World, bytes: usize) -> Result<bool, AllocationError> {
        let regions = &*self.regions;
        let has_room = || regions.find_run(bytes.div_ceil(regions.region_bytes())).is_some();
        let cause = Cause::Internal(if regions.is_humongous(bytes) {
            "G1 Humongous Allocation"
        } else {
            "G1 Evacuation Pause"
        });
        let compacted = self.collect_young_or_full(world, cause);
        for soft in [self.core.soft_policy(world), SoftPolicy::CLEAR_ALL].into_iter().skip(usize::from(compacted)) {
            if !has_room() {
                self.collect_full(world, Cause::Internal("G1 Compaction Pause"), soft);
            }
        }
        if has_room() { Ok(true) } else { Err(AllocationError::HeapSpace) }
    }
}

// SAFETY: G1 keeps the contract, which `gc-check` tests.
unsafe impl Collector for G1 {
    fn describe(&self) -> Description {
        Description {
            name: "G1",
            base: self.core.arena.base(),
            reserved: self.core.arena.span(),
            barrier: Barrier::SnapshotAndCard,
            card_table: self.core.cards.biased_address(),
            hooks: Some(self.snapshot.clone()),
            managers: vec!["G1 Young Generation", "G1 Old Generation"],
            max_bytes: self.core.arena.span().bytes(),
            collections_to_reclaim: 1,
            cycles_to_reclaim: Some(1),
        }
    }

    fn attach(&self, mutator: &Mutator) {
        mutator.set_logging(self.snapshot.is_active());
    }

    fn detach(&self, mutator: &Mutator) {
        mutator.retire_buffer();
        self.snapshot.logged(mutator.take_log());
    }

    fn allocate(&self, host: &dyn Host, mutator: &Mutator, bytes: usize) -> Result<Address, AllocationError> {
        self.core.allocate_or_collect(
            host,
            |beyond_limits| self.try_allocate(mutator, bytes, beyond_limits),
            |world| self.collect_for_allocation(world, bytes),
        )
    }

    fn collect(&self, host: &dyn Host, cause: Cause) {
        match cause {
            _ if self.core.config.wants_cycle_for(cause) => self.run_cycle(host),
            Cause::ForcedConcurrent => self.start_cycle(host, cause),
            Cause::ForcedYoung => {
                self.core.pause(host, "CollectYoung", |world| _ = self.collect_young_or_full(world, cause))
            }
            _ => self.core.pause(host, "CollectFull", |world| {
                self.collect_full(world, cause, self.core.soft_policy_for(world, cause))
            }),
        }
    }

    fn has_concurrent_work(&self) -> bool {
        self.stage() != Stage::Idle || self.is_refining()
    }

    fn concurrent_step(&self, host: &dyn Host) -> Step {
        self.core.step_alone(host, || {
            if !self.is_refining() {
                return self.step(host);
            }
            self.core.exclusively(|| self.refine_some());
            Step::More
        })
    }

    fn pools(&self) -> Vec<Pool> {
        let regions = &*self.regions;
        let (mut used, mut committed) = ([0; 3], [0; 3]);
        for index in regions.with(|role| role != Role::Free) {
            let pool = self.pool_of(regions.span(index).start);
            used[pool] += regions.used(index).bytes();
            committed[pool] += regions.region_bytes();
        }
        let spare = (regions.capacity() * regions.region_bytes()).saturating_sub(committed.iter().sum());
        let for_eden = spare.min(self.eden.allowance() * regions.region_bytes());
        (committed[0], committed[2]) = (committed[0] + for_eden, committed[2] + spare - for_eden);
        let initial = [0, 0, self.initial_regions * regions.region_bytes()];
        let pool = |(index, name)| {
            let (young, max) = (index < 2, self.core.arena.span().bytes());
            Pool {
                name,
                young,
                usage: Usage {
                    initial: initial[index],
                    used: used[index],
                    committed: committed[index],
                    max: (!young).then_some(max),
                },
            }
        };
        ["G1 Eden Space", "G1 Survivor Space", "G1 Old Gen"].into_iter().enumerate().map(pool).collect()
    }

    fn pool_of(&self, address: Address) -> usize {
        match self.regions.role(self.regions.index_at(address)) {
            Role::Eden => 0,
            Role::Survivor => 1,
            _ => 2,
        }
    }

    fn for_each_object(&self, _world: &dyn World, visit: &mut dyn FnMut(Object)) {
        let (core, regions) = (&*self.core, &*self.regions);
        core.exclusively(|| {
            regions.with(Role::is_young).for_each(|index| core.arena.walk(regions.used(index), &mut *visit));
            regions
                .with(Role::is_old)
                .for_each(|index| core.starts.for_each_in(&core.arena, regions.used(index), &mut *visit));
        });
    }

    fn verify(&self, _world: &dyn World) -> Result<(), String> {
        self.core.exclusively(|| self.verify_remembered_sets())
    }
}
