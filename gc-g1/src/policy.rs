//! The pause predictor, and the sizes that it leads to.

use std::time::{Duration, Instant};

use merapi_gc_shared::Average;
use merapi_memory::{Header, HeapConfig};

use crate::regions::{Regions, Role};

const DEFAULT_PAUSE_MILLIS: u32 = 200;
/// Unless a flag sets the goal, a pause copies for only this long, or for as long as the rest of it takes. Beyond that
/// a larger eden lengthens each pause by more than it saves in their sum.
const MODEST_COPYING_SECONDS: f64 = 0.05;
const DEFAULT_TIME_RATIO: u32 = 12;
/// The young generation's first size, as a percentage of the heap.
const FIRST_YOUNG_PERCENT: usize = 12;
/// Beyond its share of the candidates, a mixed collection takes at most this percentage of the heap.
const MOST_OLD_PERCENT: usize = 10;
/// Scanning a card takes about as long as copying this many bytes.
pub(crate) const BYTES_PER_CARD: usize = 256;
/// The cost of copying, until one has been measured.
const FIRST_SECONDS_PER_BYTE: f64 = 2e-9;

/// What an evacuation did, and how long it took.
pub(crate) struct Sample {
    pub(crate) young_bytes: usize,
    pub(crate) survived_bytes: usize,
    pub(crate) promoted_bytes: usize,
    /// The part of `promoted_bytes` that was old already.
    pub(crate) old_bytes: usize,
    pub(crate) dirty_cards: usize,
    pub(crate) remembered_cards: usize,
    pub(crate) copying: Duration,
    pub(crate) pause: Duration,
}

pub(crate) struct Policy {
    config: HeapConfig,
    pub(crate) tenuring_threshold: u32,
    pub(crate) evacuations: u64,
    /// The size of the young generation, survivors included, in regions.
    young_regions: usize,
    /// The old regions to evacuate, the one with the most garbage last.
    candidates: Vec<usize>,
    least_per_mixed: usize,
    seconds_per_byte: Average,
    fixed_seconds: Average,
    survival_rate: Average,
    pub(crate) survived_bytes: Average,
    promoted_bytes: Average,
    pub(crate) dirty_cards: Average,
    time_share: Average,
    last_end: Instant,
}

impl Policy {
    pub(crate) fn new(config: &HeapConfig) -> Self {
        let mut policy = Self {
            config: config.clone(),
            tenuring_threshold: 0,
            evacuations: 0,
            young_regions: 0,
            candidates: Vec::new(),
            least_per_mixed: 0,
            seconds_per_byte: Average::default(),
            fixed_seconds: Average::default(),
            survival_rate: Average::default(),
            survived_bytes: Average::default(),
            promoted_bytes: Average::default(),
            dirty_cards: Average::default(),
            time_share: Average::default(),
            last_end: Instant::now(),
        };
        policy.tenuring_threshold = policy.max_tenuring_threshold();
        policy
    }

    pub(crate) fn max_tenuring_threshold(&self) -> u32 {
        self.config.max_tenuring_threshold.unwrap_or(Header::MAX_AGE.into())
    }

    pub(crate) fn survivor_regions(&self) -> usize {
        self.young_regions.div_ceil(self.config.survivor_ratio as usize)
    }

    /// The bytes that a pause may copy, in the time that its fixed costs and the dirty cards leave.
    fn affordable_bytes(&self) -> f64 {
        let goal = f64::from(self.config.max_pause_millis.unwrap_or(DEFAULT_PAUSE_MILLIS)) / 1e3;
        let cost =
            if self.seconds_per_byte.is_empty() { FIRST_SECONDS_PER_BYTE } else { self.seconds_per_byte.padded(1.0) };
        let rest = self.fixed_seconds.padded(1.0) + self.dirty_cards.padded(1.0) * BYTES_PER_CARD as f64 * cost;
        let modest = if self.config.max_pause_millis.is_some() { goal } else { rest.max(MODEST_COPYING_SECONDS) };
        (goal - rest).min(modest) / cost
    }

    fn predicted_survival_rate(&self) -> f64 {
        // A program often starts by building what it will keep.
        if self.survival_rate.is_empty() { 1.0 } else { self.survival_rate.padded(1.0).clamp(0.001, 1.0) }
    }

    pub(crate) fn predicted_survivors(&self, young_bytes: usize) -> usize {
        (young_bytes as f64 * self.predicted_survival_rate()) as usize
    }

    pub(crate) fn learn(&mut self, sample: &Sample) {
        let copied = sample.survived_bytes + sample.promoted_bytes;
        let work = copied + (sample.dirty_cards + sample.remembered_cards) * BYTES_PER_CARD;
        // With little to copy the time is all in the roots, and says nothing about the cost of a byte.
        let copying = if work > self.config.max_bytes.min(64 << 20) >> 8 { sample.copying } else { Duration::ZERO };
        if !copying.is_zero() {
            self.seconds_per_byte.add(copying.as_secs_f64() / work as f64);
        }
        self.fixed_seconds.add(sample.pause.saturating_sub(copying).as_secs_f64());
        if sample.young_bytes > 0 {
            self.survival_rate.add(copied.saturating_sub(sample.old_bytes) as f64 / sample.young_bytes as f64);
        }
        self.survived_bytes.add(sample.survived_bytes as f64);
        self.promoted_bytes.add(sample.promoted_bytes.saturating_sub(sample.old_bytes) as f64);
        self.dirty_cards.add(sample.dirty_cards as f64);
        let now = Instant::now();
        self.time_share.add(sample.pause.div_duration_f64(now - std::mem::replace(&mut self.last_end, now)).min(1.0));
    }

    /// Grows the heap if pauses take too much of the time, or if little of it is free.
    pub(crate) fn grow_if_pressed(&mut self, regions: &Regions) {
        let goal = 1.0 / (1.0 + f64::from(self.config.time_ratio.unwrap_or(DEFAULT_TIME_RATIO)));
        let capacity = regions.capacity();
        let occupied = regions.count() - regions.count_of(Role::Free);
        let for_time = if self.time_share.mean() > goal { capacity + capacity.div_ceil(4) } else { capacity };
        regions.resize(for_time.max(occupied + occupied / 2));
    }

    /// Sizes the heap for `live_bytes`, with room for marking to start well after this cycle has ended.
    pub(crate) fn resize_for(&self, regions: &Regions, live_bytes: usize, initial_regions: usize) {
        let region_bytes = regions.region_bytes();
        let capacity = self.config.capacity_for(live_bytes, regions.capacity() * region_bytes).max(live_bytes * 5 / 2);
        regions.resize(capacity.div_ceil(region_bytes).max(initial_regions));
    }

    /// Chooses the size of the young generation, and returns how many regions eden may take.
    pub(crate) fn size_eden(&mut self, regions: &Regions) -> usize {
        let (capacity, region_bytes) = (regions.capacity(), regions.region_bytes());
        let least = self
            .config
            .initial_young_bytes
            .map_or(capacity * self.config.regions.least_young / 100, |bytes| bytes / region_bytes);
        let most = self
            .config
            .max_young_bytes
            .map_or(least.max(capacity * self.config.regions.most_young / 100), |bytes| bytes / region_bytes);
        let for_old: usize = self.next_candidates().map(|index| Self::cost_in_bytes(regions, index)).sum();
        let rate = self.predicted_survival_rate();
        let by_pause = ((self.affordable_bytes() - for_old as f64) / rate) as usize / region_bytes;
        // A larger eden gains nothing while most objects survive, and its first size is a guess, so it grows by steps.
        let by_steps = if rate > 0.5 { self.young_regions } else { 2 * self.young_regions };
        self.young_regions =
            by_pause.min(by_steps.max(capacity * FIRST_YOUNG_PERCENT / 100)).max(least).min(most).max(1);

        // Eden, and what survives of it and of the present survivors, must fit in the free regions.
        let survivors = regions.count_of(Role::Survivor);
        let free = regions.count_of(Role::Free);
        let spare = free
            .saturating_sub(regions.count() * self.config.regions.reserve / 100 + for_old / region_bytes)
            .max(free / 2);
        let by_room = ((spare as f64 - survivors as f64 * rate) / (1.0 + rate)) as usize;
        // Only a size that was asked for makes the heap grow for eden's sake.
        let by_capacity = (capacity + free).saturating_sub(regions.count()).max(least);
        self.young_regions.saturating_sub(survivors).min(by_room).min(by_capacity).max(1)
    }

    /// Whether the old generation is full enough for marking to start.
    pub(crate) fn wants_marking(&self, regions: &Regions) -> bool {
        let old = regions.with(Role::is_old).count();
        self.candidates.is_empty()
            && old * 100 >= regions.capacity() * self.config.initiating_occupancy_percent as usize
    }

    /// The old regions that the next collection takes at least.
    fn next_candidates(&self) -> impl Iterator<Item = usize> {
        self.candidates.iter().rev().take(self.least_per_mixed).copied()
    }

    /// What the next collection is likely to copy into old regions.
    pub(crate) fn predicted_promotion(&self, regions: &Regions) -> usize {
        let mixed: usize = self.next_candidates().map(|index| regions.live_bytes(index)).sum();
        self.promoted_bytes.padded(1.0) as usize + mixed
    }

    fn cost_in_bytes(regions: &Regions, index: usize) -> usize {
        regions.live_bytes(index) + regions.get(index).remembered.len() * BYTES_PER_CARD
    }

    fn is_worth_mixing(&self, regions: &Regions, candidates: &[usize]) -> bool {
        let garbage: usize = candidates.iter().map(|&index| regions.region_bytes() - regions.live_bytes(index)).sum();
        garbage * 100 > regions.capacity() * regions.region_bytes() * self.config.regions.tolerated_waste
    }

    /// After marking: chooses the regions for mixed collections, whose remembered sets must then be built.
    pub(crate) fn choose_candidates(&mut self, regions: &Regions) {
        let is_sparse =
            |&index: &usize| regions.live_bytes(index) * 100 < regions.region_bytes() * self.config.regions.most_live;
        let mut candidates: Vec<usize> = regions.with(|role| role == Role::Old).filter(is_sparse).collect();
        if self.is_worth_mixing(regions, &candidates) {
            candidates.sort_by_key(|&index| std::cmp::Reverse(regions.live_bytes(index)));
            for &index in &candidates {
                regions.set_role(index, Role::Candidate);
                regions.get(index).remembered.set_complete(false);
            }
            self.least_per_mixed = candidates.len().div_ceil(self.config.regions.mixed_collections);
            self.candidates = candidates;
        }
    }

    pub(crate) fn drop_candidates(&mut self, regions: &Regions) {
        for index in self.candidates.drain(..) {
            regions.set_role(index, Role::Old);
            regions.get(index).remembered.take();
        }
    }

    /// Takes the old regions for the next collection: the most garbage first, within the pause goal and the free room.
    pub(crate) fn take_old_regions(&mut self, regions: &Regions, young_bytes: usize) -> Vec<usize> {
        let survivors = self.predicted_survivors(young_bytes);
        let mut time = self.affordable_bytes() - survivors as f64;
        // Both destinations may leave their last region nearly empty, and the prediction may be low.
        let mut room =
            (regions.count_of(Role::Free).saturating_sub(2) * regions.region_bytes()).saturating_sub(survivors * 3 / 2);
        let mut chosen = Vec::new();
        while let Some(&index) = self.candidates.last() {
            time -= Self::cost_in_bytes(regions, index) as f64;
            let optional = time >= 0.0 && chosen.len() * 100 < regions.capacity() * MOST_OLD_PERCENT;
            if !(chosen.len() < self.least_per_mixed || optional) || regions.live_bytes(index) > room {
                break;
            }
            room -= regions.live_bytes(index);
            chosen.extend(self.candidates.pop());
        }
        if !self.is_worth_mixing(regions, &self.candidates) {
            self.drop_candidates(regions);
        }
        chosen
    }
}
