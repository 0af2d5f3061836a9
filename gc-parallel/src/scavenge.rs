//! Parallel Scavenge's policy: it sizes the young generation toward a pause goal first, and a throughput goal second.

use std::time::Duration;

use merapi_gc_shared::Average;
use merapi_gc_shared::generational::{YoungCollector, YoungProfile, YoungSample, YoungSizes};
use merapi_memory::{HeapConfig, Tenuring};
use parking_lot::Mutex;

/// The default of `GCTimeRatio`: about 3% of the time. A stricter goal buys little speed with much memory.
const DEFAULT_TIME_RATIO: u32 = 32;
/// So that a short run stays small, the generation grows only once its pauses have cost 5 ms for each MB to be added...
const SECONDS_PER_GROWN_BYTE: f64 = 5e-9;
/// ...unless they take this many times their share.
const URGENT_EXCESS: f64 = 5.0;
/// The overhead limit is this share of the time spent in full collections...
const FUTILE_TIME_SHARE: f64 = 0.98;
/// ...which leave less than this share of the heap free...
const FUTILE_FREE_SHARE: f64 = 0.02;
/// ...this many times in a row.
const FUTILE_COLLECTIONS: u32 = 5;
/// The generation shrinks after this many collections in a row that were far cheaper than the goal.
const IDLE_COLLECTIONS: u32 = 8;

/// The Parallel Scavenge young collector, for [`compose`](merapi_gc_shared::generational::compose).
pub fn parallel_scavenge(config: &HeapConfig, max_threshold: u32) -> Box<dyn YoungCollector> {
    Box::new(ParallelScavenge { config: config.clone(), max_threshold, costs: Mutex::default() })
}

struct ParallelScavenge {
    config: HeapConfig,
    max_threshold: u32,
    costs: Mutex<Costs>,
}

/// Recent times, in seconds per young collection, and what else the policy remembers.
#[derive(Default)]
struct Costs {
    young_pause: Average,
    program: Average,
    /// The time of full collections, which fades as young ones follow.
    full_pause: f64,
    /// The bytes that a survivor space would have needed to hold.
    survivors: Average,
    spent_at_this_size: f64,
    idle_collections: u32,
    futile_collections: u32,
}

impl Costs {
    fn note_young(&mut self, pause: Duration, interval: Duration) {
        self.young_pause.add(pause.as_secs_f64());
        self.program.add(interval.as_secs_f64());
        self.spent_at_this_size += pause.as_secs_f64();
        self.full_pause *= 0.9;
        self.futile_collections = 0;
    }
}

impl ParallelScavenge {
    fn next_total(&self, costs: &mut Costs, total: usize) -> usize {
        let pause = costs.young_pause.mean();
        let share = pause / (pause + costs.program.mean());
        let goal = 1.0 / (1.0 + f64::from(self.config.time_ratio.unwrap_or(DEFAULT_TIME_RATIO)));
        let pause_goal = self.config.max_pause_millis.map_or(f64::INFINITY, |millis| f64::from(millis) / 1e3);
        costs.idle_collections = if share < goal / 4.0 { costs.idle_collections + 1 } else { 0 };
        let has_paid =
            share > URGENT_EXCESS * goal || costs.spent_at_this_size > SECONDS_PER_GROWN_BYTE * (total / 2) as f64;
        if pause > pause_goal || costs.idle_collections == IDLE_COLLECTIONS {
            costs.idle_collections = 0;
            total - total / 4
        } else if share > goal && pause * 1.5 < pause_goal && has_paid {
            costs.spent_at_this_size = 0.0;
            total + total / 2
        } else {
            total
        }
    }

    fn next_sizes(&self, costs: &mut Costs, sample: &YoungSample<'_>) -> YoungSizes {
        let wanted_total = self.next_total(costs, sample.sizes.total());
        let nominal = sample.layout.young_of(wanted_total);
        // Only a pause goal takes the generation below its initial size.
        let smallest = if self.config.max_pause_millis.is_some() { nominal.total() / 8 } else { nominal.total() };
        let total = wanted_total.clamp(smallest.max(nominal.total().min(1 << 20)), nominal.total());

        let least = nominal.survivor.min(total / 3);
        let needed = (costs.survivors.padded(2.0) as usize).min(sample.layout.largest_survivor).max(least);
        let present = sample.sizes.survivor;
        // Moving the boundary gives pages back and faults others in, so small changes are not worth it.
        let settled = (needed..=2 * needed).contains(&present);
        let survivor = if settled { present } else { (needed + needed / 8).min(sample.layout.largest_survivor) };
        YoungSizes::with_survivor(total, if needed == least && !settled { least } else { survivor })
    }

    /// Keeps objects young for longer while full collections cost more than young ones, and the other way round.
    fn next_threshold(&self, costs: &Costs, sample: &YoungSample<'_>) -> u32 {
        let young = costs.young_pause.mean();
        let threshold = match sample.threshold {
            threshold if sample.evacuated.survivors_overflowed || young > costs.full_pause * 1.1 => {
                threshold.saturating_sub(1)
            }
            threshold if costs.full_pause > young * 1.1 => threshold + 1,
            threshold => threshold,
        };
        threshold.max(1).min(self.max_threshold)
    }
}

impl YoungCollector for ParallelScavenge {
    fn profile(&self) -> YoungProfile {
        YoungProfile {
            family: "Parallel",
            manager: "PS Scavenge",
            pools: ["PS Eden Space", "PS Survivor Space"],
            parallel: true,
            resizes_survivors: self.config.adaptive_sizes,
            first_threshold: self.config.initial_tenuring_threshold.min(self.max_threshold),
        }
    }

    fn overflows_to_old(&self, bytes: usize, eden_bytes: usize) -> bool {
        bytes >= eden_bytes / 2
    }

    fn after_young(&self, sample: &YoungSample<'_>) -> (YoungSizes, Tenuring) {
        let (mut costs, evacuated) = (self.costs.lock(), sample.evacuated);
        costs.note_young(sample.pause, sample.interval);
        let overflow = if evacuated.survivors_overflowed { evacuated.promoted_bytes } else { 0 };
        costs.survivors.add((evacuated.survived_bytes() + overflow) as f64);
        let (sizes, threshold) = match self.config.adaptive_sizes {
            true => (self.next_sizes(&mut costs, sample), self.next_threshold(&costs, sample)),
            false => (sample.sizes, sample.threshold),
        };
        let (bytes_by_age, max_threshold) = (evacuated.bytes_by_age, self.max_threshold);
        (sizes, Tenuring { bytes_by_age, desired_bytes: sizes.survivor, threshold, max_threshold })
    }

    fn after_full(&self, pause: Duration, interval: Duration, free_fraction: f64) -> bool {
        let mut costs = self.costs.lock();
        costs.full_pause += 0.1 * pause.as_secs_f64();
        let futile = pause.div_duration_f64(pause + interval) > FUTILE_TIME_SHARE && free_fraction < FUTILE_FREE_SHARE;
        costs.futile_collections = if futile { costs.futile_collections + 1 } else { 0 };
        let exceeded = self.config.overhead_limit && costs.futile_collections >= FUTILE_COLLECTIONS;
        // The first verdict brings a collection that clears soft references. After the second the program starts afresh.
        if costs.futile_collections > FUTILE_COLLECTIONS {
            costs.futile_collections = 0;
        }
        exceeded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts(config: &HeapConfig, free_fraction: f64) -> Vec<bool> {
        let policy = parallel_scavenge(config, 15);
        (0..7).map(|_| policy.after_full(Duration::from_millis(99), Duration::from_millis(1), free_fraction)).collect()
    }

    /// The young generation's size in MiB, from 32, after collections with these times in milliseconds.
    fn size_after(config: HeapConfig, collections: usize, pause: f64, interval: f64) -> usize {
        let (policy, mut costs) =
            (ParallelScavenge { config, max_threshold: 15, costs: Mutex::default() }, Costs::default());
        let next = |total, _| {
            costs.note_young(Duration::from_secs_f64(pause / 1e3), Duration::from_secs_f64(interval / 1e3));
            policy.next_total(&mut costs, total)
        };
        (0..collections).fold(32 << 20, next) >> 20
    }

    #[test]
    fn the_generation_follows_the_pause_goal_and_then_the_throughput_goal() {
        let default = HeapConfig::default;
        assert_eq!(size_after(default(), 10, 5.0, 100.0), 32);
        assert_eq!(size_after(default(), 20, 5.0, 100.0), 48);
        assert_eq!(size_after(default(), 2, 5.0, 10.0), 72);
        assert_eq!(size_after(default(), 8, 0.1, 100.0), 24);
        assert_eq!(size_after(HeapConfig { max_pause_millis: Some(4), ..default() }, 1, 5.0, 10.0), 24);
    }

    #[test]
    fn five_futile_collections_in_a_row_exceed_the_overhead_limit() {
        let config = HeapConfig::default();
        assert_eq!(verdicts(&config, 0.01), [false, false, false, false, true, true, false]);
        assert_eq!(verdicts(&config, 0.03), [false; 7]);
        assert_eq!(verdicts(&HeapConfig { overhead_limit: false, ..config }, 0.01), [false; 7]);
    }
}
