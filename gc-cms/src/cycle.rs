//! A cycle: initial mark, concurrent mark, preclean, remark, concurrent sweep and reset.
//!
//! Both pauses follow a young collection directly, so eden is empty and only the survivors need scanning as roots.
//! The cycle waits a while for the program to cause one, and then causes one itself.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use merapi_gc_shared::generational::{Generations, OldCollector};
use merapi_gc_shared::{Average, Evacuated, MarkState, Marking, Phase, Report, SoftPolicy};
use merapi_memory::layout::CARD_BYTES;
use merapi_memory::{Cause, Host, RarePath, Ref, Span, Step, World};

use crate::collector::Cms;

/// The bean that counts a cycle, at its remark.
const MANAGER: usize = 1;
const WAIT: Duration = Duration::from_millis(2);
/// How many times the initial mark, and the remark, wait for a young collection.
const WAITS_BEFORE_INITIAL_MARK: u32 = 5;
const WAITS_BEFORE_REMARK: u32 = 100;
/// Incremental mode rests once it has worked for this long.
const INCREMENT: Duration = Duration::from_millis(1);
/// Without `CMSInitiatingOccupancyFraction`, the first cycle starts at this occupancy, and none later than the second.
const FIRST_CYCLE_PERCENT: usize = 45;
const LATEST_CYCLE_PERCENT: usize = 92;
const RUNS_PER_TASK: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Idle,
    /// The next young collection is followed by the initial mark.
    Requested,
    Marking,
    Precleaning,
    /// The next young collection is followed by the remark. Precleaning goes on until then.
    AwaitingRemark,
    Sweeping,
    Resetting,
}

impl Stage {
    pub(crate) const ALL: [Self; 7] = [
        Self::Idle,
        Self::Requested,
        Self::Marking,
        Self::Precleaning,
        Self::AwaitingRemark,
        Self::Sweeping,
        Self::Resetting,
    ];

    pub(crate) fn is_marking(self) -> bool {
        matches!(self, Self::Marking | Self::Precleaning | Self::AwaitingRemark)
    }

    pub(crate) fn allocates_marked(self) -> bool {
        self.is_marking() || self == Self::Sweeping
    }
}

#[derive(Default)]
pub(crate) struct Cycle {
    id: u64,
    phase: Option<Phase>,
    whole_cycle: Option<Phase>,
    state: MarkState,
    soft: Option<SoftPolicy>,
    /// The survivors and the cards that this round has yet to scan.
    survivors: Vec<Span>,
    card_runs: Vec<Span>,
    waits: u32,
    /// Whether a mutator is waiting for the cycle to end.
    hurried: bool,
    worked: Duration,
    /// The part of the mark bitmap that is yet to be cleared.
    unreset: Span,
    /// How many cycles and full collections have started, and the number of the last that finished.
    started: u64,
    finished: u64,
    /// What the space had allocated when the cycle began, and how much it allocates during one.
    allocated_at_start: usize,
    allocated_per_cycle: Average,
    promoted: Average,
}

impl Cycle {
    pub(crate) fn next_number(&self) -> u64 {
        self.started + 1
    }

    /// Waits once more, or gives up waiting.
    fn wait(&mut self, limit: u32) -> Option<Step> {
        self.waits += 1;
        (self.waits <= limit && !self.hurried).then_some(Step::Rest(WAIT))
    }
}

impl Cms {
    fn scope(&self) -> impl Fn(Ref) -> bool + Sync + use<> {
        let first_young = self.core.arena.base().encode(self.reserved.end);
        move |object| object < first_young
    }

    fn enter(&self, cycle: &mut Cycle, stage: Stage, phase: Option<&'static str>) {
        cycle.phase = None;
        cycle.phase = phase.map(|name| self.core.begin_phase(cycle.id, name));
        cycle.whole_cycle.take_if(|_| stage == Stage::Idle);
        cycle.waits = 0;
        self.set_stage(stage);
    }

    pub(crate) fn request_if_due(&self) {
        if self.stage() == Stage::Idle && self.used() >= self.initiating_bytes() {
            self.request_cycle();
        }
    }

    fn initiating_bytes(&self) -> usize {
        let capacity = self.capacity();
        match (self.core.config.cms_initiating_percent, self.headroom.load(Ordering::Relaxed)) {
            (Some(percent), _) => capacity * percent as usize / 100,
            (None, 0) => capacity * FIRST_CYCLE_PERCENT / 100,
            (None, headroom) => {
                let latest = capacity.saturating_sub(headroom).min(capacity * LATEST_CYCLE_PERCENT / 100);
                // Waiting for more garbage than there is live data would touch memory for little gain.
                latest.min((2 * self.left_by_cycle.load(Ordering::Relaxed)).max(capacity * FIRST_CYCLE_PERCENT / 100))
            }
        }
    }

    /// Learns how much room a cycle needs: for what is allocated while it runs, and before it gets to start.
    fn note_allocation_during_cycle(&self, cycle: &mut Cycle, allocated: usize) {
        cycle.allocated_per_cycle.add(allocated as f64);
        let headroom = 1.5 * cycle.allocated_per_cycle.padded(2.0) + 3.0 * cycle.promoted.padded(1.0);
        self.headroom.store(headroom as usize + 1, Ordering::Relaxed);
    }

    /// Says whether cycle number `awaited` has yet to finish, and if so keeps it from waiting for anything.
    pub(crate) fn hurry_until(&self, awaited: u64) -> bool {
        let mut cycle = self.cycle.lock();
        cycle.hurried = cycle.finished < awaited;
        if cycle.hurried {
            self.request_cycle();
        }
        cycle.hurried
    }

    pub(crate) fn pause_if_due(&self, frame: &Generations, world: &dyn World, evacuated: &Evacuated) {
        let cycle = &mut *self.cycle.lock();
        cycle.promoted.add(evacuated.promoted_bytes as f64);
        cycle.survivors.clone_from(&evacuated.survivor_spans);
        self.request_if_due();
        match self.stage() {
            Stage::Requested => self.initial_mark(frame, world, cycle),
            Stage::AwaitingRemark => self.remark(frame, world, cycle),
            _ => {}
        }
    }

    fn initial_mark(&self, frame: &Generations, world: &dyn World, cycle: &mut Cycle) {
        let soft = self.core.soft_policy(world);
        (cycle.id, cycle.soft, cycle.started) = (self.core.next_id(), Some(soft), cycle.started + 1);
        cycle.allocated_at_start = self.space.lock().allocated();
        self.core.record(frame, world, Report::of_cycle(cycle.id, "Initial Mark", None), |_| {
            let marking = Marking::in_pause(&self.core, self.scope(), soft, 1);
            marking.run(&mut cycle.state, 0, world.root_tasks(), &|worker, task| worker.visit_roots(world, task));
        });
        cycle.whole_cycle = Some(self.core.begin_phase(cycle.id, "Concurrent Cycle"));
        self.enter(cycle, Stage::Marking, Some("Concurrent Mark"));
    }

    /// Adds to this round what has been stored to, or promoted, since it was last scanned.
    fn gather_cards(&self, cycle: &mut Cycle) {
        let extent = self.extent();
        self.modified.take(extent, &mut cycle.card_runs);
        self.core.cards.take_dirty(extent, &mut cycle.card_runs);
    }

    fn remark(&self, frame: &Generations, world: &dyn World, cycle: &mut Cycle) {
        cycle.phase = None;
        self.core.record(frame, world, Report::of_cycle(cycle.id, "Remark", Some(MANAGER)), |report| {
            self.gather_cards(cycle);
            let (survivors, runs) = (std::mem::take(&mut cycle.survivors), std::mem::take(&mut cycle.card_runs));
            let bytes = survivors.iter().chain(&runs).map(|span| span.bytes()).sum();
            let workers = self.core.workers_for(bytes, self.core.workers.count());
            let marking = Marking::in_pause(&self.core, self.scope(), self.core.soft_policy(world), workers);
            let card_tasks: Vec<_> = runs.chunks(RUNS_PER_TASK).collect();
            let (first_survivors, first_cards) = (world.root_tasks(), world.root_tasks() + survivors.len());
            marking.run(&mut cycle.state, usize::MAX, first_cards + card_tasks.len(), &|worker, task| match task {
                _ if task < first_survivors => worker.visit_roots(world, task),
                _ if task < first_cards => worker.scan_young(survivors[task - first_survivors], true),
                _ => worker.rescan_old(card_tasks[task - first_cards]),
            });
            report.phase("Rescan");
            marking.finish(world, std::mem::take(&mut cycle.state));
            report.phase("Process references");
            self.space.lock().begin_sweep();
        });
        self.enter(cycle, Stage::Sweeping, Some("Concurrent Sweep"));
    }

    pub(crate) fn abandon_cycle(&self, id: u64, forced: bool) {
        let (cycle, stage) = (&mut *self.cycle.lock(), self.stage());
        if forced && stage.allocates_marked() {
            self.core.rare(id, RarePath::ConcurrentModeFailure);
            let allocated = self.space.lock().allocated() - cycle.allocated_at_start;
            self.note_allocation_during_cycle(cycle, 2 * allocated);
        }
        if !matches!(stage, Stage::Idle | Stage::Requested) {
            self.core.marks.clear(self.extent());
            self.modified.clear(self.extent());
        }
        (cycle.state, cycle.card_runs) = Default::default();
        cycle.started += 1;
        cycle.finished = cycle.started;
        self.enter(cycle, Stage::Idle, None);
    }

    pub(crate) fn step(&self, frame: &Generations, host: &dyn Host) -> Step {
        let Some(step) = self.core.exclusively(|| self.work_in_increments(&mut self.cycle.lock())) else {
            self.core.pause(host, "CMSPause", |world| match self.stage() {
                Stage::Requested => _ = frame.collect_young_or_full(world, Cause::Internal("CMS Initial Mark")),
                Stage::AwaitingRemark => _ = frame.collect_young_or_full(world, Cause::Internal("CMS Final Remark")),
                _ => {}
            });
            return Step::More;
        };
        step
    }

    /// Works, and in incremental mode rests as the duty cycle says.
    fn work_in_increments(&self, cycle: &mut Cycle) -> Option<Step> {
        let (config, start) = (&self.core.config, Instant::now());
        let step = self.work(cycle)?;
        cycle.worked += start.elapsed();
        if step != Step::More || !config.cms_incremental || cycle.hurried || cycle.worked < INCREMENT {
            return Some(step);
        }
        let worked = std::mem::take(&mut cycle.worked).min(4 * INCREMENT);
        Some(Step::Rest(worked * (100 - config.cms_duty_cycle_percent) / config.cms_duty_cycle_percent))
    }

    /// Takes one step, unless the next is a pause.
    fn work(&self, cycle: &mut Cycle) -> Option<Step> {
        let budget = self.core.step_budget();
        match self.stage() {
            Stage::Idle => return Some(Step::Idle),
            Stage::Requested => return cycle.wait(WAITS_BEFORE_INITIAL_MARK),
            stage if stage.is_marking() && self.mark_some(cycle, budget) => {}
            Stage::Marking => {
                self.gather_cards(cycle);
                self.enter(cycle, Stage::Precleaning, Some("Concurrent Preclean"));
            }
            Stage::Precleaning => self.enter(cycle, Stage::AwaitingRemark, Some("Concurrent Abortable Preclean")),
            Stage::AwaitingRemark => {
                // Every round rescans the cards that are stored to all the time, so rounds are spaced out.
                if cycle.waits.is_multiple_of(4) {
                    self.gather_cards(cycle);
                }
                return cycle.wait(WAITS_BEFORE_REMARK);
            }
            Stage::Sweeping => self.sweep_some(cycle, budget),
            Stage::Resetting => self.reset_some(cycle, budget),
        }
        Some(Step::More)
    }

    /// Does some of this round's marking, and says whether there was any.
    fn mark_some(&self, cycle: &mut Cycle, budget: usize) -> bool {
        let soft = cycle.soft.expect("the initial mark chose a policy");
        let marking = Marking::concurrent(&self.core, self.scope(), soft, &self.team);
        if !cycle.state.is_drained() {
            marking.step(&mut cycle.state, budget);
        } else if let Some(span) = cycle.survivors.pop() {
            marking.run(&mut cycle.state, budget, 1, &|worker, _| worker.scan_young(span, false));
        } else if !cycle.card_runs.is_empty() {
            let runs = cycle.card_runs.split_off(cycle.card_runs.len().saturating_sub(budget.div_ceil(RUNS_PER_TASK)));
            marking.run(&mut cycle.state, budget, 1, &|worker, _| worker.rescan_old(&runs));
        } else {
            return !marking.preclean_references(&mut cycle.state, budget);
        }
        true
    }

    fn sweep_some(&self, cycle: &mut Cycle, budget: usize) {
        let mut space = self.space.lock();
        if space.sweep(&self.core, budget.div_ceil(4)) {
            let capacity = self.core.config.capacity_for(space.used(), space.capacity());
            space.resize(&self.core, capacity.max(self.initial_capacity));
            let allocated = space.allocated() - cycle.allocated_at_start;
            self.note_allocation_during_cycle(cycle, allocated);
            self.left_by_cycle.store(space.used().saturating_sub(allocated), Ordering::Relaxed);
            cycle.unreset = space.extent();
            // The space is still locked, so no allocation is marked after this.
            self.enter(cycle, Stage::Resetting, Some("Concurrent Reset"));
        }
    }

    fn reset_some(&self, cycle: &mut Cycle, budget: usize) {
        let window = cycle.unreset.intersect(Span::at(cycle.unreset.start, 16 * budget * CARD_BYTES));
        self.core.marks.clear(window);
        cycle.unreset.start = window.end;
        if cycle.unreset.is_empty() {
            cycle.finished = cycle.started;
            self.enter(cycle, Stage::Idle, None);
        }
    }
}
