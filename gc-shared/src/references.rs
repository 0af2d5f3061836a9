//! Soft, weak, final and phantom references, and weak roots: one implementation for every collection.

use merapi_memory::{Object, Ref, ShapeTable, Slot, Strength, World};
use parking_lot::Mutex;

use crate::cpu::prefetch;
use crate::{Card, HeapCore};

/// How many references a worker takes at a time.
const BATCH: usize = 1024;
/// How far ahead of its use a reference, and then its referent, is prefetched.
const LOOKAHEAD: usize = 8;

/// Which soft references a collection may clear.
#[derive(Clone, Copy, Debug)]
pub struct SoftPolicy {
    /// Those that were last used before this time.
    used_before: i64,
}

impl SoftPolicy {
    /// Every one: the last resort before `OutOfMemoryError`.
    pub const CLEAR_ALL: Self = Self { used_before: i64::MAX };

    /// Those that have gone unused for `millis`.
    pub(crate) fn unused_for(world: &dyn World, millis: usize) -> Self {
        Self { used_before: world.soft_reference_clock().saturating_sub_unsigned(millis as u64) }
    }

    /// Whether the referent of a `Reference` counts as strongly held: by a soft one that was used lately, or by a final
    /// one whose finalizer is due.
    #[inline]
    pub fn keeps_referent(self, shapes: &ShapeTable, reference: Object) -> bool {
        match shapes.reference_fields(reference.shape()).strength {
            Strength::Soft => shapes.soft_timestamp(reference) >= self.used_before,
            Strength::Final => shapes.reference_links(reference).0.get().is_some(),
            Strength::Weak | Strength::Phantom => false,
        }
    }
}

/// The references that a trace has met, and whose referents it has not followed. One that was scanned again is
/// listed again.
#[derive(Default)]
pub struct Discovered {
    /// Soft and weak ones.
    weak: Vec<Ref>,
    finals: Vec<Ref>,
    phantoms: Vec<Ref>,
}

impl Discovered {
    /// Notes a reference, or says that its referent counts as strongly held in this collection.
    #[inline]
    pub(crate) fn discover(&mut self, shapes: &ShapeTable, object: Object, reference: Ref, soft: SoftPolicy) -> bool {
        if soft.keeps_referent(shapes, object) {
            return false;
        }
        let list = match shapes.reference_fields(object.shape()).strength {
            Strength::Soft | Strength::Weak => &mut self.weak,
            Strength::Final => &mut self.finals,
            Strength::Phantom => &mut self.phantoms,
        };
        list.push(reference);
        true
    }

    pub(crate) fn len(&self) -> usize {
        self.weak.len() + self.finals.len() + self.phantoms.len()
    }

    pub(crate) fn lists(&mut self) -> [&mut Vec<Ref>; 3] {
        [&mut self.weak, &mut self.finals, &mut self.phantoms]
    }

    pub(crate) fn absorb(&mut self, mut other: Self) {
        for (list, more) in self.lists().into_iter().zip(other.lists()) {
            if list.is_empty() { std::mem::swap(list, more) } else { list.append(more) }
        }
    }
}

/// A trace that has run out of strong references to follow.
pub(crate) trait Trace: Sync {
    /// Where an object is now, if the trace has found it alive.
    fn survivor(&self, object: Ref) -> Option<Ref>;

    /// Notes that a slot in the heap holds a survivor.
    fn remember(&self, _slot: &Slot, _value: Ref) {}

    /// Notes that references have joined the pending list.
    fn enqueued(&self) {}

    /// Traces from these references' referents.
    fn resurrect(&self, references: &[Ref]) -> Discovered;
}

/// Updates each slot to what `survivor` says of its object, or clears it.
#[inline]
pub fn update_weak_roots(slots: &[Slot], survivor: impl Fn(Ref) -> Option<Ref>) {
    for slot in slots {
        if let Some(object) = slot.get() {
            let survivor = survivor(object);
            if survivor != Some(object) {
                slot.set(survivor);
            }
        }
    }
}

/// Decides the fate of discovered references in the order that Java specifies, and then that of weak roots.
pub(crate) struct ReferenceProcessor<'a, T> {
    pub(crate) core: &'a HeapCore,
    pub(crate) world: &'a dyn World,
    pub(crate) trace: &'a T,
    pub(crate) workers: usize,
}

impl<T: Trace> ReferenceProcessor<'_, T> {
    pub(crate) fn process(&self, discovered: Discovered) {
        self.process_references(discovered);
        self.world.visit_weak_roots(&mut |slots| update_weak_roots(slots, |object| self.trace.survivor(object)));
    }

    pub(crate) fn process_references(&self, mut discovered: Discovered) {
        let (arena, shapes) = (&self.core.arena, self.core.arena.shapes());
        // What a finalizer can reach may include more references.
        loop {
            self.clear_dead(&std::mem::take(&mut discovered.weak));
            let mut due = std::mem::take(&mut discovered.finals);
            due.sort_unstable();
            due.dedup();
            due.retain(|&reference| self.has_dead_referent(reference));
            if due.is_empty() {
                break;
            }
            discovered.absorb(self.trace.resurrect(&due));
            for &reference in &due {
                self.link(shapes.reference_links(arena.object(reference)).0, Some(reference));
            }
            self.enqueue(&due, &Mutex::new(()));
        }
        self.clear_dead(&discovered.phantoms);
    }

    /// Updates a referent that is alive.
    #[inline(always)]
    fn has_dead_referent(&self, reference: Ref) -> bool {
        let slot = self.core.arena.shapes().referent(self.core.arena.object(reference));
        let Some(referent) = slot.get() else { return false };
        let Some(survivor) = self.trace.survivor(referent) else { return true };
        slot.set(Some(survivor));
        self.trace.remember(slot, survivor);
        false
    }

    fn clear_dead(&self, references: &[Ref]) {
        let (arena, shapes) = (&self.core.arena, self.core.arena.shapes());
        let pending_list = Mutex::new(());
        self.core.workers.for_each(self.workers, references.len().div_ceil(BATCH), &|batch| {
            let batch = &references[batch * BATCH..references.len().min((batch + 1) * BATCH)];
            let mut cleared = Vec::with_capacity(batch.len());
            for (index, &reference) in batch.iter().enumerate() {
                if let Some(&later) = batch.get(index + 2 * LOOKAHEAD) {
                    prefetch(arena.base().decode(later));
                }
                if let Some(referent) =
                    batch.get(index + LOOKAHEAD).and_then(|&soon| shapes.referent(arena.object(soon)).get())
                {
                    prefetch(arena.base().decode(referent));
                }
                if self.has_dead_referent(reference) && self.clear(shapes.referent(arena.object(reference))) {
                    cleared.push(reference);
                }
            }
            self.enqueue(&cleared, &pending_list);
        });
    }

    /// Clears a referent, unless another worker has just done so.
    #[inline(always)]
    fn clear(&self, referent: &Slot) -> bool {
        if self.workers > 1 {
            return referent.swap(None).is_some();
        }
        referent.set(None);
        true
    }

    fn enqueue(&self, references: &[Ref], pending_list: &Mutex<()>) {
        let Some(&head) = references.first() else { return };
        self.trace.enqueued();
        let rest = {
            let _alone = pending_list.lock();
            self.world.swap_pending_references(head)
        };
        let successors = references[1..].iter().copied().map(Some).chain([rest]);
        for (&reference, next) in references.iter().zip(successors) {
            self.link(self.core.arena.shapes().reference_links(self.core.arena.object(reference)).1, next);
        }
    }

    /// Stores as a mutator would, so that every remembered set and concurrent mark hears of it.
    fn link(&self, slot: &Slot, value: Option<Ref>) {
        slot.set(value);
        self.core.cards.set(slot.address(), Card::Dirty);
    }
}
