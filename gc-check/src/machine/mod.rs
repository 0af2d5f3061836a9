//! Runs a script on the heap and on the model at once.

mod allocate;
mod mutate;

use std::sync::atomic::Ordering;

use merapi_memory::{Cause, Header, Mutator, Ref, ShapeId, Step};

use crate::coverage::Observer;
use crate::kinds::Actual;
use crate::model::{Model, NodeId};
use crate::oracle::{AgeRules, Expect, Oracle};
use crate::program::{Program, Tenant, ThreadHost};
use crate::script::{MUTATORS, ROOTS};
use crate::{Op, Place};

/// A collector that needs more steps than this, in heaps this small, is stuck.
const STEP_LIMIT: usize = 1_000_000;

/// An object in the model and in the heap.
type Both = (NodeId, Actual);

pub(crate) struct Machine<'a> {
    program: &'a Program,
    tenant: &'a Tenant,
    observer: &'a Observer,
    host: ThreadHost<'a>,
    mutator: &'a Mutator,
    model: Model,
    age_rules: AgeRules,
    /// The shapes of classes that have not been unloaded.
    classes: Vec<ShapeId>,
    /// How many pauses there had been at the last comparison.
    compared_at: u64,
}

impl<'a> Machine<'a> {
    pub(crate) fn new(program: &'a Program, tenant: &'a Tenant, observer: &'a Observer) -> Self {
        Self {
            program,
            tenant,
            observer,
            host: ThreadHost::new(program),
            mutator: &tenant.mutators[0],
            model: Model::default(),
            age_rules: AgeRules::default(),
            classes: Vec::new(),
            compared_at: 0,
        }
    }

    pub(crate) fn run(&mut self, ops: &[Op]) -> Result<(), String> {
        // The last collections show up whatever damage is still hidden.
        for (index, &op) in ops.iter().chain(&[Op::Young, Op::Full]).enumerate() {
            self.host.poll();
            self.compare_if_paused(Expect::Anything)
                .and_then(|()| self.perform(op))
                .map_err(|fault| format!("at operation {index}, {op:?}: {fault}"))?;
        }
        self.observer.0.lock().coverage.operations += ops.len() as u64;
        Ok(())
    }

    fn perform(&mut self, op: Op) -> Result<(), String> {
        let heap = &self.program.heap;
        match op {
            Op::Switch(mutator) => self.mutator = &self.tenant.mutators[usize::from(mutator % MUTATORS)],
            Op::Reattach => {
                heap.detach(self.mutator);
                heap.attach(self.mutator);
            }
            Op::New(root, kind) => self.new_in_root(root, kind)?,
            Op::Grow(root, kind, count) => self.grow(root, kind, count)?,
            Op::Populate(place, kind, count) => self.populate(place, kind, count)?,
            Op::Churn(kib) => self.churn(kib)?,
            Op::Refer(root, strength, place, recent) => self.refer(root, strength, place, recent)?,
            Op::Instantiate(root, place) => self.instantiate(root, place)?,
            Op::Clone(root, place) => self.clone_object(root, place)?,
            Op::Hold(root, place) => self.set_root(Self::root(root), self.find(place)?),
            Op::Drop(root) => self.set_root(Self::root(root), None),
            Op::Store(object, slot, value) => self.store_at(object, slot, value, false)?,
            Op::Exchange(object, slot, value) => self.store_at(object, slot, value, true)?,
            Op::Take(root, object, slot) => self.take(root, object, slot)?,
            Op::Copy(from, to, count, at) => self.copy(from, to, count, at)?,
            Op::Get(root, place) => self.get_referent(root, place)?,
            Op::HoldWeakly(root, place) => self.hold_weakly(root, place)?,
            Op::ReadWeak(root, weak) => self.read_weak(root, weak)?,
            Op::Hash(place) => self.hash(place)?,
            Op::Lock(place) => self.lock(place)?,
            Op::Young => self.collect(Cause::ForcedYoung, 1, Expect::Room)?,
            Op::StartCycle => self.collect(Cause::ForcedConcurrent, 1, Expect::Room)?,
            Op::Full => self.collect(Cause::Explicit, heap.description().collections_to_reclaim, Expect::Exactness)?,
            Op::LastDitch => {
                self.collect(Cause::LastDitch, heap.description().collections_to_reclaim, Expect::NoSoftReferents)?
            }
            Op::Steps(_) | Op::Settle if self.program.is_threaded() => std::thread::yield_now(),
            Op::Steps(steps) => _ = (0..steps).find(|_| heap.concurrent_step(&self.host) == Step::Idle),
            Op::Settle => self.settle()?,
        }
        Ok(())
    }

    fn collect(&mut self, cause: Cause, times: usize, expect: Expect) -> Result<(), String> {
        (0..times).for_each(|_| self.program.heap.collect(&self.host, cause));
        self.compare(expect).map(drop)
    }

    /// Promotes everything, and then runs as many cycles as the collector says that garbage can last.
    fn settle(&mut self) -> Result<(), String> {
        let heap = &self.program.heap;
        let Some(cycles) = heap.description().cycles_to_reclaim else { return Ok(()) };
        let finish_cycle = || match (0..STEP_LIMIT).any(|_| heap.concurrent_step(&self.host) == Step::Idle) {
            true => Ok(()),
            false => Err("the concurrent cycle does not end".to_owned()),
        };
        let threshold = heap.config().max_tenuring_threshold.unwrap_or(Header::MAX_AGE.into());
        (0..=threshold).for_each(|_| heap.collect(&self.host, Cause::ForcedYoung));
        finish_cycle()?;
        for _ in 0..cycles {
            heap.collect(&self.host, Cause::ForcedConcurrent);
            finish_cycle()?;
        }
        self.compare(Expect::NoGarbage).map(drop)
    }

    fn compare_if_paused(&mut self, expect: Expect) -> Result<(), String> {
        if self.program.pauses.load(Ordering::Relaxed) != self.compared_at {
            self.compare(expect)?;
        }
        Ok(())
    }

    /// Compares the heap with the model, does what a VM does after a pause, and returns the live bytes.
    fn compare(&mut self, expect: Expect) -> Result<usize, String> {
        self.compared_at = self.program.pauses.load(Ordering::Relaxed);
        let collections = std::mem::take(&mut self.observer.0.lock().collections);
        let mut oracle = Oracle::compare(self.program, self.tenant, &mut self.model)?;
        if self.program.is_threaded() {
            // The other threads' objects are in the heap too, and they are running.
            oracle.check_references(Expect::Room, 0)?;
        } else {
            oracle.check_references(expect, oracle.check_accounts()?)?;
            oracle.check_ages(&mut self.age_rules, &collections)?;
        }
        let live_bytes = oracle.live_bytes();
        let pending = oracle.into_pending();
        self.handle_pending(&pending)?;
        self.unload_classes();
        Ok(live_bytes)
    }

    fn unload_classes(&mut self) {
        let shapes = self.program.heap.shapes();
        for shape in self.classes.extract_if(.., |shape| shapes.holders()[shape.0 as usize].get().is_none()) {
            shapes.release(shape);
            self.observer.0.lock().coverage.unloaded_classes += 1;
        }
    }

    fn root(root: u8) -> usize {
        usize::from(root % ROOTS)
    }

    /// Pairs what the model and the heap hold in one slot.
    fn pair(&self, node: Option<NodeId>, reference: Option<Ref>) -> Result<Option<Both>, String> {
        match (node, reference) {
            (Some(id), Some(reference)) => {
                Ok(Some((id, Actual::new(&self.program.heap, reference, self.model.nodes[id].kind)?)))
            }
            (None, None) => Ok(None),
            _ => Err(format!("a slot holds {reference:?} where the model has node {node:?}")),
        }
    }

    fn in_root(&self, root: usize) -> Result<Option<Both>, String> {
        self.pair(self.model.roots[root], self.tenant.roots[root].get())
    }

    fn in_slot(&self, (id, actual): Both, index: usize) -> Result<Option<Both>, String> {
        self.pair(self.model.nodes[id].slots[index], self.mutator.load(actual.slot(index)))
    }

    fn set_root(&mut self, root: usize, value: Option<Both>) {
        self.model.roots[root] = value.map(|(id, _)| id);
        self.tenant.roots[root].set(value.map(|(_, actual)| actual.reference));
    }

    fn find(&self, Place(root, steps, turn): Place) -> Result<Option<Both>, String> {
        let Some(mut found) = self.in_root(Self::root(root))? else { return Ok(None) };
        for _ in 0..steps {
            let slots = &self.model.nodes[found.0].slots;
            let mut indices = (0..slots.len()).map(|index| (index + usize::from(turn)) % slots.len());
            let Some(index) = indices.find(|&index| slots[index].is_some()) else { break };
            found = self.in_slot(found, index)?.unwrap_or(found);
        }
        Ok(Some(found))
    }
}
