//! What the train collector frees with no full collection.
#![allow(unsafe_code)]

use std::sync::Arc;

use merapi_gc_serial::serial_young;
use merapi_gc_shared::generational::compose;
use merapi_gc_train::TRAIN;
use merapi_memory::{
    BackgroundTask, Cause, Event, Heap, HeapConfig, Host, Mutator, Object, Ref, RootVisitor, ShapeId, ShapeSpec, Slot,
    World,
};

/// Cars are of 16 KiB in this heap, so each holds one node of this many references.
const NODE_SLOTS: u32 = 3000;
const LARGER_THAN_A_CAR: u32 = 20_000;
const MOST_STEPS: usize = 2000;

/// A program of one thread, with two roots and a weak one.
struct Program {
    heap: Heap,
    mutator: Mutator,
    node: ShapeId,
    roots: [Slot; 2],
    watched: Slot,
}

impl Program {
    fn new() -> Self {
        let bytes = 6 << 20;
        let config = HeapConfig {
            max_bytes: bytes,
            initial_bytes: Some(bytes),
            max_tenuring_threshold: Some(0),
            verify_after: true,
            ..HeapConfig::default()
        };
        let heap = Heap::new(config, |context| compose(context, serial_young, TRAIN)).unwrap();
        let forbid_full =
            |event: Event<'_>| assert!(!matches!(event, Event::Collection(pause) if pause.title == "Full"));
        heap.events().subscribe(Arc::new(forbid_full));
        let (mutator, node) = (heap.new_mutator(), heap.shapes().add(ShapeSpec::RefArray).unwrap());
        Self { heap, mutator, node, roots: Default::default(), watched: Slot::default() }
    }

    fn link(&self, node: Ref) -> (Object, &Slot) {
        // SAFETY: the node is reachable, and is an array of references.
        unsafe { (self.mutator.object(node), &self.mutator.object(node).elements()[0]) }
    }

    /// The nodes of the ring that `root` holds.
    fn ring(&self, root: &Slot) -> Vec<Ref> {
        let next = |&node: &Ref| self.link(node).1.get().filter(|&next| Some(next) != root.get());
        std::iter::successors(root.get(), next).collect()
    }

    /// Puts a ring of nodes of these sizes in `root`, which is empty, and has it promoted.
    fn make_ring(&self, root: &Slot, sizes: &[u32]) {
        let store = |node, value| self.mutator.store(self.link(node).0, self.link(node).1, value);
        for &size in sizes {
            let node = self.heap.new_array(self, &self.mutator, self.node, size).unwrap();
            store(node, root.swap(Some(node)));
        }
        store(*self.ring(root).last().unwrap(), root.get());
        self.step();
    }

    fn step(&self) {
        self.heap.collect(self, Cause::ForcedYoung);
    }

    /// Drops a ring of nodes of these sizes, and takes steps, each after `between`, until it is gone.
    fn assert_frees_ring(&self, sizes: &[u32], mut between: impl FnMut()) {
        let before = self.heap.usage().used;
        self.make_ring(&self.roots[1], sizes);
        self.watched.set(self.roots[1].swap(None));
        assert!(self.heap.usage().used > before);
        for _ in 0..MOST_STEPS {
            between();
            self.step();
            if self.watched.get().is_none() && self.heap.usage().used == before {
                return;
            }
        }
        panic!("the ring is still there: {:?}", self.heap.usage());
    }
}

// SAFETY: there is no other thread, and all references are in the roots at a pause.
unsafe impl Host for Program {
    fn stop_the_world(&self, _name: &'static str, operation: &mut dyn FnMut(&dyn World)) {
        operation(self);
    }

    fn blocking(&self, wait: &mut dyn FnMut()) {
        wait();
    }

    fn spawn_background(&self, _name: &'static str, _task: BackgroundTask) -> bool {
        false
    }
}

impl World for Program {
    fn for_each_mutator(&self, visit: &mut dyn FnMut(&Mutator)) {
        visit(&self.mutator);
    }

    fn root_tasks(&self) -> usize {
        1
    }

    fn visit_roots(&self, _task: usize, visit: &mut RootVisitor<'_>) {
        visit(&self.roots);
    }

    fn visit_weak_roots(&self, visit: &mut RootVisitor<'_>) {
        visit(std::slice::from_ref(&self.watched));
    }

    fn swap_pending_references(&self, _head: Ref) -> Option<Ref> {
        unreachable!("the program makes no references")
    }

    fn soft_reference_clock(&self) -> i64 {
        0
    }
}

#[test]
fn a_cycle_across_cars_and_trains_is_freed() {
    Program::new().assert_frees_ring(&[NODE_SLOTS; 30], || {});
}

#[test]
fn a_cycle_of_objects_larger_than_a_car_is_freed() {
    let sizes = [LARGER_THAN_A_CAR, NODE_SLOTS, LARGER_THAN_A_CAR, 1].repeat(5);
    Program::new().assert_frees_ring(&sizes, || {});
}

/// The root always holds the node that moved last, and so never one in the first car.
#[test]
fn a_root_that_keeps_moving_does_not_hold_up_the_trains_behind() {
    let program = Program::new();
    let root = &program.roots[0];
    program.make_ring(root, &[NODE_SLOTS; 3]);
    let (mut last_seen, mut moves) = (Vec::new(), 0);
    let mut dodge = || {
        let ring = program.ring(root);
        assert_eq!(ring.len(), 3);
        if let Some(&moved) = ring.iter().find(|node| !last_seen.contains(*node)) {
            moves += usize::from(root.swap(Some(moved)) != Some(moved));
        }
        last_seen = ring;
    };
    for _ in 0..10 {
        dodge();
        program.step();
    }
    program.assert_frees_ring(&[NODE_SLOTS; 20], dodge);
    assert!(moves > 3);
}
