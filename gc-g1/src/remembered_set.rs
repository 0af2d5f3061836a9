//! The cards, elsewhere in the old generation, that may refer into one region.

use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;

const NO_CARD: u32 = u32::MAX;

#[derive(Default)]
struct Cards {
    list: Vec<u32>,
    /// How long the list was when it last had no duplicates.
    distinct: usize,
    /// Whether references that predate the set are still to be added.
    incomplete: bool,
}

/// A complete set, together with the cards that are not clean, covers every reference from another old region.
pub(crate) struct RememberedSet {
    cards: Mutex<Cards>,
    /// Scans go in order of address, so most duplicates are of the last card added.
    last: AtomicU32,
}

impl RememberedSet {
    pub(crate) fn new() -> Self {
        Self { cards: Mutex::default(), last: AtomicU32::new(NO_CARD) }
    }

    #[inline]
    pub(crate) fn add(&self, card: usize) {
        let card = card as u32;
        if self.last.load(Ordering::Relaxed) != card {
            let cards = &mut *self.cards.lock();
            self.last.store(card, Ordering::Relaxed);
            cards.list.push(card);
            if cards.list.len() > 4 * cards.distinct + 64 {
                cards.list.sort_unstable();
                cards.list.dedup();
                cards.distinct = cards.list.len();
            }
        }
    }

    /// Empties the set.
    pub(crate) fn take(&self) -> Vec<u32> {
        self.last.store(NO_CARD, Ordering::Relaxed);
        std::mem::take(&mut *self.cards.lock()).list
    }

    /// How many cards it lists, duplicates included.
    pub(crate) fn len(&self) -> usize {
        self.cards.lock().list.len()
    }

    pub(crate) fn to_sorted(&self) -> Vec<u32> {
        let mut list = self.cards.lock().list.clone();
        list.sort_unstable();
        list
    }

    pub(crate) fn is_complete(&self) -> bool {
        !self.cards.lock().incomplete
    }

    pub(crate) fn set_complete(&self, complete: bool) {
        self.cards.lock().incomplete = !complete;
    }
}
