//! The threads that wait for a lock or a notification, in buckets by the object's identity hash.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;

use merapi_memory::Ref;
use parking_lot::{Mutex, MutexGuard};

use crate::thread::Peer;

const BUCKETS: usize = 128;

/// Only running threads lock a bucket, and they never poll while they hold one, so references hold still meanwhile.
pub(crate) struct WaitQueues([Mutex<Bucket>; BUCKETS]);

#[derive(Default)]
pub(super) struct Bucket {
    /// Threads to wake when their object is unlocked.
    pub(super) entering: Queue,
    /// Threads in `Object.wait` that have not been notified.
    pub(super) waiting: Queue,
}

#[derive(Default)]
pub(super) struct Queue(VecDeque<&'static Peer>);

impl Default for WaitQueues {
    fn default() -> WaitQueues {
        WaitQueues(std::array::from_fn(|_| Mutex::default()))
    }
}

impl WaitQueues {
    pub(super) fn bucket(&self, hash: u32) -> MutexGuard<'_, Bucket> {
        self.0[hash as usize % BUCKETS].lock()
    }
}

impl Queue {
    /// Adds a thread, whose `awaited` slot names the object.
    pub(super) fn push(&mut self, peer: &'static Peer) {
        peer.is_queued.store(true, SeqCst);
        self.0.push_back(peer);
    }

    /// Takes the thread that has waited longest for `object`.
    pub(super) fn pop(&mut self, object: Ref) -> Option<&'static Peer> {
        self.0.remove(self.0.iter().position(|peer| peer.awaited.get() == Some(object))?)
    }

    /// Takes out one thread, and says whether it was there.
    pub(super) fn remove(&mut self, peer: &Peer) -> bool {
        let position = self.0.iter().position(|queued| std::ptr::eq(*queued, peer));
        position.and_then(|position| self.0.remove(position)).is_some()
    }
}
