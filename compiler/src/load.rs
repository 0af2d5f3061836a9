//! How busy the compiler is, and what that does to its thresholds.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::Tier;

/// For each thread, this many waiting tasks raise the threshold of a tier by as much again, up to a limit.
const QUICK_BACKLOG: u32 = 128;
const OPTIMIZING_BACKLOG: u32 = 32;
const MOST_BACKLOGS: u32 = 7;
/// How much longer optimising waits when it would take a core from the program.
const CROWDED_FACTOR: u32 = 3;
/// The compiler's share of a core is judged over this much of its work.
const WINDOW: Duration = Duration::from_millis(64);
const MOST_THREADS: usize = 4;

/// What the compiler's threads have to do, and how much of a core they get for it.
#[derive(Default)]
pub(crate) struct Load {
    waiting: AtomicU32,
    threads: AtomicU32,
    /// In nanoseconds: all compilations, and those of the present window by the clock and by the CPU.
    total: AtomicU64,
    elapsed: AtomicU64,
    running: AtomicU64,
    /// By how much the last window's share of a core raises the threshold for optimising, less one.
    crowding: AtomicU32,
}

impl Load {
    pub fn set_waiting(&self, tasks: usize) {
        self.waiting.store(tasks as u32, Relaxed);
    }

    /// Notes a compilation that took `elapsed`, of which it was on a core for `running`.
    pub fn add_compilation(&self, elapsed: Duration, running: Duration) {
        let add =
            |sum: &AtomicU64, time: Duration| sum.fetch_add(time.as_nanos() as u64, Relaxed) + time.as_nanos() as u64;
        add(&self.total, elapsed);
        let (elapsed, running) = (add(&self.elapsed, elapsed), add(&self.running, running));
        if elapsed >= WINDOW.as_nanos() as u64 {
            self.crowding.store(if 3 * running < 2 * elapsed { CROWDED_FACTOR - 1 } else { 0 }, Relaxed);
            [&self.elapsed, &self.running].into_iter().for_each(|sum| sum.store(0, Relaxed));
        }
    }

    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.total.load(Relaxed))
    }

    /// What the threshold for a tier is now, if it is `least` when the compiler is idle and has a core.
    pub fn threshold(&self, tier: Tier, least: u32) -> u32 {
        let (backlog, crowding) = match tier {
            Tier::Quick => (QUICK_BACKLOG, 0),
            Tier::Optimizing => (OPTIMIZING_BACKLOG, self.crowding.load(Relaxed)),
        };
        let backlogs = self.waiting.load(Relaxed) / (backlog * self.threads.load(Relaxed).max(1));
        least.saturating_mul((1 + backlogs.min(MOST_BACKLOGS)) * (1 + crowding))
    }

    /// Counts one more thread, if there is none, or if there is work for it and a core to spare.
    pub fn claim_thread(&self, cores: usize) -> bool {
        let is_wanted = |threads: u32| {
            let has_core = (threads as usize) < (cores / 2).min(MOST_THREADS) && self.crowding.load(Relaxed) == 0;
            threads == 0 || (has_core && self.waiting.load(Relaxed) >= threads * OPTIMIZING_BACKLOG)
        };
        self.threads.fetch_update(Relaxed, Relaxed, |threads| is_wanted(threads).then_some(threads + 1)).is_ok()
    }

    /// Takes back a claim.
    pub fn lose_thread(&self) {
        self.threads.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thresholds(load: &Load) -> [u32; 2] {
        [Tier::Quick, Tier::Optimizing].map(|tier| load.threshold(tier, 100))
    }

    #[test]
    fn thresholds_follow_the_queue() {
        let load = Load::default();
        for (waiting, expected) in [(0, [100, 100]), (130, [200, 500]), (100_000, [800, 800]), (3, [100, 100])] {
            load.set_waiting(waiting);
            assert_eq!(thresholds(&load), expected);
        }
    }

    #[test]
    fn optimising_waits_while_no_core_is_spare() {
        let load = Load::default();
        load.add_compilation(WINDOW, WINDOW / 2);
        assert_eq!(thresholds(&load), [100, 300]);
        load.add_compilation(WINDOW, WINDOW);
        assert_eq!((thresholds(&load), load.total()), ([100, 100], 2 * WINDOW));
    }

    #[test]
    fn threads_take_at_most_half_the_cores_and_only_for_a_backlog() {
        for (cores, waiting, expected) in [(1, 500, 1), (2, 500, 1), (6, 500, 3), (64, 500, 4), (64, 40, 2), (64, 0, 1)]
        {
            let load = Load::default();
            load.set_waiting(waiting);
            assert_eq!((0..9).filter(|_| load.claim_thread(cores)).count(), expected);
        }
    }
}
