//! How the flags divide a heap into generations and spaces.

use merapi_memory::layout::MAX_HEAP_BYTES;
use merapi_memory::{Address, HeapConfig, PAGE_BYTES, Span};

/// The least that a generation can be.
const SMALLEST_GENERATION_BYTES: usize = 8 * PAGE_BYTES;
/// Every run that fills eden once pays for all of it in memory, so a generation that can grow by itself starts small.
const FIRST_ADAPTIVE_YOUNG_BYTES: usize = 15 << 20;

fn whole_pages(bytes: usize) -> usize {
    (bytes / PAGE_BYTES).max(1) * PAGE_BYTES
}

/// The capacities of the young generation's spaces, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct YoungSizes {
    /// Eden's.
    pub eden: usize,
    /// Each survivor space's.
    pub survivor: usize,
}

impl YoungSizes {
    /// Divides `total` bytes, given about how large a survivor space should be.
    pub fn with_survivor(total: usize, survivor: usize) -> Self {
        let survivor = whole_pages(survivor.min(total / 3));
        Self { eden: whole_pages(total - 2 * survivor), survivor }
    }

    /// The whole generation's size.
    pub fn total(self) -> usize {
        self.eden + 2 * self.survivor
    }
}

/// The sizes that a heap of two generations starts at, and can grow to.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The young generation at the start.
    pub initial_young: YoungSizes,
    /// The young generation at its largest, divided by `SurvivorRatio`.
    pub max_young: YoungSizes,
    /// The old generation at the start.
    pub initial_old: usize,
    /// The old generation at its largest.
    pub max_old: usize,
    /// The most that a survivor space can be, at eden's expense.
    pub largest_survivor: usize,
    survivor_ratio: usize,
}

impl Layout {
    pub(super) fn new(config: &HeapConfig, resizes_survivors: bool, young_bytes_per_worker: Option<usize>) -> Self {
        let (max, initial) = (whole_pages(config.max_bytes), whole_pages(config.starting_bytes()));
        let cap = young_bytes_per_worker.filter(|_| config.new_ratio == HeapConfig::default().new_ratio);
        let cap = cap.map_or(usize::MAX, |bytes| bytes * config.parallel_threads);
        let share = |heap: usize| cap.min(heap / (config.new_ratio as usize + 1));
        let fit = |young: usize, heap: usize| {
            whole_pages(young.clamp(SMALLEST_GENERATION_BYTES, heap - SMALLEST_GENERATION_BYTES))
        };
        let max_young = config.max_young_bytes.unwrap_or(share(max).max(config.initial_young_bytes.unwrap_or(0)));
        let max_young = fit(max_young, max);
        let initial_young =
            config.initial_young_bytes.unwrap_or(if initial == max { max_young } else { share(initial) });
        let initial_young = fit(initial_young, max).min(max_young);
        let is_left_to_policy = resizes_survivors && config.initial_bytes.or(config.initial_young_bytes).is_none();
        let first_young = if is_left_to_policy { initial_young.min(FIRST_ADAPTIVE_YOUNG_BYTES) } else { initial_young };

        let survivor_ratio = config.survivor_ratio as usize;
        let divide = |total: usize| YoungSizes::with_survivor(total, total / (survivor_ratio + 2));
        let max_old = max - max_young;
        let spare_addresses = if resizes_survivors { (MAX_HEAP_BYTES - max) / 2 } else { 0 };
        Self {
            initial_young: divide(first_young),
            max_young: divide(max_young),
            initial_old: initial.saturating_sub(initial_young).clamp(SMALLEST_GENERATION_BYTES, max_old),
            max_old,
            largest_survivor: whole_pages((max_young / 3).min(divide(max_young).survivor + spare_addresses)),
            survivor_ratio,
        }
    }

    /// A young generation of about `total` bytes, within the flags' limits, divided by `SurvivorRatio`.
    pub fn young_of(&self, total: usize) -> YoungSizes {
        let total = whole_pages(total.clamp(self.initial_young.total(), self.max_young.total()));
        YoungSizes::with_survivor(total, total / (self.survivor_ratio + 2))
    }

    fn space_sizes(&self) -> [usize; 4] {
        // Rounding a smaller generation to pages can leave its eden slightly larger than the largest one's.
        let eden = self.max_young.eden + 2 * PAGE_BYTES;
        [self.max_old, self.largest_survivor, eden, self.largest_survivor]
    }

    pub(super) fn reserved_bytes(&self) -> usize {
        self.space_sizes().iter().sum()
    }

    /// The old generation, survivor space 0, eden and survivor space 1.
    pub(super) fn spans(&self, mut start: Address) -> [Span; 4] {
        self.space_sizes().map(|bytes| {
            start = start + bytes;
            Span::new(start - bytes, start)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn fixed(max_bytes: usize) -> HeapConfig {
        HeapConfig { max_bytes, initial_bytes: Some(max_bytes), ..HeapConfig::default() }
    }

    #[test]
    fn an_adaptive_young_generation_starts_small_unless_a_flag_sizes_it() {
        let first = |config: HeapConfig, adapts| Layout::new(&config, adapts, None).initial_young.total() >> 20;
        let default = || HeapConfig { max_bytes: 1 << 30, ..HeapConfig::default() };
        assert_eq!([first(default(), true), first(default(), false)], [15, 32]);
        assert_eq!(first(HeapConfig { initial_bytes: Some(96 << 20), ..default() }, true), 32);
        assert_eq!(first(HeapConfig { initial_young_bytes: Some(40 << 20), ..default() }, true), 40);
    }

    #[test]
    fn the_default_ratios_are_two_to_one_and_eight_to_one() {
        let layout = Layout::new(&fixed(120 * MIB), false, None);
        assert_eq!((layout.max_young, layout.max_old), (YoungSizes { eden: 32 * MIB, survivor: 4 * MIB }, 80 * MIB));
        assert_eq!((layout.initial_young, layout.initial_old), (layout.max_young, layout.max_old));
    }

    #[test]
    fn a_young_generation_larger_than_the_heap_leaves_room_for_an_old_one() {
        let layout = Layout::new(&HeapConfig { max_young_bytes: Some(64 * MIB), ..fixed(8 * MIB) }, true, None);
        assert_eq!(layout.max_young.total() + layout.max_old, 8 * MIB);
        assert_eq!(layout.max_old, SMALLEST_GENERATION_BYTES);
    }

    #[test]
    fn a_cap_per_worker_yields_to_flags() {
        let young = |config: HeapConfig| Layout::new(&config, false, Some(10 * MIB)).max_young.total() / MIB;
        assert_eq!(young(HeapConfig { parallel_threads: 2, ..fixed(120 * MIB) }), 20);
        assert_eq!(young(HeapConfig { new_ratio: 3, ..fixed(120 * MIB) }), 30);
    }

    #[test]
    fn the_largest_heap_stays_within_reach_of_references() {
        assert!(Layout::new(&fixed(MAX_HEAP_BYTES), true, None).reserved_bytes() < (32 << 30) - PAGE_BYTES);
    }
}
