//! The operations that allocate, and so may collect.

use merapi_memory::{ShapeId, Strength};

use super::{Both, Machine};
use crate::kinds::{self, Actual, Shapes};
use crate::model::{ALL_ROOTS, Node};
use crate::oracle::{Expect, ensure};
use crate::program::NOW;
use crate::{Kind, Place};

/// Holds an operation's subject while it allocates.
const SUBJECT: usize = ALL_ROOTS - 1;
/// Holds a new object while the oracle looks at the pause that made room for it.
const NEWBORN: usize = ALL_ROOTS - 2;
/// A collector may fail an allocation only if the program would otherwise fill more than this fraction of the heap.
const USABLE_DIVISOR: usize = 4;

impl Machine<'_> {
    fn allocate(&mut self, kind: Kind) -> Result<Option<Both>, String> {
        self.allocate_as(kind, self.program.shapes.of(kind))
    }

    /// Makes an object, unless the heap is rightly full.
    fn allocate_as(&mut self, kind: Kind, shape: ShapeId) -> Result<Option<Both>, String> {
        let (heap, before) = (&self.program.heap, self.mutator.allocated_bytes());
        let Ok(reference) = kinds::allocate(heap, &self.host, self.mutator, kind, shape) else {
            let needed = self.compare(Expect::NoSoftReferents)? + kind.bytes();
            let is_full = needed > heap.description().max_bytes / USABLE_DIVISOR || self.program.is_threaded();
            ensure!(is_full, "an allocation failed, although only {needed} bytes would be live");
            self.observer.0.lock().coverage.out_of_memory += 1;
            return Ok(None);
        };
        let (id, actual) = (self.model.nodes.len(), Actual::new(heap, reference, kind)?);
        ensure!(actual.is_zeroed(), "the new object {reference:?} is not zeroed");
        ensure!(
            self.mutator.allocated_bytes() == before + kind.bytes() as u64,
            "the mutator's allocated bytes are off"
        );
        self.model.nodes.push(Node::new(id, kind, shape));
        actual.set_payload(self.model.nodes[id].seed);
        self.set_root(NEWBORN, Some((id, actual)));
        self.compare_if_paused(Expect::Room)?;
        self.set_root(NEWBORN, None);
        let collector = heap.collector();
        if self.model.nodes[id].age.is_none() && collector.pools()[collector.pool_of(actual.object.address())].young {
            self.model.nodes[id].age = Some(0);
        }
        Ok(Some((id, actual)))
    }

    /// Makes an object while `subject` is held, and returns both.
    fn allocate_beside(&mut self, subject: Both, kind: Kind, shape: ShapeId) -> Result<Option<(Both, Both)>, String> {
        self.set_root(SUBJECT, Some(subject));
        let object = self.allocate_as(kind, shape)?;
        let subject = self.in_root(SUBJECT)?;
        self.set_root(SUBJECT, None);
        Ok(subject.zip(object))
    }

    pub(super) fn new_in_root(&mut self, root: u8, kind: Kind) -> Result<(), String> {
        let object = self.allocate(kind)?;
        if let (Some((id, actual)), Kind::Class(_)) = (object, kind) {
            let shapes = self.program.heap.shapes();
            let shape = Shapes::define(shapes);
            shapes.set_holder(shape, actual.reference);
            self.model.nodes[id].defines = Some(shape);
            self.classes.push(shape);
        }
        self.set_root(Self::root(root), object);
        Ok(())
    }

    pub(super) fn grow(&mut self, root: u8, kind: Kind, count: u16) -> Result<(), String> {
        let root = Self::root(root);
        for _ in 0..count {
            let Some(object) = self.allocate(kind)? else { break };
            if kind.slots() > 0 {
                self.initialise(object, 0, self.in_root(root)?);
            }
            self.set_root(root, Some(object));
        }
        Ok(())
    }

    pub(super) fn populate(&mut self, place: Place, kind: Kind, count: u16) -> Result<(), String> {
        let Some(mut holder) = self.find(place)? else { return Ok(()) };
        let slots = self.model.nodes[holder.0].slots.len();
        for index in (0..slots).step_by(slots.div_ceil(count.max(1).into()).max(1)) {
            let Some((moved, object)) = self.allocate_beside(holder, kind, self.program.shapes.of(kind))? else {
                break;
            };
            holder = moved;
            self.store(holder, index, Some(object));
        }
        Ok(())
    }

    pub(super) fn churn(&mut self, kib: u16) -> Result<(), String> {
        for _ in 0..kib {
            if self.allocate(Kind::Bytes(1000))?.is_none() {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn refer(&mut self, root: u8, strength: Strength, place: Place, recent: bool) -> Result<(), String> {
        // The pending list is one for all threads, and no thread's model knows another's references.
        let Some(referent) = self.find(place)?.filter(|_| !self.program.is_threaded()) else { return Ok(()) };
        let kind = Kind::Reference(strength);
        if let Some((referent, (id, actual))) = self.allocate_beside(referent, kind, self.program.shapes.of(kind))? {
            actual.set_timestamp(if recent { NOW } else { 0 });
            self.mutator.store(actual.object, actual.links()[0], Some(referent.1.reference));
            (self.model.nodes[id].referent, self.model.nodes[id].recently_used) = (Some(referent.0), recent);
            self.set_root(Self::root(root), Some((id, actual)));
        }
        Ok(())
    }

    pub(super) fn instantiate(&mut self, root: u8, place: Place) -> Result<(), String> {
        let class = self.find(place)?.and_then(|mirror| Some((mirror, self.model.nodes[mirror.0].defines?)));
        let Some((mirror, shape)) = class else { return Ok(()) };
        if let Some((mirror, object)) = self.allocate_beside(mirror, Kind::Pair, shape)? {
            self.model.nodes[object.0].holder = Some(mirror.0);
            self.set_root(Self::root(root), Some(object));
        }
        Ok(())
    }

    pub(super) fn clone_object(&mut self, root: u8, place: Place) -> Result<(), String> {
        let Some(original) = self.find(place)? else { return Ok(()) };
        let Node { kind, shape, .. } = self.model.nodes[original.0];
        if !matches!(kind, Kind::Class(_) | Kind::Reference(_))
            && let Some((original, copy)) = self.allocate_beside(original, kind, shape)?
        {
            self.mutator.clone_into(self.program.heap.shapes(), original.1.object, copy.1.object);
            let [from, to] = self.model.nodes.get_disjoint_mut([original.0, copy.0]).expect("the copy is new");
            (to.slots, to.seed, to.holder) = (from.slots.clone(), from.seed, from.holder);
            self.set_root(Self::root(root), Some(copy));
        }
        Ok(())
    }
}
