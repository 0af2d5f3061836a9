//! A range of references, and a search for slots that hold one.

use merapi_memory::{HeapBase, Ref, Slot, Span};

use crate::cpu::{GROUP_SLOTS, slots_within};

/// The references into one span of the heap.
#[derive(Clone, Copy, Debug)]
pub struct RefRange {
    first: u32,
    count: u32,
}

impl RefRange {
    /// Everything but null.
    pub const ALL: Self = Self { first: 1, count: u32::MAX };

    /// The references into `span`.
    pub fn of(base: HeapBase, span: Span) -> Self {
        let first = base.encode(span.start).bits();
        Self { first, count: base.encode(span.end).bits() - first }
    }

    /// Whether `object` is in the range.
    #[inline(always)]
    pub fn contains(self, object: Ref) -> bool {
        object.bits().wrapping_sub(self.first) < self.count
    }

    /// Whether `slot` holds a reference in the range.
    #[inline(always)]
    pub(crate) fn holds(self, slot: &Slot) -> bool {
        Ref::to_bits(slot.get()).wrapping_sub(self.first) < self.count
    }

    /// A bit for each slot that holds a reference in the range.
    #[inline(always)]
    pub(crate) fn matches(self, group: &[Slot; GROUP_SLOTS]) -> u16 {
        slots_within(group, self.first, self.count)
    }

    /// Visits, last first, the slots that hold a reference in the range, and perhaps a few others.
    #[inline(always)]
    pub(crate) fn for_each_backwards<'a>(self, slots: &'a [Slot], mut visit: impl FnMut(&'a Slot)) {
        let (groups, rest) = slots.as_chunks::<GROUP_SLOTS>();
        rest.iter().rev().for_each(&mut visit);
        for group in groups.iter().rev() {
            let mut found = self.matches(group);
            while let Some(index) = found.checked_ilog2() {
                visit(&group[index as usize]);
                found ^= 1 << index;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_agrees_with_the_test_at_every_edge() {
        let values = [0, 1, 9, 10, 11, 0x7fff_ffff, 0x8000_0000, 0x8000_0009, 0x8000_000a, u32::MAX];
        let group: [Slot; GROUP_SLOTS] =
            std::array::from_fn(|index| Slot::new(Ref::from_bits(values[index * 3 % values.len()])));
        for range in [
            RefRange::ALL,
            RefRange { first: 10, count: 0x8000_0000 },
            RefRange { first: 10, count: 1 },
            RefRange { first: 9, count: 0 },
        ] {
            for (index, slot) in group.iter().enumerate() {
                assert_eq!(
                    range.matches(&group) >> index & 1 == 1,
                    slot.get().is_some_and(|object| range.contains(object))
                );
            }
        }
    }
}
