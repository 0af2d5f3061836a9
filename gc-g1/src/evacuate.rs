//! The evacuation pause: young, mixed, or the start of a concurrent cycle.

use std::sync::atomic::Ordering;

use merapi_gc_shared::{Card, Evacuation, EvacuationPlan, RefRange, Report, threshold_from_ages};
use merapi_memory::layout::CARD_BYTES;
use merapi_memory::{Allocator, Cause, RarePath, Ref, ShapeKind, Slot, Span, World};

use crate::collector::{G1, State};
use crate::cycle::{Cycle, Stage};
use crate::policy::{BYTES_PER_CARD, Sample};
use crate::regions::{Regions, Role};

/// A humongous object that more cards than this refer to is surely alive, and not worth scanning them for.
const MOST_CARDS_OF_A_SUSPECT: usize = 128;

struct Plan<'a> {
    g1: &'a G1,
    regions: &'a Regions,
    relevant: RefRange,
    /// Whether marking would otherwise take promoted objects for dead.
    marks_promoted: bool,
}

impl EvacuationPlan for Plan<'_> {
    #[inline(always)]
    fn relevant(&self) -> RefRange {
        self.relevant
    }

    #[inline(always)]
    fn is_condemned(&self, object: Ref) -> bool {
        let index = self.regions.index_of(object);
        let role = self.regions.role(index);
        if role == Role::Suspect {
            self.regions.set_role(index, Role::Humongous);
        }
        role >= Role::CondemnedYoung
    }

    #[inline(always)]
    fn is_old(&self, object: Ref) -> bool {
        self.regions.role_of(object) == Role::CondemnedOld
    }

    #[inline(always)]
    fn remember(&self, slot: &Slot, value: Ref) {
        if self.regions.role(self.regions.index_at(slot.address())).is_old()
            && !self.regions.remember(slot, value).is_old()
        {
            self.regions.core.cards.remember(slot.address());
        }
    }

    fn survivor_space(&self) -> &dyn Allocator {
        &self.g1.survivors
    }

    fn old_space(&self) -> &dyn Allocator {
        &self.g1.old
    }

    fn promoted(&self, span: Span) {
        if self.marks_promoted {
            self.g1.core.marks.set_span(span);
        }
    }
}

fn count_cards(runs: &[Span]) -> usize {
    runs.iter().map(|run| run.bytes() / CARD_BYTES).sum()
}

impl G1 {
    /// In a pause: evacuates the young generation, and says whether all of it found room.
    pub(crate) fn collect_young(&self, world: &dyn World, cause: Cause) -> bool {
        let state = &mut *self.state.lock();
        let report = Report::young(&self.core, cause);
        let (succeeded, roots) = self.core.record(self, world, report, |report| {
            state.policy.evacuations += 1;
            state.cycle.requested |=
                state.policy.evacuations.is_multiple_of(self.core.config.stress.concurrent_cycle.into());
            let starts_cycle =
                self.stage() == Stage::Idle && (state.cycle.requested || state.policy.wants_marking(&self.regions));
            if starts_cycle {
                state.policy.drop_candidates(&self.regions);
            }
            let (succeeded, survivors) = self.evacuate(world, state, report);
            if starts_cycle {
                report.title = "Young (Concurrent Start)";
                self.take_snapshot(world, &mut state.cycle);
                report.phase("Mark roots");
            }
            self.restart_eden(state);
            (succeeded, starts_cycle.then_some(survivors))
        });
        if let Some(survivors) = roots {
            self.begin_marking(&mut state.cycle, survivors);
        }
        succeeded
    }

    /// Says whether every object found room, and where the survivors are.
    fn evacuate(&self, world: &dyn World, state: &mut State, report: &mut Report) -> (bool, Vec<Span>) {
        let (core, regions, policy) = (&*self.core, &*self.regions, &mut state.policy);
        core.retire_buffers(world);
        self.before_survivors_move(world, &mut state.cycle);
        let young: Vec<usize> = regions.with(Role::is_young).collect();
        let young_bytes = young.iter().map(|&index| regions.used(index).bytes()).sum();
        let old = if self.stage() == Stage::Idle { policy.take_old_regions(regions, young_bytes) } else { Vec::new() };
        let old_bytes: usize = old.iter().map(|&index| regions.live_bytes(index)).sum();
        young.iter().for_each(|&index| regions.set_role(index, Role::CondemnedYoung));
        old.iter().for_each(|&index| regions.set_role(index, Role::CondemnedOld));
        report.title = if old.is_empty() { "Young (Normal)" } else { "Young (Mixed)" };
        if !old.is_empty() {
            core.rare(report.id, RarePath::MixedCollection);
        }

        let suspects = self.suspect_humongous_objects();
        let remembered_cards = old.iter().chain(&suspects).map(|&index| self.merge_remembered_set(index)).sum();
        let mut card_runs = Vec::new();
        regions.with(Role::is_old).for_each(|index| core.cards.take(regions.used(index), &mut card_runs));
        let cards = count_cards(&card_runs);
        report.phase("Merge heap roots");

        let survivor_bytes = policy.survivor_regions() * regions.region_bytes();
        self.survivors.restart(policy.survivor_regions());
        let expected_work = policy.predicted_survivors(young_bytes) + old_bytes + cards * BYTES_PER_CARD;
        let before_copying = report.elapsed();
        let evacuated = Evacuation {
            core,
            world,
            plan: Plan {
                g1: self,
                regions,
                relevant: self.relevant_references(),
                marks_promoted: self.stage().allocates_marked(),
            },
            card_runs: &card_runs,
            workers: core.workers_for(expected_work, core.workers.count()),
            tenuring_threshold: policy.tenuring_threshold,
            survivor_bytes,
            number: policy.evacuations,
        }
        .run(report);
        let copying = report.elapsed() - before_copying;

        if !evacuated.stranded.is_empty() {
            core.rare(report.id, RarePath::EvacuationFailure);
            self.keep_stranded(&evacuated.stranded);
        }
        regions.with(|role| role >= Role::CondemnedYoung).for_each(|index| regions.release(index));
        self.free_suspects(&suspects, &mut state.cycle, report.id);
        report.phase("Free regions");

        let tenuring = threshold_from_ages(&core.config, &evacuated, survivor_bytes, policy.max_tenuring_threshold());
        (policy.tenuring_threshold, report.tenuring) = (tenuring.threshold, Some(tenuring));
        policy.learn(&Sample {
            young_bytes,
            survived_bytes: evacuated.survived_bytes(),
            promoted_bytes: evacuated.promoted_bytes,
            old_bytes,
            dirty_cards: cards.saturating_sub(remembered_cards),
            remembered_cards,
            copying,
            pause: report.elapsed(),
        });
        policy.grow_if_pressed(regions);
        (evacuated.stranded.is_empty(), evacuated.survivor_spans)
    }

    /// The references into the regions that are condemned or have remembered sets, and into those between them.
    fn relevant_references(&self) -> RefRange {
        let spans = self.regions.with(|role| role >= Role::Candidate).map(|index| self.regions.span(index));
        let hull = spans.reduce(|hull, span| Span::new(hull.start, span.end));
        RefRange::of(self.core.arena.base(), hull.unwrap_or(Span::at(self.core.arena.span().start, 0)))
    }

    /// Moves a region's remembered set into the card table, and returns its size.
    fn merge_remembered_set(&self, index: usize) -> usize {
        let (cards, remembered) = (&self.core.cards, self.regions.get(index).remembered.take());
        remembered.iter().for_each(|&card| cards.set(cards.span_of(card as usize).start, Card::Dirty));
        remembered.len()
    }

    /// Finds the humongous objects that this pause can prove dead, by meeting no reference to them.
    fn suspect_humongous_objects(&self) -> Vec<usize> {
        let (arena, regions) = (&self.core.arena, &*self.regions);
        let can_be_suspect = |&index: &usize| {
            let (remembered, object) = (&regions.get(index).remembered, arena.object_at(regions.span(index).start));
            // The snapshot needs whatever an object referred to when marking began, dead or not.
            let holds_nothing = || arena.shapes().get(object.shape()).kind() == ShapeKind::PrimitiveArray;
            remembered.is_complete()
                && remembered.len() <= MOST_CARDS_OF_A_SUSPECT
                && (self.stage() != Stage::Marking || holds_nothing())
        };
        let suspects: Vec<usize> = regions.with(|role| role == Role::Humongous).filter(can_be_suspect).collect();
        suspects.iter().for_each(|&index| regions.set_role(index, Role::Suspect));
        suspects
    }

    fn free_suspects(&self, suspects: &[usize], cycle: &mut Cycle, id: u64) {
        let regions = &*self.regions;
        let dead: Vec<usize> = suspects.iter().copied().filter(|&index| regions.role(index) == Role::Suspect).collect();
        if !dead.is_empty() {
            dead.into_iter().flat_map(|first| regions.humongous_run(first)).for_each(|index| regions.release(index));
            self.forget_freed_objects(cycle);
            self.core.rare(id, RarePath::EagerReclaim);
        }
    }

    /// Turns the regions that objects could not leave into old ones that hold just those objects.
    fn keep_stranded(&self, stranded: &[Ref]) {
        let (core, regions) = (&*self.core, &*self.regions);
        for &object in stranded {
            let (index, extent) = (regions.index_of(object), core.arena.extent(core.arena.object(object)));
            let dead = &regions.get(index).dead;
            if regions.role(index) != Role::Old {
                regions.set_role(index, Role::Old);
                core.starts.clear(regions.used(index));
                core.cards.clear(regions.span(index));
                dead.store(regions.used(index).bytes(), Ordering::Relaxed);
            }
            dead.fetch_sub(extent.bytes(), Ordering::Relaxed);
            core.starts.record(extent, regions.span(index));
            // Nothing was remembered about its slots while its region was condemned.
            core.cards.dirty(extent);
            if self.stage().allocates_marked() {
                core.marks.set_span(extent);
            }
        }
    }
}
