//! The heap verifier, and a trace of the live objects. Both work with any collector.
#![allow(unsafe_code)]

use crate::layout::OBJECT_ALIGNMENT;
use crate::{Collector, Description, Heap, Object, Ref, ShapeTable, Slot, Span, World};

/// A set of the heap's words, which grows to the highest one in it.
#[derive(Default)]
struct WordSet(Vec<u64>);

impl WordSet {
    fn contains(&self, word: usize) -> bool {
        self.0.get(word / 64).is_some_and(|bits| bits >> (word % 64) & 1 != 0)
    }

    /// Adds `count` words, and says whether all of them are new.
    fn insert(&mut self, mut word: usize, count: usize) -> bool {
        let end = word + count;
        if self.0.len() < end.div_ceil(64) {
            self.0.resize(end.div_ceil(64), 0);
        }
        let mut all_new = true;
        while word < end {
            let taken = (64 - word % 64).min(end - word);
            let mask = (u64::MAX >> (64 - taken)) << (word % 64);
            all_new &= self.0[word / 64] & mask == 0;
            self.0[word / 64] |= mask;
            word += taken;
        }
        all_new
    }
}

struct Verifier<'a> {
    description: Description,
    shapes: &'a ShapeTable,
    starts: WordSet,
    covered: WordSet,
    reached: WordSet,
    stack: Vec<Ref>,
    fault: Option<String>,
}

impl Verifier<'_> {
    fn index(&mut self, object: Object) -> Result<(), String> {
        let (address, reserved) = (object.address(), self.description.reserved);
        if !reserved.contains(address) || !address.0.is_multiple_of(OBJECT_ALIGNMENT) {
            return Err(format!("an object at {address:?} is misaligned or outside the heap"));
        }
        let (reference, header) = (self.description.base.encode(address), object.header());
        if header.shape().is_filler() || !self.shapes.contains(header.shape()) || header.is_forwarded() {
            return Err(format!("{reference:?} has the bad header {:#018x}", header.0));
        }
        let span = Span::at(address, self.shapes.size_of(object));
        let word = reference.bits() as usize;
        if span.end > reserved.end || !self.covered.insert(word, span.bytes() / OBJECT_ALIGNMENT) {
            return Err(format!("{reference:?}, of {} bytes, overlaps another object or the heap's end", span.bytes()));
        }
        self.starts.insert(word, 1);
        Ok(())
    }

    fn reach(&mut self, slot: &Slot, place: impl FnOnce() -> String) {
        let Some(target) = slot.get() else { return };
        if !self.starts.contains(target.bits() as usize) {
            self.fault.get_or_insert_with(|| format!("{} holds {target:?}, where no object starts", place()));
        } else if self.reached.insert(target.bits() as usize, 1) {
            self.stack.push(target);
        }
    }

    fn reach_roots(&mut self, slots: &[Slot], kind: &str) {
        slots.iter().for_each(|slot| self.reach(slot, || format!("{kind} at {:?}", slot.address())));
    }

    fn trace(&mut self) {
        let shapes = self.shapes;
        while let Some(reference) = self.stack.pop() {
            // SAFETY: the collector's own walk found an object there, and the world is stopped.
            let object = unsafe { Object::at(self.description.base.decode(reference)) };
            let shape = object.shape();
            shapes.for_each_slot(object, shapes.get(shape), |slot| {
                self.reach(slot, || {
                    format!("offset {} of {reference:?} ({shape:?})", slot.address() - object.address())
                });
            });
        }
    }
}

/// Visits every object that is strongly reachable from the roots, once. Unlike [`Collector::for_each_object`], it
/// finds only objects that the program may go on to use.
pub fn for_each_reachable(heap: &Heap, world: &dyn World, visit: &mut dyn FnMut(Ref, Object)) {
    let (shapes, mut reached, mut stack) = (heap.shapes(), WordSet::default(), Vec::new());
    for task in 0..world.root_tasks() {
        world.visit_roots(task, &mut |slots| stack.extend(slots.iter().filter_map(Slot::get)));
    }
    while let Some(reference) = stack.pop() {
        if reached.insert(reference.bits() as usize, 1) {
            // SAFETY: the reference was read from a root or a reachable object, and the world is stopped.
            let object = unsafe { Object::at(heap.base().decode(reference)) };
            let shape = shapes.get(object.shape());
            shapes.for_each_field(object, shape, |slot| stack.extend(slot.get()));
            stack.extend(shapes.slot_run(object, shape).iter().filter_map(Slot::get));
            visit(reference, object);
        }
    }
}

/// Checks that objects have sound headers and do not overlap, that every reference which the program could follow
/// leads to the start of one, and that the collector's own tables agree. The error describes the first fault.
pub fn verify_heap(collector: &dyn Collector, shapes: &ShapeTable, world: &dyn World) -> Result<(), String> {
    let mut verifier = Verifier {
        description: collector.describe(),
        shapes,
        starts: WordSet::default(),
        covered: WordSet::default(),
        reached: WordSet::default(),
        stack: Vec::new(),
        fault: None,
    };
    let mut indexed = Ok(());
    collector.for_each_object(world, &mut |object| {
        if indexed.is_ok() {
            indexed = verifier.index(object);
        }
    });
    indexed?;
    for task in 0..world.root_tasks() {
        world.visit_roots(task, &mut |slots| verifier.reach_roots(slots, "a root"));
    }
    world.visit_weak_roots(&mut |slots| verifier.reach_roots(slots, "a weak root"));
    verifier.reach_roots(shapes.holders(), "a shape's holder");
    verifier.trace();
    verifier.fault.map_or_else(|| collector.verify(world), Err)
}
