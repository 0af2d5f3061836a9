//! The card table: a byte for every 512 bytes of heap, which the barrier sets.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64};

use merapi_memory::layout::{CARD_BYTES, CARD_DIRTY, CARD_SHIFT};
use merapi_memory::{Address, ConfigError, Span, Table};

/// The most cards in one run, so that workers share a long stretch of dirty cards.
const RUN_CARDS: usize = 16;
/// How many cards a search skips at a time: a cache line of them.
const GROUP_CARDS: usize = 64;

/// What a card says about its part of the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Card {
    /// It holds no reference that the next young collection needs.
    Clean = 0,
    /// A mutator has stored to it since a collector last looked.
    Dirty = CARD_DIRTY,
    /// A collector has seen its stores, but the next young collection must scan it.
    Remembered = 2,
}

/// The cards of one heap.
pub struct CardTable {
    cards: Table<AtomicU8>,
    origin: Address,
}

impl CardTable {
    /// A table of clean cards.
    pub fn new(heap: Span) -> Result<Self, ConfigError> {
        let cards = heap.bytes().div_ceil(CARD_BYTES).next_multiple_of(GROUP_CARDS);
        Ok(Self { cards: Table::new(cards)?, origin: heap.start })
    }

    /// The value of [`Description::card_table`](merapi_memory::Description::card_table).
    pub fn biased_address(&self) -> usize {
        Address::of(self.cards.as_ptr()).0.wrapping_sub(self.origin.0 >> CARD_SHIFT)
    }

    /// The number of the card that covers `address`.
    #[inline(always)]
    pub fn index(&self, address: Address) -> usize {
        (address - self.origin) >> CARD_SHIFT
    }

    /// The memory that a card covers.
    #[inline(always)]
    pub fn span_of(&self, index: usize) -> Span {
        Span::at(self.origin + (index << CARD_SHIFT), CARD_BYTES)
    }

    fn indices(&self, span: Span) -> std::ops::Range<usize> {
        if span.is_empty() { 0..0 } else { self.index(span.start)..self.index(span.end - 1) + 1 }
    }

    /// Whether the next young collection will skip `address`.
    #[inline(always)]
    pub fn is_clean(&self, address: Address) -> bool {
        self.cards[self.index(address)].load(Relaxed) == Card::Clean as u8
    }

    /// Whether a mutator has stored near `address` since a collector last looked.
    pub fn is_dirty(&self, address: Address) -> bool {
        self.cards[self.index(address)].load(Relaxed) == Card::Dirty as u8
    }

    /// Sets the card that covers `address`.
    #[inline(always)]
    pub fn set(&self, address: Address, card: Card) {
        self.cards[self.index(address)].store(card as u8, Release);
    }

    /// In a pause: makes the next young collection scan `address`.
    #[inline(always)]
    pub fn remember(&self, address: Address) {
        if self.is_clean(address) {
            self.set(address, Card::Remembered);
        }
    }

    /// Dirties the cards that `span` touches.
    pub fn dirty(&self, span: Span) {
        self.cards[self.indices(span)].iter().for_each(|card| card.store(Card::Dirty as u8, Release));
    }

    /// In a pause: cleans the cards that `span` touches.
    pub fn clear(&self, span: Span) {
        self.cards.clear(self.indices(span));
    }

    /// Changes a card unless a mutator has changed it first, and orders later reads of the heap after that.
    #[inline]
    pub fn exchange(&self, address: Address, from: Card, to: Card) -> bool {
        self.cards[self.index(address)].compare_exchange(from as u8, to as u8, SeqCst, Relaxed).is_ok()
    }

    /// Visits the cards that `span` touches and that have any of `bits` set.
    #[inline(always)]
    fn for_each_with(&self, span: Span, bits: u8, mut visit: impl FnMut(usize)) {
        // SAFETY: the table is page-aligned, and both types are plain atomic integers. Mixed-size atomic accesses are
        // coherent on every supported processor.
        let (_, words, _) = unsafe { self.cards.align_to::<AtomicU64>() };
        let (wanted, mask) = (self.indices(span), u64::from_ne_bytes([bits; 8]));
        let groups = words.as_chunks::<{ GROUP_CARDS / 8 }>().0;
        let (first, end) = (wanted.start / GROUP_CARDS, wanted.end.div_ceil(GROUP_CARDS));
        for (number, group) in (first..).zip(&groups[first..end]) {
            if group.iter().fold(0, |any, word| any | word.load(Relaxed)) & mask == 0 {
                continue;
            }
            for (first_card, word) in (number * GROUP_CARDS..).step_by(8).zip(group) {
                let mut cards = u64::from_le(word.load(Relaxed)) & mask;
                while cards != 0 {
                    let index = first_card + cards.trailing_zeros() as usize / 8;
                    if wanted.contains(&index) {
                        visit(index);
                    }
                    cards &= cards - 1;
                }
            }
        }
    }

    fn extend_runs(&self, runs: &mut Vec<Span>, index: usize) {
        let card = self.span_of(index);
        match runs.last_mut() {
            Some(run) if run.end == card.start && run.bytes() < RUN_CARDS * CARD_BYTES => run.end = card.end,
            _ => runs.push(card),
        }
    }

    /// While nobody else writes cards: cleans those that `span` touches, and adds what was not clean to `runs`.
    pub fn take(&self, span: Span, runs: &mut Vec<Span>) {
        self.for_each_with(span, Card::Dirty as u8 | Card::Remembered as u8, |index| {
            self.cards[index].store(Card::Clean as u8, Relaxed);
            self.extend_runs(runs, index);
        });
    }

    /// Turns the dirty cards that `span` touches into remembered ones, and adds them to `runs`. Mutators may be running.
    pub fn take_dirty(&self, span: Span, runs: &mut Vec<Span>) {
        self.for_each_with(span, Card::Dirty as u8, |index| {
            self.cards[index].store(Card::Remembered as u8, Relaxed);
            self.extend_runs(runs, index);
        });
        // A store whose card mark was overwritten above must be visible to the scan that follows.
        std::sync::atomic::fence(SeqCst);
    }
}
