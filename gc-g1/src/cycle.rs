//! A concurrent cycle: mark, remark, scrub, cleanup, and the rebuilding of remembered sets for mixed collections.
//!
//! The snapshot is taken at the end of a young pause, and covers the old regions. The survivors of that pause are
//! roots, and whatever becomes old later is marked when it does.

use std::sync::atomic::Ordering;

use merapi_gc_shared::{MarkState, Marking, Phase, Report, SoftPolicy};
use merapi_memory::{Address, Cause, Host, Ref, Span, Step, World};

use crate::collector::{G1, State};
use crate::regions::Role;

/// How many bytes of the heap count as one object, against a step's budget: when only bitmaps are read, and when
/// objects are.
const BITMAP_BYTES_PER_OBJECT: usize = 2048;
const SCANNED_BYTES_PER_OBJECT: usize = 64;
/// How many objects a batch of the snapshot log counts as.
const OBJECTS_PER_BATCH: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Idle,
    Marking,
    /// Dead objects are removed from the object starts, and each region's garbage is counted.
    Scrubbing,
    /// The remembered sets of the candidates are built, and the marks are cleared.
    Rebuilding,
}

impl Stage {
    pub(crate) const ALL: [Self; 4] = [Self::Idle, Self::Marking, Self::Scrubbing, Self::Rebuilding];

    pub(crate) fn allocates_marked(self) -> bool {
        matches!(self, Self::Marking | Self::Scrubbing)
    }
}

#[derive(Default)]
pub(crate) struct Cycle {
    /// Whether the next young pause starts a cycle, whatever the occupancy.
    pub(crate) requested: bool,
    /// How many cycles and full collections have started, and the number of the last that finished.
    pub(crate) started: u64,
    pub(crate) finished: u64,
    id: u64,
    /// The present phase, and then the whole cycle, which is the order that they end in.
    phases: [Option<Phase>; 2],
    state: MarkState,
    soft: Option<SoftPolicy>,
    /// The survivors that have yet to be scanned.
    survivors: Vec<Span>,
    /// How far a pass over the heap has got.
    cursor: Address,
    /// Whether any remembered set needs rebuilding.
    rebuilds: bool,
}

impl G1 {
    fn scope(&self) -> impl Fn(Ref) -> bool + Sync {
        |object| self.regions.role_of(object).is_old()
    }

    fn enter(&self, cycle: &mut Cycle, stage: Stage, phase: &'static str) {
        cycle.phases[0] = Some(self.core.begin_phase(cycle.id, phase));
        cycle.cursor = self.core.arena.span().start;
        self.set_stage(stage);
    }

    fn end_cycle(&self, cycle: &mut Cycle) {
        *cycle =
            Cycle { requested: cycle.requested, started: cycle.started, finished: cycle.started, ..Cycle::default() };
        self.set_stage(Stage::Idle);
    }

    pub(crate) fn take_snapshot(&self, world: &dyn World, cycle: &mut Cycle) {
        let soft = self.core.soft_policy(world);
        (cycle.soft, cycle.requested, cycle.started) = (Some(soft), false, cycle.started + 1);
        let marking = Marking::in_pause(&self.core, self.scope(), soft, 1);
        marking.run(&mut cycle.state, 0, world.root_tasks(), &|worker, task| worker.visit_roots(world, task));
        self.snapshot.set_active(world, true);
    }

    pub(crate) fn begin_marking(&self, cycle: &mut Cycle, survivors: Vec<Span>) {
        (cycle.id, cycle.survivors) = (self.core.next_id(), survivors);
        cycle.phases[1] = Some(self.core.begin_phase(cycle.id, "Concurrent Mark Cycle"));
        self.enter(cycle, Stage::Marking, "Concurrent Mark");
    }

    /// In a pause: gets from young objects all that marking needs of them.
    pub(crate) fn before_survivors_move(&self, world: &dyn World, cycle: &mut Cycle) {
        if let (Stage::Marking, Some(soft)) = (self.stage(), cycle.soft) {
            self.snapshot.flush(world);
            let survivors = std::mem::take(&mut cycle.survivors);
            let workers =
                self.core.workers_for(survivors.iter().map(|span| span.bytes()).sum(), self.core.workers.count());
            let marking = Marking::in_pause(&self.core, self.scope(), soft, workers);
            marking
                .run(&mut cycle.state, 0, survivors.len(), &|worker, task| worker.scan_young(survivors[task], false));
        }
    }

    pub(crate) fn forget_freed_objects(&self, cycle: &mut Cycle) {
        let is_freed = |object| self.regions.role_of(object) == Role::Free;
        cycle.state.forget(is_freed);
        self.snapshot.forget(is_freed);
    }

    /// In a pause, before a full collection, which counts as a finished cycle.
    pub(crate) fn abandon_cycle(&self, world: &dyn World, cycle: &mut Cycle) {
        if self.stage() != Stage::Idle {
            self.snapshot.set_active(world, false);
            self.regions.with(Role::is_old).for_each(|index| self.core.marks.clear(self.regions.used(index)));
        }
        (cycle.started, cycle.requested) = (cycle.started + 1, false);
        self.end_cycle(cycle);
    }

    /// Returns once a whole cycle, or a full collection, has run.
    pub(crate) fn run_cycle(&self, host: &dyn Host) {
        let progress = || self.core.exclusively(|| self.state.lock().cycle.progress());
        let awaited = progress().0 + 1;
        self.core.step_while(self, host, || {
            if self.stage() == Stage::Idle && progress().0 < awaited {
                self.start_cycle(host, Cause::Explicit);
            }
            progress().1 < awaited
        });
    }

    pub(crate) fn start_cycle(&self, host: &dyn Host, cause: Cause) {
        self.core.pause(host, "G1TryInitiateConcMark", |world| {
            self.state.lock().cycle.requested = self.stage() == Stage::Idle;
            self.collect_young_or_full(world, cause);
        });
    }

    pub(crate) fn step(&self, host: &dyn Host) -> Step {
        let pause_due = self.core.exclusively(|| {
            let (cycle, stage, budget) = (&mut self.state.lock().cycle, self.stage(), self.core.step_budget());
            let worked = match stage {
                Stage::Idle => true,
                Stage::Marking => self.mark_some(cycle, budget),
                Stage::Scrubbing => self.scrub_some(cycle, budget),
                Stage::Rebuilding => self.rebuild_some(cycle, budget),
            };
            (!worked).then_some((stage, cycle.started))
        });
        if let Some((stage, number)) = pause_due {
            self.core.pause(host, "G1Concurrent", |world| {
                let state = &mut *self.state.lock();
                match stage {
                    _ if state.cycle.started != number => {}
                    Stage::Marking => self.remark(world, &mut state.cycle),
                    _ => self.clean_up(world, state),
                }
            });
        }
        if self.stage() == Stage::Idle { Step::Idle } else { Step::More }
    }

    /// Does some marking, and says whether there was any.
    fn mark_some(&self, cycle: &mut Cycle, budget: usize) -> bool {
        let soft = cycle.soft.expect("the snapshot chose a policy");
        let marking = Marking::concurrent(&self.core, self.scope(), soft, &self.team);
        if let Some(span) = cycle.survivors.pop() {
            // The next pause would have to finish these, so they go first and their tracing waits.
            marking.run(&mut cycle.state, 0, 1, &|worker, _| worker.scan_young(span, false));
        } else if !cycle.state.is_drained() {
            marking.step(&mut cycle.state, budget);
        } else {
            let batches = self.snapshot.take(budget.div_ceil(OBJECTS_PER_BATCH));
            if batches.is_empty() {
                return !marking.preclean_references(&mut cycle.state, budget);
            }
            marking.run(&mut cycle.state, budget, 1, &|worker, _| {
                batches.iter().flatten().for_each(|&object| worker.reach(object))
            });
        }
        true
    }

    fn remark(&self, world: &dyn World, cycle: &mut Cycle) {
        cycle.phases[0] = None;
        self.core.record(self, world, Report::of_cycle(cycle.id, "Remark", None), |report| {
            self.snapshot.flush(world);
            let batches = self.snapshot.take(usize::MAX);
            let objects = batches.len() * OBJECTS_PER_BATCH + cycle.state.references();
            let workers = self.core.workers_for(objects * SCANNED_BYTES_PER_OBJECT, self.core.workers.count());
            let marking = Marking::in_pause(&self.core, self.scope(), self.core.soft_policy(world), workers);
            marking.run(&mut cycle.state, usize::MAX, batches.len(), &|worker, task| {
                batches[task].iter().for_each(|&object| worker.reach(object))
            });
            self.snapshot.set_active(world, false);
            report.phase("Finalize marking");
            marking.finish(world, std::mem::take(&mut cycle.state));
            report.phase("Process references");
        });
        self.enter(cycle, Stage::Scrubbing, "Concurrent Scrub");
    }

    /// The next piece, of at most `bytes`, of the old regions' used memory.
    pub(crate) fn next_old_window(&self, cursor: &mut Address, bytes: usize) -> Option<Span> {
        let regions = &*self.regions;
        let rest = |index| regions.used(index).intersect(Span::new(*cursor, self.core.arena.span().end));
        let is_wanted = |&index: &usize| regions.role(index).is_old() && !rest(index).is_empty();
        let rest = (regions.index_at(*cursor)..regions.count()).find(is_wanted).map(rest)?;
        *cursor = rest.end.min(rest.start + bytes);
        Some(Span::new(rest.start, *cursor))
    }

    fn scrub_some(&self, cycle: &mut Cycle, budget: usize) -> bool {
        let (core, regions) = (&*self.core, &*self.regions);
        let mut left = budget * BITMAP_BYTES_PER_OBJECT;
        while left > 0 {
            // A humongous object is marked, and its regions are taken, under this lock.
            let _taking = regions.taking.lock();
            let Some(window) = self.next_old_window(&mut cycle.cursor, regions.region_bytes()) else { return false };
            let index = regions.index_at(window.start);
            let used = regions.used(index);
            core.starts.retain_marked(used, &core.marks);
            regions.get(index).dead.store(used.bytes() - core.marks.count_bytes(used), Ordering::Relaxed);
            (cycle.cursor, left) = (regions.span(index).end, left.saturating_sub(regions.region_bytes()));
        }
        true
    }

    /// Frees the regions with nothing alive, and chooses the candidates for mixed collections.
    fn clean_up(&self, world: &dyn World, state: &mut State) {
        let regions = &*self.regions;
        state.cycle.phases[0] = None;
        self.core.record(self, world, Report::of_cycle(state.cycle.id, "Cleanup", None), |_| {
            self.old.restart(usize::MAX);
            regions
                .with(Role::is_old)
                .filter(|&index| regions.live_bytes(index) == 0)
                .for_each(|index| regions.forget(index));
            let live_bytes = regions.with(|role| role != Role::Free).map(|index| regions.live_bytes(index)).sum();
            state.policy.resize_for(regions, live_bytes, self.initial_regions);
            state.policy.choose_candidates(regions);
            state.cycle.rebuilds =
                regions.with(Role::has_remembered_set).any(|index| !regions.get(index).remembered.is_complete());
        });
        self.enter(&mut state.cycle, Stage::Rebuilding, "Concurrent Rebuild Remembered Sets");
    }

    fn rebuild_some(&self, cycle: &mut Cycle, budget: usize) -> bool {
        let (core, regions) = (&*self.core, &*self.regions);
        let bytes = budget * if cycle.rebuilds { SCANNED_BYTES_PER_OBJECT } else { BITMAP_BYTES_PER_OBJECT };
        if let Some(window) = self.next_old_window(&mut cycle.cursor, bytes) {
            core.marks.clear(window);
            if cycle.rebuilds {
                core.for_each_old_slot(window, |slot| _ = slot.get().map(|value| regions.remember(slot, value)));
            }
        } else {
            regions.with(Role::has_remembered_set).for_each(|index| regions.get(index).remembered.set_complete(true));
            self.end_cycle(cycle);
        }
        true
    }
}

impl Cycle {
    fn progress(&self) -> (u64, u64) {
        (self.started, self.finished)
    }
}
