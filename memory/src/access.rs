//! Every way in which a mutator reads or writes references in the heap, each with its barrier.
//!
//! In all of them `object` is the object that holds `slot`. None of them collects or blocks.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU8, Ordering, fence};

use crate::layout::{CARD_DIRTY, CARD_SHIFT, HEADER_BYTES};
use crate::{Address, Barrier, BarrierHooks, Mutator, Object, Ref, ShapeKind, ShapeTable, Slot, Span};

impl Mutator {
    /// Reads a field or an element. Volatile reads need nothing more.
    #[inline(always)]
    pub fn load(&self, slot: &Slot) -> Option<Ref> {
        Ref::from_bits(slot.0.load(Ordering::SeqCst))
    }

    /// Reads a referent or a weak root, such as an interned string or a JNI weak global, and keeps the result alive.
    /// To compare one without keeping it alive, use [`Self::load`].
    #[inline(always)]
    pub fn load_weak(&self, slot: &Slot) -> Option<Ref> {
        let value = slot.get();
        if self.has_slow_stores() {
            self.keep_alive(value);
        }
        value
    }

    /// Writes a field or an element, with release ordering.
    #[inline(always)]
    pub fn store(&self, object: Object, slot: &Slot, value: Option<Ref>) {
        if self.has_slow_stores() {
            return store_slow(self, object, slot, value);
        }
        slot.set(value);
        self.mark_card(slot.address());
    }

    /// Writes a volatile field.
    #[inline(always)]
    pub fn store_volatile(&self, object: Object, slot: &Slot, value: Option<Ref>) {
        self.swap(object, slot, value);
    }

    /// Writes a slot and returns what it held, in one atomic step.
    #[inline(always)]
    pub fn swap(&self, object: Object, slot: &Slot, value: Option<Ref>) -> Option<Ref> {
        let old = slot.swap(value);
        self.stored(object, slot, old, value);
        old
    }

    /// Writes a slot if it holds `expected`, and returns what it held.
    #[inline(always)]
    pub fn compare_exchange(
        &self,
        object: Object,
        slot: &Slot,
        expected: Option<Ref>,
        value: Option<Ref>,
    ) -> Option<Ref> {
        let found = slot.compare_exchange(expected, value);
        if found == expected {
            self.stored(object, slot, found, value);
        }
        found
    }

    /// Clears a `Reference`'s referent without keeping the old referent alive.
    #[inline]
    pub fn clear_referent(&self, slot: &Slot) {
        slot.set(None);
    }

    /// Copies `from` over `to`, which is as long, lies in `object` and may overlap `from`.
    #[inline]
    pub fn copy_refs(&self, object: Object, from: &[Slot], to: &[Slot]) {
        assert_eq!(from.len(), to.len());
        if self.has_slow_stores() {
            match self.called_hooks() {
                Some(hooks) => hooks.before_copy(self, object, to),
                None if self.barrier == Barrier::SnapshotAndCard => to.iter().for_each(|slot| self.log(slot.get())),
                None => {}
            }
        }
        // SAFETY: both slices are this long and slots are cells. `memmove` does not tear aligned 32-bit words.
        unsafe { std::ptr::copy(from.as_ptr(), to.as_ptr().cast_mut(), to.len()) };
        match self.called_hooks() {
            Some(hooks) => hooks.after_copy(self, object, to),
            None => self.mark_cards(Span::at(Address::of(to.as_ptr()), size_of_val(to))),
        }
    }

    /// Copies everything but the header from `original` to `copy`, a new object of the same shape and size.
    pub fn clone_into(&self, shapes: &ShapeTable, original: Object, copy: Object) {
        let shape = shapes.get(original.shape());
        let bytes = shapes.size_with(original, shape);
        assert!(copy.shape() == original.shape() && shapes.size_with(copy, shape) == bytes);
        let body = Span::new(copy.address() + HEADER_BYTES, copy.address() + bytes);
        // SAFETY: the two objects are equally large. `memmove` does not tear aligned words.
        unsafe {
            std::ptr::copy((original.address() + HEADER_BYTES).as_ptr::<u8>(), body.start.as_ptr(), body.bytes())
        };
        if shape.is_leaf() {
            return;
        }
        if shape.kind() == ShapeKind::Reference {
            self.load_weak(shapes.referent(copy));
        }
        match self.called_hooks() {
            Some(hooks) => shapes.for_each_slot(copy, shape, |slot| hooks.stored(self, copy, slot, None, slot.get())),
            None => self.mark_cards(body),
        }
    }

    #[inline(always)]
    fn has_slow_stores(&self) -> bool {
        self.slow_stores.load(Ordering::Relaxed)
    }

    #[inline(always)]
    fn called_hooks(&self) -> Option<&dyn BarrierHooks> {
        if matches!(self.barrier, Barrier::Call { .. }) { self.hooks.as_deref() } else { None }
    }

    #[inline(always)]
    fn stored(&self, object: Object, slot: &Slot, old: Option<Ref>, new: Option<Ref>) {
        if self.has_slow_stores() { self.stored_slow(object, slot, old, new) } else { self.mark_card(slot.address()) }
    }

    fn stored_slow(&self, object: Object, slot: &Slot, old: Option<Ref>, new: Option<Ref>) {
        if let Some(hooks) = self.called_hooks() {
            hooks.stored(self, object, slot, old, new);
        } else if self.barrier.marks_cards() {
            if self.has_slow_stores() {
                self.log(old);
            }
            self.mark_card(slot.address());
        }
    }

    #[cold]
    fn keep_alive(&self, value: Option<Ref>) {
        match (self.called_hooks(), value) {
            (Some(hooks), Some(value)) => hooks.weakly_read(self, value),
            _ if self.barrier == Barrier::SnapshotAndCard => self.log(value),
            _ => {}
        }
    }

    /// Needs a barrier that marks cards, and an address in the heap.
    #[inline(always)]
    fn mark_card(&self, address: Address) {
        let card = Address(self.card_table.wrapping_add(address.0 >> CARD_SHIFT));
        // SAFETY: a collector whose barrier marks cards supplies a table that covers its whole heap.
        unsafe { AtomicU8::from_ptr(card.as_ptr()) }.store(CARD_DIRTY, Ordering::Release);
    }

    #[inline]
    fn mark_cards(&self, span: Span) {
        if self.barrier.marks_cards() && !span.is_empty() {
            fence(Ordering::Release);
            for card in span.start.0 >> CARD_SHIFT..=(span.end.0 - 1) >> CARD_SHIFT {
                self.mark_card(Address(card << CARD_SHIFT));
            }
        }
    }
}

/// Performs a whole store, with its barrier. It is right under every barrier, at any time.
#[inline(never)]
pub extern "C" fn store_slow(mutator: &Mutator, object: Object, slot: &Slot, value: Option<Ref>) {
    let old = slot.get();
    slot.set(value);
    mutator.stored_slow(object, slot, old, value);
}

/// Keeps alive the result of a weak read or, under [`Barrier::SnapshotAndCard`], a value that a store overwrites.
/// Call it only while the byte at [`Mutator::SLOW_STORES_OFFSET`] is set.
#[inline(never)]
pub extern "C" fn log_old_value_slow(mutator: &Mutator, value: Option<Ref>) {
    mutator.keep_alive(value);
}
