//! Locking, unlocking, waiting and notifying.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use merapi_memory::LockState::{self, Inflated, Thin, Unlocked};

use crate::thread::Deadline;
use crate::{Obj, Result, Root, Thread, ThreadStatus, Thrown};

/// A thread looks at a held lock this often before it sleeps, each time after twice the pause, so that it seldom takes
/// the header's cache line from the owner.
const SPIN_ROUNDS: u32 = 7;

impl Thread {
    /// Takes the lock if it is free, or is the one that this thread took last.
    #[inline(always)]
    pub fn try_lock(&self, object: Obj<'_>) -> bool {
        if self.locks.is_full() {
            return false;
        }
        let is_nested = object.raw().exchange_lock(Unlocked, Thin).is_err();
        if is_nested && self.locks.newest().is_none_or(|(newest, _)| newest != object.reference()) {
            return false;
        }
        self.locks.push(object.reference(), is_nested);
        true
    }

    /// `monitorenter`.
    pub fn lock(&mut self, object: &Root) {
        self.locks.make_room();
        if !self.try_lock(self.get(object)) {
            let is_nested = self.holds_lock(self.get(object));
            if !is_nested {
                self.acquire(object, Thin);
            }
            self.locks.push(object.reference(), is_nested);
        }
    }

    /// `monitorexit`. Gives `false`, for which see [`Thread::throw_not_owner`], if this thread does not hold the lock.
    #[inline(always)]
    pub fn try_unlock(&self, object: Obj<'_>) -> bool {
        let was_nested = match self.locks.newest() {
            Some((newest, is_nested)) if newest == object.reference() => {
                self.locks.pop();
                Some(is_nested)
            }
            _ => self.locks.remove(object.reference()),
        };
        if was_nested == Some(false) {
            self.release(object);
        }
        was_nested.is_some()
    }

    /// `monitorexit`.
    pub fn unlock(&mut self, object: &Root) -> Result<()> {
        if self.try_unlock(self.get(object)) { Ok(()) } else { Err(self.throw_not_owner()) }
    }

    pub(crate) fn unlock_all(&self) {
        while let Some(object) = self.locked_objects().pop() {
            self.try_unlock(object);
        }
    }

    /// Throws `IllegalMonitorStateException`.
    pub fn throw_not_owner(&mut self) -> Thrown {
        self.throw("java/lang/IllegalMonitorStateException", "current thread is not owner")
    }

    /// `Thread.holdsLock`.
    pub fn holds_lock(&self, object: Obj<'_>) -> bool {
        object.raw().header().lock() != Unlocked && self.locks.holds(object.reference())
    }

    /// The object of each acquisition, oldest first. One that the thread waits on is among them, though not held.
    #[allow(unsafe_code)]
    pub fn locked_objects(&self) -> Vec<Obj<'_>> {
        // SAFETY: the entries are among the thread's roots.
        let object_of = |entry: &crate::LockEntry| unsafe { self.read_root(&entry.object) };
        self.locks.with_entries(|entries| entries.iter().filter_map(object_of).collect())
    }

    /// The object whose lock or notification the thread waits for.
    #[allow(unsafe_code)]
    pub fn awaited_object(&self) -> Option<Obj<'_>> {
        // SAFETY: the slot is one of the thread's roots.
        unsafe { self.read_root(&self.peer.awaited) }
    }

    /// Sets the lock bits to `held`. A thread that was woken takes the lock as contended, since others may be queued.
    fn acquire(&mut self, object: &Root, mut held: LockState) {
        let mut has_blocked = held == Inflated;
        while !self.spin_for(object, held) {
            let target = self.get(object);
            let mut bucket = self.vm().wait_queues.bucket(target.identity_hash());
            if target.raw().exchange_lock(Thin, Inflated) == Err(Unlocked) {
                continue;
            }
            self.peer.awaited.set(Some(target.reference()));
            bucket.entering.push(self.peer);
            drop(bucket);
            if !std::mem::replace(&mut has_blocked, true) {
                self.set_status(ThreadStatus::Blocked);
            }
            self.await_dequeue();
            held = Inflated;
        }
        self.peer.awaited.set(None);
        if has_blocked {
            self.set_status(ThreadStatus::Runnable);
        }
    }

    fn spin_for(&self, object: &Root, held: LockState) -> bool {
        let object = self.get(object).raw();
        (0..SPIN_ROUNDS).any(|round| {
            let taken = object.exchange_lock(Unlocked, held).is_ok();
            (0..if taken { 0 } else { 2 << round }).for_each(|_| std::hint::spin_loop());
            taken
        })
    }

    fn await_dequeue(&mut self) {
        let peer = self.peer;
        self.blocking(|| {
            while peer.is_queued.load(SeqCst) {
                peer.wake.wait(None);
            }
        });
    }

    #[inline(always)]
    fn release(&self, object: Obj<'_>) {
        if object.raw().exchange_lock(Thin, Unlocked).is_err() {
            self.release_contended(object);
        }
    }

    #[cold]
    fn release_contended(&self, object: Obj<'_>) {
        let mut bucket = self.vm().wait_queues.bucket(object.identity_hash());
        let _ = object.raw().exchange_lock(Inflated, Unlocked);
        let successor = bucket.entering.pop(object.reference());
        drop(bucket);
        if let Some(peer) = successor {
            peer.is_queued.store(false, SeqCst);
            peer.wake.give();
        }
    }

    /// `Object.wait`. The object stays on the lock stack meanwhile, which keeps the count of acquisitions.
    pub fn wait(&mut self, object: &Root, timeout: Option<Duration>) -> Result<()> {
        if !self.holds_lock(self.get(object)) {
            return Err(self.throw_not_owner());
        }
        self.check_interrupt(None)?;
        let (peer, queues, deadline) = (self.peer, &self.vm().wait_queues, Deadline::after(timeout));
        let hash = self.get(object).identity_hash();
        self.set_status(if timeout.is_some() { ThreadStatus::TimedWaiting } else { ThreadStatus::Waiting });
        peer.awaited.set(Some(object.reference()));
        queues.bucket(hash).waiting.push(peer);
        self.release(self.get(object));
        while peer.is_queued.load(SeqCst) && !self.is_interrupted() && deadline.remaining() != Some(Duration::ZERO) {
            self.blocking(|| peer.wake.wait(deadline.remaining()));
        }
        let was_notified = !queues.bucket(hash).waiting.remove(peer);
        if was_notified {
            self.await_dequeue();
        }
        self.acquire(object, if was_notified { Inflated } else { Thin });
        self.set_status(ThreadStatus::Runnable);
        // Throwing after a notification would lose it.
        if was_notified { Ok(()) } else { self.check_interrupt(None) }
    }

    /// `Object.notify` or `Object.notifyAll`. Gives `false` if this thread does not hold the lock.
    pub fn notify(&self, object: Obj<'_>, all: bool) -> bool {
        let is_owner = self.holds_lock(object);
        if is_owner {
            self.notify_owned(object, all);
        }
        is_owner
    }

    /// Moves waiters to the queue for the lock. They sleep on until it is free.
    #[allow(unsafe_code)]
    pub(crate) fn notify_owned(&self, object: Obj<'_>, all: bool) {
        // Waiting gives an object a hash.
        let hash = object.raw().header().hash();
        if hash == 0 {
            return;
        }
        let mut bucket = self.vm().wait_queues.bucket(hash);
        while let Some(peer) = bucket.waiting.pop(object.reference()) {
            let _ = object.raw().exchange_lock(Thin, Inflated);
            bucket.entering.push(peer);
            self.count_stall(peer, ThreadStatus::Blocked);
            // SAFETY: the slot is one of the waiting thread's roots.
            if let Some(java_thread) = unsafe { self.read_root(&peer.object) } {
                self.set_status_of(java_thread, ThreadStatus::Blocked);
            }
            if !all {
                break;
            }
        }
    }
}
