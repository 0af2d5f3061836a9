//! One step: frees the first train, or empties its first car.

use std::cmp::Reverse;

use merapi_gc_shared::{Discovered, HeapCore, SoftPolicy, Tracer};
use merapi_memory::{Ref, Slot, Span, World};

use crate::incoming::{Incoming, Outside};
use crate::yard::{CarId, Cards, Yard};

/// What a step did.
pub(crate) struct Outcome {
    /// The bytes that it went through. Freeing a train counts as one car.
    pub(crate) work_bytes: usize,
    /// Whether it enqueued references, which changes roots and dirties cards.
    pub(crate) enqueued: bool,
    /// Whether it ran out of cars to copy into. Nothing is lost, but only a full collection can go on from there.
    pub(crate) failed: bool,
}

pub(crate) struct Step<'a> {
    core: &'a HeapCore,
    yard: &'a mut Yard,
    soft: SoftPolicy,
    first_train: u64,
    /// Objects that have a new train, and whose slots are yet to be followed.
    unscanned: Vec<(Span, u64)>,
    /// Live objects for which there was no room.
    stranded: Vec<Ref>,
    /// The bytes that stay in the first train.
    kept_bytes: usize,
}

impl<'a> Step<'a> {
    /// Takes a step, unless the generation is empty.
    ///
    /// A program could hold up the first train for ever, by always referring to it but never to its first car. So after
    /// a step that takes nothing out of the train, `anchor` keeps one object that was referred to as a root (Seligmann
    /// and Grarup), until a step does.
    pub(crate) fn take(
        core: &'a HeapCore,
        yard: &'a mut Yard,
        world: &dyn World,
        outside: &mut Outside,
        anchor: &mut Option<Ref>,
    ) -> Option<Outcome> {
        let (first_train, cars) = yard.first_train().map(|(number, cars)| (number, Vec::from(cars.clone())))?;
        let (soft, unscanned, stranded) = (core.soft_policy(world), Vec::new(), Vec::new());
        let mut step = Self { core, yard, soft, first_train, unscanned, stranded, kept_bytes: 0 };
        let held = cars.iter().find_map(|&car| step.held_from_outside(car, outside));
        let condemned = step.yard.condemn(if held.is_some() { 1 } else { cars.len() });
        let bytes: usize = condemned.iter().map(|&car| step.yard.car(car).used.bytes()).sum();

        let roots: Vec<Incoming> = condemned.iter().flat_map(|&car| outside.take(car)).collect();
        let [foreign, internal] = step.take_remembered(&condemned);
        let mut discovered = Discovered::default();
        // What is certainly alive goes as far back as can be, and the rest to the latest train that refers to it.
        let last_train = step.yard.train_for_newcomers();
        roots.iter().for_each(|&root| step.follow(root, last_train, &mut discovered));
        if let Some(object) = anchor.filter(|&object| held.is_some() && step.is_condemned(object)) {
            step.evacuate(object, last_train);
        }
        step.drain(&mut discovered);
        for (train, card) in foreign.into_iter().chain(internal.into_iter().filter(|_| held.is_some())) {
            Incoming::for_each_on_card(core, card, |incoming| step.follow(incoming, train, &mut discovered));
            step.drain(&mut discovered);
        }
        let enqueued = discovered.process(core, world, &mut step);

        let was_futile = step.kept_bytes == bytes;
        *anchor = anchor.or(held).filter(|&object| was_futile && !step.is_condemned(object));
        step.free(&condemned);
        roots.into_iter().for_each(|root| outside.add(core, step.yard, root));
        let work_bytes = if held.is_some() { bytes } else { 0 }.max(step.yard.car_bytes());
        Some(Outcome { work_bytes, enqueued, failed: !step.stranded.is_empty() })
    }

    /// An object in a car of the first train that is strongly held from outside the train. Cards that are found to have
    /// no reference into the car are forgotten.
    fn held_from_outside(&mut self, car: CarId, outside: &Outside) -> Option<Ref> {
        let (core, yard, soft) = (self.core, &*self.yard, self.soft);
        let target =
            |incoming: Incoming| incoming.target(core, yard).filter(|target| target.1 == car).map(|target| target.0);
        let is_strong = |incoming: Incoming| {
            incoming.reference.is_none_or(|reference| soft.keeps_referent(core.arena.shapes(), reference))
        };
        let mut held =
            outside.references_to(car).iter().filter(|&&root| is_strong(root)).find_map(|&root| target(root));
        let (mut cards, mut stale) = (yard.car(car).foreign.iter(), Vec::new());
        while let (None, Some(&card)) = (held, cards.next()) {
            let mut refers = false;
            Incoming::for_each_on_card(core, yard.card_span(card), |incoming| {
                let object = target(incoming);
                refers |= object.is_some();
                held = held.or(object.filter(|_| is_strong(incoming)));
            });
            stale.extend((!refers).then_some(card));
        }
        stale.iter().for_each(|card| _ = self.yard.car_mut(car).foreign.remove(card));
        held
    }

    /// Takes the cards that refer into `cars` from other trains, latest first, and from their own, each with its train.
    fn take_remembered(&mut self, cars: &[CarId]) -> [Vec<(u64, Span)>; 2] {
        let (mut foreign, mut internal) = (Cards::default(), Cards::default());
        for &car in cars {
            let car = self.yard.car_mut(car);
            foreign.extend(std::mem::take(&mut car.foreign));
            internal.extend(std::mem::take(&mut car.internal));
        }
        let yard = &*self.yard;
        let sorted = |cards: Cards| {
            let spans = cards.into_iter().map(|card| yard.card_span(card));
            let mut cards: Vec<_> =
                spans.filter_map(|span| Some((yard.car(yard.car_at(span.start)?).train, span))).collect();
            cards.sort_unstable_by_key(|&(train, span)| (Reverse(train), span.start));
            cards
        };
        [foreign, internal].map(sorted)
    }

    #[inline]
    fn is_condemned(&self, object: Ref) -> bool {
        self.yard.car_at(self.core.arena.base().decode(object)).is_some_and(|car| self.yard.car(car).is_condemned)
    }

    /// Brings a slot up to date, moving what it holds to `train` if that is condemned and strongly held.
    #[inline]
    fn follow(&mut self, Incoming { slot, reference }: Incoming, train: u64, discovered: &mut Discovered) {
        let Some(mut object) = slot.get() else { return };
        if self.is_condemned(object) {
            if reference.is_some_and(|reference| discovered.note(self.core, reference, self.soft)) {
                return;
            }
            object = self.evacuate(object, train);
            slot.set(Some(object));
        }
        self.remember(slot, object);
    }

    fn evacuate(&mut self, reference: Ref, train: u64) -> Ref {
        let (arena, object) = (&self.core.arena, self.core.arena.object(reference));
        let header = object.header();
        if header.is_forwarded() {
            return header.forwardee(reference);
        }
        if let Some(car) = self.yard.car_at(object.address()).filter(|&car| self.yard.car(car).places > 1) {
            let used = self.yard.car(car).used;
            self.yard.couple(car, train);
            self.core.starts.for_each_in(arena, used, |object| self.arrive(arena.extent(object), train));
            return reference;
        }
        let extent = arena.extent(object);
        let Some(to) = self.yard.take(train, extent.bytes(), extent.bytes()) else {
            object.set_header(header.self_forwarded());
            self.stranded.push(reference);
            self.arrive(extent, train);
            return reference;
        };
        self.core.starts.record(to, self.yard.reserved());
        self.arrive(to, train);
        arena.move_object(object, to)
    }

    fn arrive(&mut self, object: Span, train: u64) {
        self.kept_bytes += if train == self.first_train { object.bytes() } else { 0 };
        self.unscanned.push((object, train));
    }

    fn drain(&mut self, discovered: &mut Discovered) {
        let core = self.core;
        while let Some((object, train)) = self.unscanned.pop() {
            Incoming::for_each_in(core, core.arena.object_at(object.start), object, |slot| {
                self.follow(slot, train, discovered)
            });
        }
    }

    /// Frees the condemned cars, but for those that have changed trains or hold stranded objects.
    fn free(&mut self, cars: &[CarId]) {
        let core = self.core;
        let emptied: Vec<CarId> = cars.iter().copied().filter(|&car| self.yard.car(car).is_condemned).collect();
        emptied.iter().for_each(|&car| core.starts.clear(self.yard.car(car).used));
        for object in self.stranded.iter().map(|&object| core.arena.object(object)) {
            object.set_header(object.header().restored());
            core.starts.record(core.arena.extent(object), self.yard.reserved());
            if let Some(car) = self.yard.car_at(object.address()).filter(|&car| self.yard.car(car).is_condemned) {
                self.yard.couple(car, self.first_train);
            }
        }
        for car in emptied {
            if self.yard.car(car).is_condemned {
                core.cards.clear(self.yard.car(car).used);
                self.yard.scrap(car);
            }
        }
    }
}

impl Tracer for Step<'_> {
    fn survivor(&self, object: Ref) -> Option<Ref> {
        if self.is_condemned(object) { self.core.arena.forwardee(object) } else { Some(object) }
    }

    #[inline]
    fn remember(&mut self, slot: &Slot, value: Ref) {
        let (slot, target, old) = (slot.address(), self.core.arena.base().decode(value), self.yard.reserved());
        if old.contains(target) {
            self.yard.remember(slot, target);
        } else if old.contains(slot) {
            self.core.cards.remember(slot);
        }
    }

    fn resurrect(&mut self, referent: &'static Slot, discovered: &mut Discovered) {
        let train = self.yard.train_for_newcomers();
        self.follow(Incoming { slot: referent, reference: None }, train, discovered);
        self.drain(discovered);
    }
}
