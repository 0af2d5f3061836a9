//! The barrier as a value: the collector states it, and the runtime, the interpreter and the compiler read it.

use crate::{Mutator, Object, Ref, Slot};

/// What must accompany a store of a reference into the heap. Plain loads need nothing.
///
/// Code that is not specialised to a barrier, such as an interpreter, can serve them all with one test: if the byte at
/// [`Mutator::SLOW_STORES_OFFSET`] is zero, do as for [`Barrier::Card`], and otherwise call [`store_slow`](crate::store_slow).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    /// Nothing.
    None,
    /// After the store, and in that order, write [`CARD_DIRTY`](crate::layout::CARD_DIRTY) to the slot's card.
    /// A store of null may skip it.
    Card,
    /// As [`Barrier::Card`]. Besides, while the byte at [`Mutator::SLOW_STORES_OFFSET`] is set, pass the value that a
    /// store overwrites, and the result of a weak read, to [`log_old_value_slow`](crate::log_old_value_slow).
    /// That byte changes only while the mutator is stopped.
    SnapshotAndCard,
    /// Every store and weak read goes to the collector's [`BarrierHooks`], by way of the methods of [`Mutator`].
    Call {
        /// See [`Barrier::fresh_objects_skip`].
        fresh_objects_skip: bool,
    },
}

impl Barrier {
    /// Whether stores dirty cards.
    #[inline(always)]
    pub const fn marks_cards(self) -> bool {
        matches!(self, Self::Card | Self::SnapshotAndCard)
    }

    /// Whether the first store to a slot of a fresh object needs no barrier. An object is fresh from its allocation to
    /// its thread's next safepoint, if it is no larger than [`FRESH_OBJECT_MAX_BYTES`](crate::layout::FRESH_OBJECT_MAX_BYTES).
    pub const fn fresh_objects_skip(self) -> bool {
        !matches!(self, Self::Call { fresh_objects_skip: false })
    }
}

/// The out-of-line part of a barrier. No method may collect, or wait for a collection.
pub trait BarrierHooks: Send + Sync {
    /// Under [`Barrier::SnapshotAndCard`]: takes a batch of overwritten or weakly read references.
    fn logged(&self, _references: Vec<Ref>) {}

    /// Under [`Barrier::Call`]: `slot`, in `object`, has just changed from `old` to `new`.
    fn stored(&self, _mutator: &Mutator, _object: Object, _slot: &Slot, _old: Option<Ref>, _new: Option<Ref>) {}

    /// Under [`Barrier::Call`]: a bulk copy is about to overwrite `slots`, in `object`.
    fn before_copy(&self, _mutator: &Mutator, _object: Object, _slots: &[Slot]) {}

    /// Under [`Barrier::Call`]: a bulk copy has just overwritten `slots`, in `object`.
    fn after_copy(&self, _mutator: &Mutator, _object: Object, _slots: &[Slot]) {}

    /// Under [`Barrier::Call`]: a weak read has just made `value` strongly reachable.
    fn weakly_read(&self, _mutator: &Mutator, _value: Ref) {}
}
