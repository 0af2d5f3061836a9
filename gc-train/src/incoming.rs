//! Finding the references into a car.
#![allow(unsafe_code)]

use ahash::HashMap;
use merapi_gc_shared::HeapCore;
use merapi_memory::{Object, Ref, ShapeKind, Slot, Span, World};

use crate::yard::{CarId, Yard};

/// A slot that stays where it is for the rest of the pause, unless it lies in a condemned car.
#[derive(Clone, Copy)]
pub(crate) struct Incoming {
    pub(crate) slot: &'static Slot,
    /// The `Reference` whose referent it is, if it is one.
    pub(crate) reference: Option<Object>,
}

impl Incoming {
    /// Visits the slots of `object` that lie within `span`.
    #[inline]
    pub(crate) fn for_each_in(core: &HeapCore, object: Object, span: Span, mut visit: impl FnMut(Self)) {
        let shapes = core.arena.shapes();
        let shape = shapes.get(object.shape());
        let referent = (shape.kind() == ShapeKind::Reference).then(|| shapes.referent(object).address());
        shapes.for_each_slot_in(object, shape, span, |slot| {
            visit(Self { slot, reference: (referent == Some(slot.address())).then_some(object) });
        });
    }

    /// Visits the slots on a card of the old generation.
    #[inline]
    pub(crate) fn for_each_on_card(core: &HeapCore, card: Span, mut visit: impl FnMut(Self)) {
        core.starts.for_each_near(&core.arena, card, |object| Self::for_each_in(core, object, card, &mut visit));
    }

    /// What the slot holds and the car that it is in, if it is old.
    #[inline]
    pub(crate) fn target(self, core: &HeapCore, yard: &Yard) -> Option<(Ref, CarId)> {
        let object = self.slot.get()?;
        Some((object, yard.car_at(core.arena.base().decode(object))?))
    }
}

/// The references from outside the old generation, by car. They are found once for all the steps of a pause.
#[derive(Default)]
pub(crate) struct Outside(HashMap<CarId, Vec<Incoming>>);

impl Outside {
    /// Looks through the roots, the mirrors that instances keep alive, and the young objects, which lie in `survivors`.
    pub(crate) fn gather(core: &HeapCore, yard: &Yard, world: &dyn World, survivors: &[Span]) -> Self {
        let mut outside = Self::default();
        let mut add_roots = |slots: &[Slot]| {
            for slot in slots {
                // SAFETY: a root stays where it is until the pause ends, and an `Outside` lasts no longer.
                outside.add(core, yard, Incoming { slot: unsafe { Slot::at(slot.address()) }, reference: None });
            }
        };
        (0..world.root_tasks()).for_each(|task| world.visit_roots(task, &mut add_roots));
        add_roots(core.arena.shapes().holders());
        for &span in survivors {
            core.arena
                .walk(span, |object| Incoming::for_each_in(core, object, span, |slot| outside.add(core, yard, slot)));
        }
        outside
    }

    pub(crate) fn add(&mut self, core: &HeapCore, yard: &Yard, incoming: Incoming) {
        if let Some((_, car)) = incoming.target(core, yard) {
            self.0.entry(car).or_default().push(incoming);
        }
    }

    pub(crate) fn references_to(&self, car: CarId) -> &[Incoming] {
        self.0.get(&car).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn take(&mut self, car: CarId) -> Vec<Incoming> {
        self.0.remove(&car).unwrap_or_default()
    }
}
