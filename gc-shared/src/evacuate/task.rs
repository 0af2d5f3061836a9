//! The unit of work in an evacuation: a slot in the heap, or a run of them, in one word.
#![allow(unsafe_code)]

use merapi_memory::{Address, Slot};

/// User addresses on x86-64 Linux fit below this bit.
const COUNT_SHIFT: u32 = 48;

/// The address of a slot and, if it starts a run, the run's length.
#[derive(Clone, Copy)]
pub(super) struct Task(usize);

impl Task {
    #[inline(always)]
    pub(super) fn slot(slot: &'static Slot) -> Self {
        Self(slot.address().0)
    }

    pub(super) fn run(slots: &'static [Slot]) -> Self {
        assert!((1..1 << (usize::BITS - COUNT_SHIFT)).contains(&slots.len()));
        Self(slots[0].address().0 | slots.len() << COUNT_SHIFT)
    }

    /// The slot, or the first of the run.
    #[inline(always)]
    pub(super) fn first(self) -> &'static Slot {
        // SAFETY: both constructors took this slot by reference.
        unsafe { Slot::at(Address(self.0 & ((1 << COUNT_SHIFT) - 1))) }
    }

    #[inline(always)]
    pub(super) fn as_run(self) -> Option<&'static [Slot]> {
        let count = self.0 >> COUNT_SHIFT;
        // SAFETY: `run` took these slots by reference.
        (count > 0).then(|| unsafe { std::slice::from_raw_parts(self.first().address().as_ptr(), count) })
    }
}
