//! Copying the live objects out of part of the heap: every young collection, and G1's mixed ones.

mod buffer;
mod task;
mod worker;

use std::sync::atomic::{AtomicIsize, Ordering};

use merapi_memory::{Allocator, Header, HeapConfig, Ref, Slot, Span, Tenuring, World};
use parking_lot::Mutex;

use self::worker::Worker;
use crate::references::{Discovered, ReferenceProcessor, Trace};
use crate::work_pool::WorkPool;
use crate::workers::Claims;
use crate::{HeapCore, RefRange, Report, SoftPolicy};

/// How many runs of cards a worker takes at a time.
const RUNS_PER_TASK: usize = 64;

/// What a collector decides about an evacuation.
pub trait EvacuationPlan: Sync {
    /// A range that holds every reference which is condemned or worth remembering. The others may be skipped.
    fn relevant(&self) -> RefRange;

    /// Whether an object must move or die. It is asked about every relevant reference that the evacuation meets.
    fn is_condemned(&self, object: Ref) -> bool;

    /// Whether a condemned object is old already, whatever its age.
    fn is_old(&self, _object: Ref) -> bool {
        false
    }

    /// Notes, for later collections, that a slot in the heap ends up holding `value`.
    fn remember(&self, slot: &Slot, value: Ref);

    /// Where objects go that stay young.
    fn survivor_space(&self) -> &dyn Allocator;

    /// Where the others go.
    fn old_space(&self) -> &dyn Allocator;

    /// Notes that `span` has been filled with promoted objects.
    fn promoted(&self, span: Span);
}

/// What an evacuation did.
#[derive(Default)]
pub struct Evacuated {
    /// The bytes that stayed young, by their new age.
    pub bytes_by_age: [usize; Header::MAX_AGE as usize + 1],
    /// The walkable pieces of the survivor space that they fill, each small enough to be one task.
    pub survivor_spans: Vec<Span>,
    /// The bytes that went to the old generation.
    pub promoted_bytes: usize,
    /// Whether objects were promoted because the survivor space was full.
    pub survivors_overflowed: bool,
    /// The live objects for which there was no room. They stay where they are, among dead ones that are not walkable.
    pub stranded: Vec<Ref>,
}

impl Evacuated {
    /// The bytes that stayed young.
    pub fn survived_bytes(&self) -> usize {
        self.bytes_by_age.iter().sum()
    }

    fn absorb(&mut self, mut other: Self) {
        self.bytes_by_age.iter_mut().zip(other.bytes_by_age).for_each(|(total, bytes)| *total += bytes);
        self.promoted_bytes += other.promoted_bytes;
        self.survivors_overflowed |= other.survivors_overflowed;
        self.survivor_spans.append(&mut other.survivor_spans);
        self.stranded.append(&mut other.stranded);
    }
}

/// Chooses the tenuring threshold: the age at which survivors fill `TargetSurvivorRatio` of their space.
pub fn threshold_from_ages(
    config: &HeapConfig,
    evacuated: &Evacuated,
    survivor_bytes: usize,
    max_threshold: u32,
) -> Tenuring {
    let desired_bytes = survivor_bytes * config.target_survivor_percent as usize / 100;
    let mut total = 0;
    let crowded = evacuated.bytes_by_age.iter().position(|bytes| {
        total += bytes;
        total > desired_bytes
    });
    let threshold = crowded.map_or(max_threshold, |age| max_threshold.min(age as u32));
    Tenuring { bytes_by_age: evacuated.bytes_by_age, desired_bytes, threshold, max_threshold }
}

/// One evacuation, ready to run.
pub struct Evacuation<'a, P> {
    /// The heap.
    pub core: &'a HeapCore,
    /// The stopped program.
    pub world: &'a dyn World,
    /// What moves, and where to.
    pub plan: P,
    /// The parts of the old generation that may refer to condemned objects. Their cards have been cleaned.
    pub card_runs: &'a [Span],
    /// How many workers to use.
    pub workers: usize,
    /// Objects of this age are promoted.
    pub tenuring_threshold: u32,
    /// The size of the survivor space.
    pub survivor_bytes: usize,
    /// How many evacuations there have been, this one included. The forcing flags count them.
    pub number: u64,
}

/// An evacuation under way.
struct Run<'a, P> {
    evacuation: &'a Evacuation<'a, P>,
    soft: SoftPolicy,
    /// Under `PromotionFailureALot`: how many more times a worker gets memory.
    forced_allowance: Option<AtomicIsize>,
    outcome: Mutex<Evacuated>,
}

impl<P: EvacuationPlan> Evacuation<'_, P> {
    /// Moves every live condemned object that there is room for, and updates every reference to one.
    pub fn run(&self, report: &mut Report) -> Evacuated {
        let Self { core, world, workers, number, .. } = *self;
        let forced = number.is_multiple_of(core.config.stress.promotion_failure.into());
        let forced_allowance = forced.then(|| AtomicIsize::new((report.id % 3) as isize));
        let run = Run { evacuation: self, soft: core.soft_policy(world), forced_allowance, outcome: Mutex::default() };

        let root_tasks = world.root_tasks();
        let card_tasks: Vec<_> = self.card_runs.chunks(RUNS_PER_TASK).collect();
        let discovered =
            run.trace(workers, root_tasks + 1 + card_tasks.len(), &|worker, task| match task.checked_sub(root_tasks) {
                None => world.visit_roots(task, &mut |slots| worker.visit_roots(slots)),
                Some(0) => worker.visit_roots(core.arena.shapes().holders()),
                Some(card_task) => worker.scan_cards(card_tasks[card_task - 1]),
            });
        report.phase("Evacuate");
        ReferenceProcessor { core, world, trace: &run, workers }.process(discovered);
        report.phase("Process references");

        let outcome = run.outcome.into_inner();
        for object in outcome.stranded.iter().map(|&object| core.arena.object(object)) {
            object.set_header(object.header().restored());
        }
        outcome
    }
}

impl<P: EvacuationPlan> Run<'_, P> {
    /// Evacuates everything that is reachable from what `seed` visits for each task.
    fn trace(&self, workers: usize, tasks: usize, seed: &(dyn Fn(&mut Worker<'_, P>, usize) + Sync)) -> Discovered {
        let (pool, claims) = (WorkPool::new(Vec::new()), Claims::new(tasks));
        let discovered = Mutex::new(Discovered::default());
        self.evacuation.core.workers.run(workers, &|| {
            let mut worker = Worker::new(self, &pool, workers > 1);
            while let Some(task) = claims.next() {
                seed(&mut worker, task);
                worker.drain();
            }
            let (outcome, references) = worker.finish();
            self.outcome.lock().absorb(outcome);
            discovered.lock().absorb(references);
        });
        discovered.into_inner()
    }

    fn may_take_memory(&self) -> bool {
        self.forced_allowance.as_ref().is_none_or(|allowance| allowance.fetch_sub(1, Ordering::Relaxed) > 0)
    }
}

impl<P: EvacuationPlan> Trace for Run<'_, P> {
    #[inline(always)]
    fn survivor(&self, object: Ref) -> Option<Ref> {
        if !self.evacuation.plan.is_condemned(object) {
            return Some(object);
        }
        self.evacuation.core.arena.forwardee(object)
    }

    #[inline(always)]
    fn remember(&self, slot: &Slot, value: Ref) {
        self.evacuation.plan.remember(slot, value);
    }

    fn resurrect(&self, references: &[Ref]) -> Discovered {
        let arena = &self.evacuation.core.arena;
        self.trace(self.evacuation.workers, 1, &|worker, _| {
            references.iter().for_each(|&reference| worker.visit(arena.shapes().referent(arena.object(reference))));
        })
    }
}
