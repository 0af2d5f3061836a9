//! Finding the references in parts of the old generation.

use merapi_memory::layout::{CARD_BYTES, OBJECT_ALIGNMENT, REF_BYTES};
use merapi_memory::{Address, Slot, Span};

use crate::cpu::{CACHE_LINE_BYTES, GROUP_SLOTS, prefetch};
use crate::{HeapCore, RefRange};

/// How many runs ahead of a scan cards are prefetched.
const LOOKAHEAD: usize = 3;
const CARD_SLOTS: u32 = (CARD_BYTES / REF_BYTES) as u32;
const _: () = assert!(CARD_SLOTS == u128::BITS);

impl HeapCore {
    /// Goes through runs of cards, prefetching the first card of each a little before its turn.
    #[inline(always)]
    pub fn prefetching<'a>(&'a self, runs: &'a [Span]) -> impl Iterator<Item = Span> + 'a {
        runs.iter().enumerate().map(move |(index, &run)| {
            if let Some(later) = runs.get(index + LOOKAHEAD) {
                self.starts.prefetch(later.start);
                // The line before the card usually holds the header of the object that reaches into it.
                (0..=CARD_BYTES)
                    .step_by(CACHE_LINE_BYTES)
                    .for_each(|offset| prefetch(later.start - CACHE_LINE_BYTES + offset));
            }
            run
        })
    }

    /// Visits the reference slots, referents included, that lie in `span` of the old generation.
    #[inline(always)]
    pub fn for_each_old_slot<'a>(&self, span: Span, mut visit: impl FnMut(&'a Slot)) {
        let shapes = self.arena.shapes();
        self.starts.for_each_near(
            &self.arena,
            span,
            #[inline(always)]
            |object| shapes.for_each_slot_in(object, shapes.get(object.shape()), span, &mut visit),
        );
    }

    /// Visits the slots in a run of cards that hold a reference in `wanted`, and perhaps other slots.
    ///
    /// It looks for words that have such bits first, and then only at the objects around those. Few have any.
    #[inline(always)]
    pub(crate) fn scan_cards<'a>(&self, run: Span, wanted: RefRange, mut visit: impl FnMut(&'a Slot)) {
        let shapes = self.arena.shapes();
        for card in (run.start.0..run.end.0).step_by(CARD_BYTES).map(Address) {
            let groups = self.arena.words(Span::at(card, CARD_BYTES)).as_chunks::<GROUP_SLOTS>().0;
            let mut found = groups
                .iter()
                .rev()
                .fold(0u128, |found, group| found << GROUP_SLOTS | u128::from(wanted.matches(group)));
            let last_end = card + (CARD_SLOTS - found.leading_zeros()) as usize * REF_BYTES;
            while found != 0 {
                let word = card + found.trailing_zeros() as usize * REF_BYTES;
                let mut end = word + REF_BYTES;
                // If the object ends before the word, that is in a header or in free memory.
                if let Some(object) = self.starts.before(&self.arena, word.align_down(OBJECT_ALIGNMENT)) {
                    let shape = shapes.get(object.shape());
                    end = (object.address() + shapes.size_with(object, shape)).clamp(end, last_end);
                    shapes.for_each_slot_in(object, shape, Span::new(word, end), &mut visit);
                }
                found &= u128::MAX.checked_shl(((end - card) / REF_BYTES) as u32).unwrap_or(0);
            }
        }
    }
}
