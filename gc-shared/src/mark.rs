//! Marking: for a full collection in one go, or for a concurrent cycle in bounded steps.

use merapi_memory::{Object, Ref, Shape, ShapeKind, Slot, Span, World};
use parking_lot::Mutex;

use crate::compact::Overhangs;
use crate::cpu::prefetch;
use crate::references::{Discovered, ReferenceProcessor, Trace, update_weak_roots};
use crate::work_pool::{Pipeline, WorkPool, push_near_fields};
use crate::workers::Claims;
use crate::{HeapCore, RefRange, SoftPolicy, Workers};

/// How many elements of an array one task scans.
const SLICE: usize = 256;
/// How many of those elements count as one object, against a step's budget.
const SLOTS_PER_OBJECT: usize = 8;

#[derive(Clone, Copy)]
struct Task {
    object: Ref,
    /// Zero if the object is yet to be marked, and otherwise how far its run of slots has been scanned.
    scanned: u32,
}

/// What marking has still to do, between its steps.
#[derive(Default)]
pub struct MarkState {
    packets: Vec<Vec<Task>>,
    discovered: Discovered,
    /// References whose referents were unmarked even when looked at a second time.
    doubtful: Discovered,
}

impl MarkState {
    /// Whether every object that was found has been traced.
    pub fn is_drained(&self) -> bool {
        self.packets.is_empty()
    }

    /// How many references await processing.
    pub fn references(&self) -> usize {
        self.discovered.len() + self.doubtful.len()
    }

    /// Forgets the objects that were found but have been freed since.
    pub fn forget(&mut self, is_freed: impl Fn(Ref) -> bool) {
        self.packets.iter_mut().for_each(|packet| packet.retain(|task| !is_freed(task.object)));
    }
}

/// How to mark. Objects for which `in_scope` is false are neither marked nor traced, and count as alive.
pub struct Marking<'a, S> {
    core: &'a HeapCore,
    in_scope: S,
    soft: SoftPolicy,
    team: &'a Workers,
    workers: usize,
    /// Whether other threads may be setting marks.
    shared: bool,
    overhangs: Option<&'a Overhangs>,
}

/// One thread's part in marking.
pub struct MarkWorker<'a, S> {
    marking: &'a Marking<'a, S>,
    core: &'a HeapCore,
    holders: &'a [Slot],
    stack: Vec<Task>,
    discovered: Discovered,
}

/// Visits what marking starts from, for one of several tasks.
type Seed<'a, S> = &'a (dyn Fn(&mut MarkWorker<'_, S>, usize) + Sync);

impl<'a, S: Fn(Ref) -> bool + Sync> Marking<'a, S> {
    /// Marking by `workers` of the pause's team.
    pub fn in_pause(core: &'a HeapCore, in_scope: S, soft: SoftPolicy, workers: usize) -> Self {
        Self { core, in_scope, soft, team: &core.workers, workers, shared: workers > 1, overhangs: None }
    }

    /// Marking by `team` while mutators run.
    pub fn concurrent(core: &'a HeapCore, in_scope: S, soft: SoftPolicy, team: &'a Workers) -> Self {
        Self { core, in_scope, soft, team, workers: team.count(), shared: true, overhangs: None }
    }

    pub(crate) fn noting(self, overhangs: &'a Overhangs) -> Self {
        Self { overhangs: Some(overhangs), ..self }
    }

    /// Runs `seed` for each task, and traces about `budget` objects on each worker. The rest stays in `state`.
    pub fn run(&self, state: &mut MarkState, budget: usize, tasks: usize, seed: Seed<'_, S>) {
        let (pool, claims) = (WorkPool::new(std::mem::take(&mut state.packets)), Claims::new(tasks));
        let shared_state = Mutex::new(&mut *state);
        self.team.run(self.workers, &|| {
            let (core, mut budget) = (self.core, budget);
            let (holders, discovered) = (core.arena.shapes().holders(), Discovered::default());
            let mut worker = MarkWorker { marking: self, core, holders, stack: Vec::new(), discovered };
            pool.join();
            while let Some(task) = claims.next() {
                seed(&mut worker, task);
                worker.drain(&pool, &mut budget);
            }
            while budget > 0 && pool.refill(&mut worker.stack) {
                worker.drain(&pool, &mut budget);
            }
            if budget == 0 {
                pool.leave();
            }
            let mut state = shared_state.lock();
            state.discovered.absorb(worker.discovered);
            state.packets.extend((!worker.stack.is_empty()).then_some(worker.stack));
        });
        state.packets.extend(pool.into_packets());
    }

    /// Traces about `budget` objects on each worker.
    pub fn step(&self, state: &mut MarkState, budget: usize) {
        self.run(state, budget, 0, &|_, _| {});
    }

    /// Drops up to `budget` discovered references whose referents have been marked since, to spare the final pause
    /// the work. It says whether all have been looked at.
    pub fn preclean_references(&self, state: &mut MarkState, budget: usize) -> bool {
        let arena = &self.core.arena;
        let is_doubtful = |&reference: &Ref| {
            arena
                .shapes()
                .referent(arena.object(reference))
                .get()
                .is_some_and(|referent| self.survivor(referent).is_none())
        };
        let mut lists = state.discovered.lists().into_iter().zip(state.doubtful.lists());
        let Some((list, doubtful)) = lists.find(|(list, _)| !list.is_empty()) else { return true };
        doubtful.extend(list.drain(list.len().saturating_sub(budget)..).filter(is_doubtful));
        false
    }

    /// In a pause, once `state` is drained: processes references, weak roots and the holders of shapes.
    pub fn finish(&self, world: &dyn World, state: MarkState) {
        let MarkState { mut discovered, doubtful, .. } = state;
        discovered.absorb(doubtful);
        ReferenceProcessor { core: self.core, world, trace: self, workers: self.workers }.process(discovered);
        update_weak_roots(self.core.arena.shapes().holders(), |object| self.survivor(object));
    }
}

impl<S: Fn(Ref) -> bool + Sync> Trace for Marking<'_, S> {
    #[inline(always)]
    fn survivor(&self, object: Ref) -> Option<Ref> {
        (!(self.in_scope)(object) || self.core.marks.get(self.core.arena.base().decode(object))).then_some(object)
    }

    fn resurrect(&self, references: &[Ref]) -> Discovered {
        let (arena, mut state) = (&self.core.arena, MarkState::default());
        self.run(&mut state, usize::MAX, 1, &|worker, _| {
            references.iter().for_each(|&reference| worker.visit(arena.shapes().referent(arena.object(reference))));
        });
        state.discovered
    }
}

impl<S: Fn(Ref) -> bool + Sync> MarkWorker<'_, S> {
    /// Keeps an object alive.
    #[inline(always)]
    pub fn reach(&mut self, object: Ref) {
        if self.marking.survivor(object).is_none() {
            self.stack.push(Task { object, scanned: 0 });
        }
    }

    /// Keeps alive what a slot holds.
    #[inline(always)]
    pub fn visit(&mut self, slot: &Slot) {
        if let Some(object) = slot.get() {
            self.reach(object);
        }
    }

    /// Keeps alive what the roots of one of the world's tasks hold.
    pub fn visit_roots(&mut self, world: &dyn World, task: usize) {
        world.visit_roots(task, &mut |slots| slots.iter().for_each(|slot| self.visit(slot)));
    }

    /// Treats the objects in a walkable span of the young generation as roots. The references among them are discovered
    /// if `discover` allows, which it must not if they may move before marking ends.
    pub fn scan_young(&mut self, span: Span, discover: bool) {
        self.core.arena.walk(span, |object| self.scan(object, span, discover));
    }

    /// Scans again the marked objects that overlap these runs of cards.
    pub fn rescan_old(&mut self, runs: &[Span]) {
        let core = self.core;
        for run in core.prefetching(runs) {
            core.starts.for_each_near(&core.arena, run, |object| {
                if core.marks.get(object.address()) {
                    self.scan(object, run, true);
                }
            });
        }
    }

    /// Keeps alive what an object's slots within `span` hold, and its shape's holder.
    #[inline]
    fn scan(&mut self, object: Object, span: Span, discover: bool) {
        let shapes = self.core.arena.shapes();
        let shape = shapes.get(object.shape());
        self.visit_holder(object);
        if discover && shape.kind() == ShapeKind::Reference {
            shapes.for_each_field(object, shape, |slot| self.visit(slot));
            self.scan_referent(object);
        } else {
            shapes.for_each_slot_in(object, shape, span, |slot| self.visit(slot));
        }
    }

    #[inline(always)]
    fn visit_holder(&mut self, object: Object) {
        if let Some(holder) = self.holders.get(object.shape().0 as usize) {
            self.visit(holder);
        }
    }

    #[inline(never)]
    fn drain(&mut self, pool: &WorkPool<Task>, budget: &mut usize) {
        let arena = &self.core.arena;
        let (base, shapes, mut left) = (arena.base(), arena.shapes(), *budget);
        let Some(mut pipeline) = Pipeline::over(&self.stack) else { return };
        while left > 0 {
            let Some(task) = pipeline.next(&mut self.stack, |task| prefetch(base.decode(task.object))) else { break };
            let object = arena.object(task.object);
            let shape = shapes.get(object.shape());
            if task.scanned == 0 && !self.mark(object, shape) {
                continue;
            }
            left -= 1;
            if shape.has_only_near_fields() {
                let marking = self.marking;
                push_near_fields(&mut self.stack, object, shape, |slot| {
                    // A null is judged as if it were the object itself, which is marked.
                    let object = slot.get().unwrap_or(task.object);
                    (Task { object, scanned: 0 }, marking.survivor(object).is_none())
                });
            } else {
                left = left.saturating_sub(self.scan_slice(task) / SLOTS_PER_OBJECT);
            }
            pool.share(&mut self.stack);
        }
        self.stack.extend(std::iter::from_fn(|| pipeline.take()));
        *budget = left;
    }

    /// Marks an object, unless it is marked already.
    #[inline(always)]
    fn mark(&mut self, object: Object, shape: Shape) -> bool {
        let shapes = self.core.arena.shapes();
        let span = Span::at(object.address(), shapes.size_with(object, shape));
        if !self.core.marks.claim(span, self.marking.shared) {
            return false;
        }
        if let Some(overhangs) = self.marking.overhangs {
            overhangs.note(span);
        }
        self.visit_holder(object);
        true
    }

    fn scan_referent(&mut self, object: Object) {
        let arena = &self.core.arena;
        let Some(referent) = arena.shapes().referent(object).get() else { return };
        let reference = arena.base().encode(object.address());
        let at_risk = self.marking.survivor(referent).is_none();
        if at_risk && !self.discovered.discover(arena.shapes(), object, reference, self.marking.soft) {
            self.reach(referent);
        }
    }

    /// Scans an object's fields if it has not, and the next slice of its run of slots, whose length it returns.
    #[inline(never)]
    fn scan_slice(&mut self, task: Task) -> usize {
        let (object, shapes) = (self.core.arena.object(task.object), self.core.arena.shapes());
        let shape = shapes.get(object.shape());
        if task.scanned == 0 {
            shapes.for_each_field(object, shape, |slot| self.visit(slot));
        }
        if shape.kind() == ShapeKind::Reference {
            self.scan_referent(object);
        }
        let slots = &shapes.slot_run(object, shape)[task.scanned as usize..];
        if slots.len() > SLICE {
            self.stack.push(Task { scanned: task.scanned + SLICE as u32, ..task });
        }
        let slice = &slots[..slots.len().min(SLICE)];
        RefRange::ALL.for_each_backwards(slice, |slot| self.visit(slot));
        slice.len()
    }
}
