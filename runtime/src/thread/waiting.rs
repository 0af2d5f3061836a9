//! Sleeping, parking and interrupts.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;
use std::time::{Duration, Instant};

use super::Peer;
use crate::{Obj, Result, Thread};

/// The values of `Thread.threadStatus`, which are JVMTI's state bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum ThreadStatus {
    /// Not started.
    New = 0,
    /// Running, or in native code.
    Runnable = 0x5,
    /// In `Thread.sleep`.
    Sleeping = 0xE1,
    /// In `Object.wait`.
    Waiting = 0x191,
    /// In `Object.wait`, with a time limit.
    TimedWaiting = 0x1A1,
    /// In `LockSupport.park`.
    Parked = 0x291,
    /// In `LockSupport.park`, with a time limit.
    TimedParked = 0x2A1,
    /// Waiting for a lock.
    Blocked = 0x401,
    /// Ended.
    Terminated = 0x2,
}

/// When a wait ends by itself. A time too far off to represent is never.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    pub(crate) fn after(timeout: Option<Duration>) -> Deadline {
        Deadline(timeout.and_then(|timeout| Instant::now().checked_add(timeout)))
    }

    /// `None` for no limit.
    pub(crate) fn remaining(self) -> Option<Duration> {
        self.0.map(|moment| moment.saturating_duration_since(Instant::now()))
    }
}

impl Thread {
    /// The object that holds the status, group, priority and daemon flag of a `java.lang.Thread`.
    pub fn thread_fields<'t>(&self, java_thread: Obj<'t>) -> Obj<'t> {
        self.known().thread_holder.and_then(|holder| java_thread.get_ref(holder)).unwrap_or(java_thread)
    }

    pub(crate) fn set_status_of(&self, java_thread: Obj<'_>, status: ThreadStatus) {
        let (fields, field) = (self.thread_fields(java_thread), self.known().thread_status);
        // A thread that is still in its constructor has no holder yet.
        if fields.is_instance_of(field.class) {
            fields.set(field, status as i32);
        }
    }

    pub(crate) fn set_status(&self, status: ThreadStatus) {
        self.count_stall(self.peer, status);
        if let Some(own) = self.carrier_thread() {
            self.set_status_of(own, status);
        }
    }

    /// Accounts for a change of status of this thread, or of one that it notifies.
    pub(crate) fn count_stall(&self, peer: &Peer, status: ThreadStatus) {
        let now = self.times_stalls().then(|| self.uptime_nanos());
        if let Some(now) = now {
            peer.blocked.end(now);
            peer.waited.end(now);
        }
        match status {
            ThreadStatus::Runnable => {}
            ThreadStatus::Blocked => peer.blocked.begin(now),
            _ => peer.waited.begin(now),
        }
    }

    fn uptime_nanos(&self) -> u64 {
        self.vm().started.elapsed().as_nanos() as u64
    }

    /// How often and how long the thread has blocked on a lock, and the same for waiting, sleeping and parking.
    pub fn stalls(&self) -> [(u64, Duration); 2] {
        [&self.peer.blocked, &self.peer.waited].map(|stalls| stalls.total(self.uptime_nanos()))
    }

    /// Whether the times in [`Thread::stalls`] are being measured.
    pub fn times_stalls(&self) -> bool {
        self.vm().census.times_stalls.load(Relaxed)
    }

    /// Starts, from zero, or stops measuring the times in every thread's [`Thread::stalls`].
    pub fn set_times_stalls(&mut self, on: bool) {
        let census = &self.vm().census;
        self.stop_the_world(|stopped| {
            if census.times_stalls.swap(on, Relaxed) != on {
                let all = stopped.threads().flat_map(|thread| [&thread.peer.blocked, &thread.peer.waited]);
                all.for_each(|stalls| stalls.clear_time());
            }
        });
    }

    fn peer_of(&self, java_thread: Obj<'_>) -> Option<&'static Peer> {
        let address: i64 = java_thread.get(self.known().thread_peer);
        // SAFETY: only the VM writes the field, with 0 or the address of a peer, and peers are never freed.
        unsafe { (address as *const Peer).as_ref() }
    }

    /// Wakes a thread whose `interrupted` field has just been set.
    pub fn interrupt(&self, java_thread: Obj<'_>) {
        if let Some(peer) = self.peer_of(java_thread) {
            peer.wake.give();
            peer.permit.give();
        }
    }

    /// Whether this thread has been interrupted.
    pub fn is_interrupted(&self) -> bool {
        fence(SeqCst);
        self.carrier_thread().is_some_and(|own| own.get(self.known().thread_interrupted))
    }

    /// Clears the interrupt and throws `InterruptedException`, if this thread has been interrupted.
    pub(crate) fn check_interrupt(&mut self, message: Option<&str>) -> Result<()> {
        let Some(own) = self.carrier_thread().filter(|_| self.is_interrupted()) else { return Ok(()) };
        own.set(self.known().thread_interrupted, false);
        Err(self.throw_named("java/lang/InterruptedException", message))
    }

    /// `Thread.sleep`.
    pub fn sleep(&mut self, duration: Duration) -> Result<()> {
        let (peer, deadline) = (self.peer, Deadline::after(Some(duration)));
        self.set_status(ThreadStatus::Sleeping);
        if duration.is_zero() {
            self.blocking(std::thread::yield_now);
        }
        while !self.is_interrupted() && deadline.remaining() != Some(Duration::ZERO) {
            self.blocking(|| peer.wake.wait(deadline.remaining()));
        }
        self.set_status(ThreadStatus::Runnable);
        self.check_interrupt(Some("sleep interrupted"))
    }

    /// `Unsafe.park`: waits for the permit, an interrupt or the end of `timeout`, or returns for no reason.
    pub fn park(&mut self, timeout: Option<Duration>) {
        let peer = self.peer;
        if peer.permit.take() || self.is_interrupted() || timeout == Some(Duration::ZERO) {
            return;
        }
        self.set_status(if timeout.is_some() { ThreadStatus::TimedParked } else { ThreadStatus::Parked });
        self.blocking(|| peer.permit.wait(timeout));
        self.set_status(ThreadStatus::Runnable);
    }

    /// `Unsafe.unpark`.
    pub fn unpark(&self, java_thread: Obj<'_>) {
        if let Some(peer) = self.peer_of(java_thread) {
            peer.permit.give();
        }
    }
}
