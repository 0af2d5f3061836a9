//! Reference processing for a collector that traces by itself, on one thread.

use std::sync::atomic::{AtomicBool, Ordering};

use merapi_memory::{Object, Ref, Slot, World};
use parking_lot::Mutex;

use crate::references::{ReferenceProcessor, Trace};
use crate::{Discovered, HeapCore, SoftPolicy, update_weak_roots};

/// A collector's own trace, once it has run out of strong references to follow.
pub trait Tracer: Send {
    /// Where an object is now, if it is alive.
    fn survivor(&self, object: Ref) -> Option<Ref>;

    /// Notes that a referent's slot has been updated to hold a survivor.
    fn remember(&mut self, _slot: &Slot, _value: Ref) {}

    /// Keeps alive, for its finalizer, what `referent` holds and all that leads from there. It updates the slot.
    fn resurrect(&mut self, referent: &'static Slot, discovered: &mut Discovered);
}

impl Discovered {
    /// Notes a `Reference` that will not move again, and whose referent may die. If this gives `false`, the trace must
    /// follow the referent like any other field.
    #[inline]
    pub fn note(&mut self, core: &HeapCore, reference: Object, soft: SoftPolicy) -> bool {
        self.discover(core.arena.shapes(), reference, core.arena.base().encode(reference.address()), soft)
    }

    /// Updates, or clears and enqueues, each reference as Java specifies, and then the weak roots. It says whether it
    /// enqueued any, which stores to their links and dirties those cards.
    pub fn process(self, core: &HeapCore, world: &dyn World, tracer: &mut impl Tracer) -> bool {
        let alone = Alone { core, tracer: Mutex::new(&mut *tracer), has_enqueued: AtomicBool::new(false) };
        ReferenceProcessor { core, world, trace: &alone, workers: 1 }.process_references(self);
        let has_enqueued = alone.has_enqueued.into_inner();
        world.visit_weak_roots(&mut |slots| update_weak_roots(slots, |object| tracer.survivor(object)));
        has_enqueued
    }
}

struct Alone<'a, T> {
    core: &'a HeapCore,
    tracer: Mutex<&'a mut T>,
    has_enqueued: AtomicBool,
}

impl<T: Tracer> Trace for Alone<'_, T> {
    fn survivor(&self, object: Ref) -> Option<Ref> {
        self.tracer.lock().survivor(object)
    }

    fn remember(&self, slot: &Slot, value: Ref) {
        self.tracer.lock().remember(slot, value);
    }

    fn enqueued(&self) {
        self.has_enqueued.store(true, Ordering::Relaxed);
    }

    fn resurrect(&self, references: &[Ref]) -> Discovered {
        let (arena, mut tracer, mut discovered) = (&self.core.arena, self.tracer.lock(), Discovered::default());
        for &reference in references {
            tracer.resurrect(arena.shapes().referent(arena.object(reference)), &mut discovered);
        }
        discovered
    }
}
