//! The part of a thread that other threads use while it runs, and the count of threads.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use merapi_memory::Slot;
use parking_lot::{Condvar, Mutex};

use super::event::Event;
use crate::Vm;

/// What `Thread.eetop` points to. Peers are reused and never freed, so a late signal is at worst a spurious one.
#[derive(Default)]
pub(crate) struct Peer {
    /// The permit of `LockSupport`.
    pub(crate) permit: Event,
    /// Ends a sleep or a wait for a monitor.
    pub(crate) wake: Event,
    /// A root: the `java.lang.Thread`.
    pub(crate) object: Slot,
    /// A root: the object whose lock or notification the thread waits for.
    pub(crate) awaited: Slot,
    pub(crate) is_queued: AtomicBool,
    pub(crate) is_daemon: AtomicBool,
    pub(crate) blocked: Stalls,
    pub(crate) waited: Stalls,
}

/// How often, and for how long, a thread has been in one state. Times are nanoseconds of the VM's uptime.
#[derive(Default)]
pub(crate) struct Stalls {
    count: AtomicU64,
    nanos: AtomicU64,
    /// When the one under way began, if it is being timed; else 0.
    since: AtomicU64,
}

impl Stalls {
    pub(crate) fn begin(&self, now: Option<u64>) {
        self.count.fetch_add(1, Relaxed);
        self.since.store(now.unwrap_or(0), Relaxed);
    }

    pub(crate) fn end(&self, now: u64) {
        self.nanos.store(self.total(now).1.as_nanos() as u64, Relaxed);
        self.since.store(0, Relaxed);
    }

    /// The count and the time, that under way included.
    pub(crate) fn total(&self, now: u64) -> (u64, Duration) {
        let since = self.since.load(Relaxed);
        let open = if since == 0 { 0 } else { now.saturating_sub(since) };
        (self.count.load(Relaxed), Duration::from_nanos(self.nanos.load(Relaxed) + open))
    }

    pub(crate) fn clear_time(&self) {
        [&self.nanos, &self.since].into_iter().for_each(|word| word.store(0, Relaxed));
    }

    fn clear(&self) {
        self.count.store(0, Relaxed);
        self.clear_time();
    }
}

/// How many threads have a `java.lang.Thread`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ThreadCounts {
    /// Those that are alive.
    pub live: u32,
    /// The daemons among them.
    pub daemons: u32,
    /// The most that were alive at once.
    pub peak: u32,
    /// All that ever started.
    pub started: u64,
}

#[derive(Default)]
pub(crate) struct Census {
    counts: Mutex<ThreadCounts>,
    ended: Condvar,
    /// The threads that count as alive but have yet to list themselves, numbered in the order of their starts.
    newborn: Mutex<BTreeSet<u64>>,
    listed: Condvar,
    spare_peers: Mutex<Vec<&'static Peer>>,
    seeds: AtomicU32,
    pub(crate) times_stalls: AtomicBool,
}

impl Census {
    pub(crate) fn take_peer(&self) -> &'static Peer {
        let peer = self.spare_peers.lock().pop().unwrap_or_else(|| Box::leak(Box::default()));
        peer.permit.take();
        peer.blocked.clear();
        peer.waited.clear();
        peer
    }

    pub(crate) fn return_peer(&self, peer: &'static Peer) {
        self.spare_peers.lock().push(peer);
    }

    pub(crate) fn next_seed(&self) -> u32 {
        (self.seeds.fetch_add(1, Relaxed).wrapping_add(1)).wrapping_mul(0x9E37_79B9) | 1
    }

    pub(crate) fn count_start(&self, is_daemon: bool) {
        let mut counts = self.counts.lock();
        counts.live += 1;
        counts.daemons += u32::from(is_daemon);
        counts.peak = counts.peak.max(counts.live);
        counts.started += 1;
    }

    pub(crate) fn count_end(&self, is_daemon: bool) {
        let mut counts = self.counts.lock();
        counts.live -= 1;
        counts.daemons -= u32::from(is_daemon);
        self.ended.notify_all();
    }

    /// Returns the number that the new thread gives to [`Census::count_listing`].
    pub(crate) fn count_birth(&self) -> u64 {
        let mut newborn = self.newborn.lock();
        let number = newborn.last().map_or(0, |last| last + 1);
        newborn.insert(number);
        number
    }

    pub(crate) fn count_listing(&self, number: u64) {
        self.newborn.lock().remove(&number);
        self.listed.notify_all();
    }

    /// Waits until the threads that have been started so far are listed. So `Thread.start` need not wait for that.
    pub(crate) fn await_newborn(&self) {
        let mut newborn = self.newborn.lock();
        if let Some(&youngest) = newborn.last() {
            self.listed.wait_while(&mut newborn, |newborn| newborn.first().is_some_and(|&oldest| oldest <= youngest));
        }
    }

    /// Waits until no more than `remaining` threads that are not daemons are alive.
    pub(crate) fn await_user_threads(&self, remaining: u32) {
        self.ended.wait_while(&mut self.counts.lock(), |counts| counts.live - counts.daemons > remaining);
    }
}

impl Vm {
    /// How many threads have a `java.lang.Thread`.
    pub fn thread_counts(&self) -> ThreadCounts {
        *self.census.counts.lock()
    }

    /// Makes the present number of threads the peak.
    pub fn reset_peak_thread_count(&self) {
        let mut counts = self.census.counts.lock();
        counts.peak = counts.live;
    }
}
