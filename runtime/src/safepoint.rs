//! Stopping every thread.
//!
//! A thread is either running, when it may touch the heap and must poll, or in a safe region, when it may do neither
//! and nobody waits for it.
#![allow(unsafe_code)]

mod handshake;

use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use self::handshake::Handshake;
pub(crate) use self::handshake::Participant;
pub(crate) use self::handshake::{ABSENT, PRESENT};
use crate::linux::futex;
use crate::{Root, Thread};

/// The stack limit that fails every check.
pub(crate) const ARMED: usize = usize::MAX;

/// How long a stopper spins before it sleeps: most threads reach a poll sooner than a sleeper wakes.
pub(crate) const PRESENCE_OFFSET: usize = std::mem::offset_of!(Participant, presence);
const SPINS: u32 = 2000;
/// What threads that a stop held up get before the next one, so that back-to-back stops cannot starve them.
const BREATHING_SPACE: Duration = Duration::from_micros(150);

/// A listed thread.
pub(crate) struct Listed(pub(crate) NonNull<Thread>);

// SAFETY: a thread takes itself off the list before it ends, and others use it only through atomics or when stopped.
unsafe impl Send for Listed {}

#[derive(Default)]
pub(crate) struct Roster {
    pub(crate) threads: Vec<Listed>,
    no_stop_before: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Safepoints {
    /// Whoever stops the world holds this throughout, so it is locked only from a safe region.
    pub(crate) roster: Mutex<Roster>,
    handshake: Handshake,
}

/// Proof that no other thread runs Java or touches the heap.
pub struct Stopped<'a> {
    roster: &'a Roster,
    /// How long the threads took to stop.
    pub time_to_stop: Duration,
    /// The kernel's number for the thread that stopped last, if any had to be waited for.
    pub slowest: Option<i32>,
}

// SAFETY: the threads are stopped, and a collector's workers each visit other ones.
unsafe impl Sync for Stopped<'_> {}

impl Stopped<'_> {
    /// Every thread, the caller included.
    pub fn threads(&self) -> impl ExactSizeIterator<Item = &Thread> {
        // SAFETY: a listed thread is alive, and does not use its own state until it is resumed.
        self.roster.threads.iter().map(|listed| unsafe { listed.0.as_ref() })
    }

    /// The thread whose `java.lang.Thread` is `object`.
    pub fn thread_of(&self, object: &Root) -> Option<&Thread> {
        self.threads().find(|thread| thread.carrier_thread() == Some(thread.get(object)))
    }
}

impl Safepoints {
    /// Stops every thread but `caller`, which must be in a safe region if it is listed, and runs `action`.
    pub(crate) fn stop<R>(&self, caller: Option<&Thread>, action: impl FnOnce(&Stopped<'_>) -> R) -> R {
        let mut roster = self.roster.lock();
        if let Some(moment) = roster.no_stop_before.take() {
            std::thread::sleep(moment.saturating_duration_since(Instant::now()));
        }
        let began = Instant::now();
        let mut stopped = Stopped { roster: &roster, time_to_stop: Duration::ZERO, slowest: None };
        let mut running = Vec::new();
        for thread in stopped.threads() {
            if self.handshake.request(&thread.state) {
                thread.stack_limit.store(ARMED, SeqCst);
                running.push(thread);
            }
        }
        self.handshake.await_all(running.iter().map(|thread| &thread.state));
        let slowest = running.iter().min_by_key(|thread| thread.state.arrival()).map(|thread| thread.os_id());
        (stopped.time_to_stop, stopped.slowest) = (began.elapsed(), slowest);
        let result = action(&stopped);
        for thread in stopped.threads() {
            thread.stack_limit.store(thread.native_limit, Relaxed);
            thread.state.release();
        }
        // Leaving the safe region under the lock lets the caller use what it allocated before another stop.
        if let Some(caller) = caller {
            caller.state.run_after_stop();
        }
        if self.handshake.wake_sleepers() {
            roster.no_stop_before = Some(Instant::now() + BREATHING_SPACE);
        }
        result
    }
}

impl Thread {
    /// Whether another thread waits for this one to [`poll`](Thread::poll).
    #[inline(always)]
    pub fn should_poll(&self) -> bool {
        self.stack_limit.load(Relaxed) == ARMED
    }

    /// Lets a pending stop happen.
    #[inline]
    pub fn poll(&mut self) {
        if self.should_poll() {
            self.blocking(|| ());
        }
    }

    /// Runs `action` in a safe region. All that may block for long, or wait for a lock that is held across a
    /// collection, belongs in one.
    #[inline]
    pub fn blocking<R>(&mut self, action: impl FnOnce() -> R) -> R {
        // SAFETY: the exclusive borrow keeps `action` from the thread, and so from the heap.
        unsafe {
            self.enter_safe_region();
            let result = action();
            self.leave_safe_region();
            result
        }
    }

    /// Stops every other thread, runs `action` and resumes them. Others may stop this thread first.
    /// `action` sees each thread that had been started before the call.
    pub fn stop_the_world<R>(&mut self, action: impl FnOnce(&Stopped<'_>) -> R) -> R {
        let census = &self.vm().census;
        self.blocking(|| census.await_newborn());
        self.stop_shared(action)
    }

    /// As [`Thread::stop_the_world`], for callers that got `&self` from an exclusive borrow.
    pub(crate) fn stop_shared<R>(&self, action: impl FnOnce(&Stopped<'_>) -> R) -> R {
        self.become_safe();
        self.vm().safepoints.stop(Some(self), action)
    }

    /// Starts a safe region, as native code needs. Inside a JNI critical section the thread stays running instead,
    /// which is how a collection comes to wait for the section's end.
    ///
    /// # Safety
    /// The thread must be running and hold no unrooted reference, and must not use the heap, its handles or its
    /// stacks until [`Thread::leave_safe_region`].
    #[inline(always)]
    pub unsafe fn enter_safe_region(&self) {
        if self.critical_sections.get() == 0 {
            self.state.step_out(&self.vm().safepoints.handshake);
        }
    }

    /// Ends a safe region, waiting out any stop that is under way.
    ///
    /// # Safety
    /// Must follow [`Thread::enter_safe_region`], on the same thread.
    #[inline(always)]
    pub unsafe fn leave_safe_region(&self) {
        if self.critical_sections.get() == 0 {
            self.state.step_in(&self.vm().safepoints.handshake);
        }
    }

    /// Keeps objects from moving until the matching [`Thread::exit_critical_section`].
    pub fn enter_critical_section(&self) {
        self.critical_sections.set(self.critical_sections.get() + 1);
    }

    /// Ends the innermost critical section.
    pub fn exit_critical_section(&self) {
        self.critical_sections.set(self.critical_sections.get().saturating_sub(1));
    }

    #[inline(always)]
    pub(crate) fn become_safe(&self) {
        self.state.become_safe(&self.vm().safepoints.handshake);
    }
}
