//! A reference-counting collector, in which `gc-check` finds the classic flaw: it leaks cycles.
//!
//! The barrier counts the references in fields and elements. The others change with no barrier, so they are added for
//! the length of a pause: roots, the links of `Reference` objects, and what ties an instance to its class.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};

use merapi_gc_check::{Check, Op};
use merapi_launcher::gc_shared::{BumpSpace, Discovered, HeapCore, Report, SoftPolicy, Tracer, update_weak_roots};
use merapi_launcher::memory::{
    Address, AllocationError, Allocator, Barrier, BarrierHooks, Cause, Collector, ConfigError, Description,
    HeapContext, Host, Mutator, Object, Pool, Ref, ShapeKind, Slot, Span, Usage, World,
};

/// Nothing moves, so the addresses are many more than the heap's size, to outlast fragmentation.
const ADDRESSES_PER_BYTE: usize = 64;

#[derive(Default)]
struct Books {
    /// Every object's count.
    counts: BTreeMap<Ref, usize>,
    /// Free memory, by size.
    free: HashMap<usize, Vec<Address>>,
    used: usize,
}

struct Counter {
    core: HeapCore,
    space: BumpSpace,
    books: Mutex<Books>,
}

struct ReferenceCounting(Arc<Counter>);

fn reference_counting(context: HeapContext) -> Result<Arc<dyn Collector>, ConfigError> {
    let bytes = context.config.max_bytes * ADDRESSES_PER_BYTE;
    // SAFETY: only this collector uses the core.
    let core = unsafe { HeapCore::new(context, bytes, 1, 1) }?;
    let space = BumpSpace::new(core.arena.span(), bytes);
    Ok(Arc::new(ReferenceCounting(Arc::new(Counter { core, space, books: Mutex::default() }))))
}

impl Counter {
    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }

    fn count(&self, slots: &[Slot], change: isize) {
        let counts = &mut self.books().counts;
        for object in slots.iter().filter_map(Slot::get) {
            counts.entry(object).and_modify(|count| *count = count.strict_add_signed(change));
        }
    }

    /// The slots of a `Reference` that the collector writes too, its referent's first.
    fn links(&self, object: Object) -> Vec<&Slot> {
        let shapes = self.core.arena.shapes();
        if shapes.get(object.shape()).kind() != ShapeKind::Reference {
            return Vec::new();
        }
        let (next, discovered) = shapes.reference_links(object);
        vec![shapes.referent(object), next, discovered]
    }

    fn is_counted(&self, object: Object, slot: &Slot) -> bool {
        self.links(object).iter().all(|link| link.address() != slot.address())
    }

    /// What an object holds in counted slots.
    fn counted(&self, reference: Ref) -> Vec<Ref> {
        let (shapes, object, mut held) = (self.core.arena.shapes(), self.core.arena.object(reference), Vec::new());
        shapes.for_each_slot(object, shapes.get(object.shape()), |slot| {
            held.extend(slot.get().filter(|_| self.is_counted(object, slot)));
        });
        held
    }

    /// What else it keeps alive.
    fn uncounted(&self, reference: Ref, soft: SoftPolicy) -> Vec<Ref> {
        let (shapes, object) = (self.core.arena.shapes(), self.core.arena.object(reference));
        let links = self.links(object);
        let is_weak = !links.is_empty() && !soft.keeps_referent(shapes, object);
        let slots = links.into_iter().skip(is_weak.into()).chain(shapes.holders().get(object.shape().0 as usize));
        slots.filter_map(Slot::get).filter(|&held| held != reference).collect()
    }

    fn collect(&self, world: &dyn World, soft: SoftPolicy) {
        let counts = self.books().counts.clone();
        let objects: Vec<Ref> = counts.keys().copied().collect();
        let mut pause = Pause { counter: self, soft, counts };
        let mut held: Vec<Ref> = objects.iter().flat_map(|&object| self.uncounted(object, soft)).collect();
        for task in 0..world.root_tasks() {
            world.visit_roots(task, &mut |slots| held.extend(slots.iter().filter_map(Slot::get)));
        }
        held.into_iter().for_each(|object| *pause.count(object) += 1);

        let mut dead: Vec<Ref> = objects.iter().copied().filter(|object| pause.counts[object] == 0).collect();
        while let Some(object) = dead.pop() {
            for held in pause.held_by(object) {
                *pause.count(held) -= 1;
                dead.extend((pause.counts[&held] == 0).then_some(held));
            }
        }
        let mut discovered = Discovered::default();
        objects
            .iter()
            .filter(|object| pause.counts[object] > 0)
            .for_each(|&object| pause.note(object, &mut discovered));
        discovered.process(&self.core, world, &mut pause);
        update_weak_roots(self.core.arena.shapes().holders(), |object| pause.survivor(object));
        objects.into_iter().filter(|object| pause.counts[object] == 0).for_each(|object| self.free(object));
    }

    fn free(&self, object: Ref) {
        self.counted(object).into_iter().for_each(|held| self.count(&[Slot::new(Some(held))], -1));
        let (extent, mut books) = (self.core.arena.extent(self.core.arena.object(object)), self.books());
        books.counts.remove(&object);
        books.used -= extent.bytes();
        books.free.entry(extent.bytes()).or_default().push(extent.start);
    }

    fn try_allocate(&self, bytes: usize) -> Option<Address> {
        let mut books = self.books();
        if books.used + bytes > self.core.config.max_bytes {
            return None;
        }
        let address = books.free.get_mut(&bytes).and_then(Vec::pop).or_else(|| self.space.allocate(bytes))?;
        self.core.arena.zero(Span::at(address, bytes), address + bytes);
        books.counts.insert(self.core.arena.base().encode(address), 0);
        books.used += bytes;
        Some(address)
    }
}

impl BarrierHooks for Counter {
    fn stored(&self, _: &Mutator, object: Object, slot: &Slot, old: Option<Ref>, new: Option<Ref>) {
        if self.is_counted(object, slot) {
            self.count(&[Slot::new(new)], 1);
            self.count(&[Slot::new(old)], -1);
        }
    }

    fn before_copy(&self, _: &Mutator, _: Object, slots: &[Slot]) {
        self.count(slots, -1);
    }

    fn after_copy(&self, _: &Mutator, _: Object, slots: &[Slot]) {
        self.count(slots, 1);
    }
}

/// The counts of one pause, with every kind of reference in them.
struct Pause<'a> {
    counter: &'a Counter,
    soft: SoftPolicy,
    counts: BTreeMap<Ref, usize>,
}

impl Pause<'_> {
    fn count(&mut self, object: Ref) -> &mut usize {
        self.counts.entry(object).or_default()
    }

    fn held_by(&self, object: Ref) -> Vec<Ref> {
        [self.counter.counted(object), self.counter.uncounted(object, self.soft)].concat()
    }

    fn note(&self, object: Ref, discovered: &mut Discovered) {
        let object = self.counter.core.arena.object(object);
        if !self.counter.links(object).is_empty() {
            discovered.note(&self.counter.core, object, self.soft);
        }
    }
}

impl Tracer for Pause<'_> {
    fn survivor(&self, object: Ref) -> Option<Ref> {
        (self.counts[&object] > 0).then_some(object)
    }

    fn resurrect(&mut self, referent: &'static Slot, discovered: &mut Discovered) {
        let mut held = Vec::from_iter(referent.get());
        while let Some(object) = held.pop() {
            *self.count(object) += 1;
            if self.counts[&object] == 1 {
                self.note(object, discovered);
                held.extend(self.held_by(object));
            }
        }
    }
}

// SAFETY: an object is freed only in a pause, when nothing holds it, and none ever moves.
unsafe impl Collector for ReferenceCounting {
    fn describe(&self) -> Description {
        Description {
            barrier: Barrier::Call { fresh_objects_skip: false },
            hooks: Some(self.0.clone()),
            ..self.0.core.description("Reference counting")
        }
    }

    fn detach(&self, _: &Mutator) {}

    fn allocate(&self, host: &dyn Host, mutator: &Mutator, bytes: usize) -> Result<Address, AllocationError> {
        let attempt = |cause: Option<Cause>| {
            cause.inspect(|&cause| self.collect(host, cause));
            self.0.try_allocate(bytes)
        };
        let address = [None, Some(Cause::AllocationFailure), Some(Cause::LastDitch)].into_iter().find_map(attempt);
        address.inspect(|_| mutator.count_direct_allocation(bytes)).ok_or(AllocationError::HeapSpace)
    }

    fn collect(&self, host: &dyn Host, cause: Cause) {
        let core = &self.0.core;
        core.pause(host, "Collect", |world| {
            let report = Report::new(core.next_id(), "Full", Some(cause), Some(0));
            core.record(self, world, report, |_| self.0.collect(world, core.soft_policy_for(world, cause)));
        });
    }

    fn pools(&self) -> Vec<Pool> {
        let (used, most) = (self.0.books().used, self.0.core.config.max_bytes);
        vec![Pool {
            name: "Heap",
            young: false,
            usage: Usage { initial: most, used, committed: most, max: Some(most) },
        }]
    }

    fn pool_of(&self, _: Address) -> usize {
        0
    }

    fn for_each_object(&self, _: &dyn World, visit: &mut dyn FnMut(Object)) {
        self.0.books().counts.keys().for_each(|&object| visit(self.0.core.arena.object(object)));
    }
}

fn main() {
    let failure = Check::new(reference_counting).run().expect_err("reference counting leaks cycles");
    println!("{failure}");
    let ops = &failure.script.ops;
    assert!(failure.reason.contains("objects are left") && ops.len() <= 6);
    assert!(ops.iter().any(|op| matches!(op, Op::Store(..) | Op::Exchange(..) | Op::Copy(..))));
}

#[test]
fn gc_check_shrinks_the_leak_to_a_few_steps() {
    main();
}
