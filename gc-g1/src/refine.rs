//! Concurrent refinement: shortly before a pause, dirty cards are scanned so that it need not scan most of them.

use std::sync::atomic::Ordering;

use merapi_gc_shared::Card;
use merapi_memory::layout::CARD_BYTES;
use merapi_memory::{Address, Span};

use crate::collector::G1;
use crate::regions::Role;

/// How many objects the scan of one card counts as, against a step's budget.
const OBJECTS_PER_CARD: usize = 8;

impl G1 {
    /// Starts a pass over the card table.
    pub(crate) fn request_refinement(&self) {
        self.refinement_cursor.store(self.core.arena.span().start.0, Ordering::Relaxed);
    }

    pub(crate) fn cancel_refinement(&self) {
        self.refinement_cursor.store(0, Ordering::Relaxed);
    }

    pub(crate) fn is_refining(&self) -> bool {
        self.refinement_cursor.load(Ordering::Relaxed) != 0
    }

    pub(crate) fn refine_some(&self) {
        let (core, budget) = (&*self.core, self.core.step_budget());
        let (mut cursor, mut runs) = (Address(self.refinement_cursor.load(Ordering::Relaxed)), Vec::new());
        if cursor.0 == 0 {
            return;
        }
        let Some(window) = self.next_old_window(&mut cursor, budget.div_ceil(OBJECTS_PER_CARD) * CARD_BYTES) else {
            return self.cancel_refinement();
        };
        self.refinement_cursor.store(cursor.0, Ordering::Relaxed);
        core.cards.take_dirty(window, &mut runs);
        let cards = core.prefetching(&runs).flat_map(|run| (run.start.0..run.end.0).step_by(CARD_BYTES));
        cards.for_each(|card| self.refine(Span::at(Address(card), CARD_BYTES)));
    }

    /// Puts a card in the remembered sets that need it, and cleans it unless it refers to a young object.
    fn refine(&self, card: Span) {
        let mut refers_to_young = false;
        self.core.for_each_old_slot(card, |slot| {
            refers_to_young |= slot.get().is_some_and(|value| !self.regions.remember(slot, value).is_old());
        });
        if !refers_to_young {
            self.core.cards.exchange(card.start, Card::Remembered, Card::Clean);
        }
    }

    /// Checks that the card table and the remembered sets cover every reference that a pause relies on them for.
    pub(crate) fn verify_remembered_sets(&self) -> Result<(), String> {
        let (core, regions) = (&*self.core, &*self.regions);
        let complete_set = |index| {
            let remembered = &regions.get(index).remembered;
            (regions.role(index).has_remembered_set() && remembered.is_complete()).then(|| remembered.to_sorted())
        };
        let (sets, mut outcome): (Vec<_>, _) = ((0..regions.count()).map(complete_set).collect(), Ok(()));
        for index in regions.with(Role::is_old) {
            core.for_each_old_slot(regions.used(index), |slot| {
                let Some(value) = slot.get().filter(|_| core.cards.is_clean(slot.address())) else { return };
                let (target, card) = (regions.index_of(value), core.cards.index(slot.address()) as u32);
                let is_missing =
                    target != index && sets[target].as_ref().is_some_and(|set| set.binary_search(&card).is_err());
                if is_missing || regions.role(target).is_young() {
                    let role = regions.role(target);
                    outcome = Err(format!(
                        "nothing remembers the slot at {:?}, which refers to a {role:?} region",
                        slot.address()
                    ));
                }
            });
        }
        outcome
    }
}
