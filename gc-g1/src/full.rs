//! The last resort: a parallel compaction of the whole heap, humongous objects included.

use merapi_gc_shared::{Placement, Report, SoftPolicy, compact};
use merapi_memory::{Address, Cause, Span, World};

use crate::collector::G1;
use crate::regions::{Regions, Role};

/// Fills regions from the bottom of the heap.
struct FillRegions<'a> {
    regions: &'a Regions,
    next_region: usize,
    /// What each region of ordinary objects holds. The last is being filled.
    filled: Vec<Span>,
    humongous: Vec<Span>,
}

impl FillRegions<'_> {
    fn open(&mut self, bytes: usize) -> Span {
        let span = Span::at(self.regions.span(self.next_region).start, bytes);
        self.next_region += bytes.div_ceil(self.regions.region_bytes());
        span
    }
}

impl Placement for FillRegions<'_> {
    fn place(&mut self, from: Address, bytes: usize) -> Address {
        let is_humongous = self.regions.role(self.regions.index_at(from)) == Role::Humongous;
        match self.filled.last_mut() {
            Some(last) if !is_humongous && last.bytes() + bytes <= self.regions.region_bytes() => {
                last.end = last.end + bytes;
                last.end - bytes
            }
            _ => {
                let span = self.open(bytes);
                if is_humongous { &mut self.humongous } else { &mut self.filled }.push(span);
                span.start
            }
        }
    }

    fn old_generation(&self) -> Span {
        self.regions.core.arena.span()
    }
}

impl G1 {
    pub(crate) fn collect_full(&self, world: &dyn World, cause: Cause, soft: SoftPolicy) {
        let (core, regions, state) = (&*self.core, &*self.regions, &mut *self.state.lock());
        core.record(self, world, Report::full(core, cause), |report| {
            core.retire_buffers(world);
            self.abandon_cycle(world, &mut state.cycle);
            state.policy.drop_candidates(regions);
            self.old.restart(usize::MAX);

            let space =
                |index| Span::new(regions.span(index).start, regions.used(regions.humongous_run(index).end - 1).end);
            let spaces: Vec<Span> =
                regions.with(|role| !matches!(role, Role::Free | Role::HumongousTail)).map(space).collect();
            let mut placement = FillRegions { regions, next_region: 0, filled: Vec::new(), humongous: Vec::new() };
            compact(core, world, report, &spaces, &mut placement, soft, core.workers.count());

            regions.with(|role| role != Role::Free).for_each(|index| regions.forget(index));
            for span in &placement.filled {
                regions.occupy(regions.index_at(span.start), Role::Old, span.bytes());
            }
            for &object in &placement.humongous {
                regions.occupy_humongous(object);
                regions.get(regions.index_at(object.start)).remembered.set_complete(false);
            }
            state.policy.resize_for(regions, placement.next_region * regions.region_bytes(), self.initial_regions);
            self.restart_eden(state);
        });
    }
}
