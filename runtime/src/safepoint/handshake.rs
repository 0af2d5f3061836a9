//! The protocol between a thread that stops the world and the others.
//!
//! It takes its atomics from the parent module, so that a model checker can run it with its own.

use std::sync::atomic::Ordering::{Release, SeqCst};
use std::time::Duration;

use super::{AtomicBool, AtomicU32, SPINS, futex};

const RUNNING: u32 = 0;
const SAFE: u32 = 1;
const STOPPING: u32 = 2;
/// Keeps one thread in its safe region for as long as the program likes.
const SUSPENDED: u32 = 4;

/// A thread that steps out only says so, which takes no locked instruction. Its state follows once that is noted.
pub(crate) const PRESENT: u32 = 0;
pub(crate) const ABSENT: u32 = 1;
const NOTED: u32 = 2;
/// A thread may step out just as a stop begins, with neither seeing the other, so a stopper looks again this often.
const LONGEST_WAIT: Duration = Duration::from_millis(1);

/// One thread's side: whether it is in a safe region, and whether a stop is under way.
pub(crate) struct Participant {
    state: AtomicU32,
    pub(super) presence: AtomicU32,
    /// How many threads were still awaited when this one last stopped.
    arrival: AtomicU32,
}

impl Participant {
    /// A thread in a safe region.
    pub(crate) fn new() -> Self {
        Self { state: AtomicU32::new(SAFE), presence: AtomicU32::new(NOTED), arrival: AtomicU32::new(0) }
    }

    /// Of the threads that a stop waited for, the last has the lowest.
    pub(crate) fn arrival(&self) -> u32 {
        self.arrival.load(SeqCst)
    }

    /// Starts a safe region.
    #[inline(always)]
    pub(crate) fn step_out(&self, handshake: &Handshake) {
        self.presence.store(ABSENT, Release);
        if self.state.load(SeqCst) != RUNNING {
            handshake.note_absence(self);
        }
    }

    /// Ends a safe region, waiting out any stop that is under way.
    #[inline(always)]
    pub(crate) fn step_in(&self, handshake: &Handshake) {
        if self.presence.swap(PRESENT, SeqCst) == NOTED && !self.try_to_run() {
            handshake.await_resumption(self);
        }
    }

    /// Starts the safe region of a thread that is about to stop the world, or to end.
    #[inline(always)]
    pub(crate) fn become_safe(&self, handshake: &Handshake) {
        if self.state.fetch_add(SAFE, SeqCst) & STOPPING != 0 {
            handshake.report_arrival(self);
        }
    }

    #[inline(always)]
    fn try_to_run(&self) -> bool {
        self.state.compare_exchange(SAFE, RUNNING, SeqCst, SeqCst).is_ok()
    }

    /// Ends the safe region of the thread that has stopped the world, even if it is suspended.
    pub(crate) fn run_after_stop(&self) {
        self.state.fetch_and(!SAFE, SeqCst);
    }

    /// Holds a stopped thread beyond the end of the stop, or no longer.
    pub(crate) fn set_suspended(&self, suspended: bool) {
        self.state.fetch_and(!SUSPENDED, SeqCst);
        self.state.fetch_or(if suspended { SUSPENDED } else { 0 }, SeqCst);
    }

    /// Lets the thread leave its safe region again. See also [`Handshake::wake_sleepers`].
    pub(crate) fn release(&self) {
        self.state.fetch_and(!STOPPING, SeqCst);
    }
}

/// The stopping side. One thread at a time uses it.
#[derive(Default)]
pub(crate) struct Handshake {
    awaited: AtomicU32,
    resumptions: AtomicU32,
    has_sleepers: AtomicBool,
}

impl Handshake {
    /// Holds a thread in its present or next safe region, and says whether it is running and must be told to poll.
    pub(crate) fn request(&self, thread: &Participant) -> bool {
        self.note_absence(thread);
        self.awaited.fetch_add(1, SeqCst);
        let is_running = thread.state.fetch_or(STOPPING, SeqCst) & SAFE == 0;
        if !is_running {
            self.awaited.fetch_sub(1, SeqCst);
        }
        is_running
    }

    /// Makes a thread safe if it has stepped out.
    #[cold]
    fn note_absence(&self, thread: &Participant) {
        let is_absent = thread.presence.load(SeqCst) == ABSENT;
        if is_absent && thread.presence.compare_exchange(ABSENT, NOTED, SeqCst, SeqCst).is_ok() {
            thread.become_safe(self);
        }
    }

    /// Waits for the threads that were running.
    pub(crate) fn await_all<'a>(&self, running: impl Iterator<Item = &'a Participant> + Clone) {
        for round in 0u32.. {
            if round.is_power_of_two() || round >= SPINS {
                running.clone().for_each(|thread| self.note_absence(thread));
            }
            match self.awaited.load(SeqCst) {
                0 => return,
                _ if round < SPINS => std::hint::spin_loop(),
                count => futex::wait(&self.awaited, count, Some(LONGEST_WAIT)),
            }
        }
    }

    /// Wakes the released threads that were held up, and says whether there were any.
    pub(crate) fn wake_sleepers(&self) -> bool {
        self.resumptions.fetch_add(1, SeqCst);
        let had_sleepers = self.has_sleepers.swap(false, SeqCst);
        if had_sleepers {
            futex::wake_all(&self.resumptions);
        }
        had_sleepers
    }

    #[cold]
    fn report_arrival(&self, thread: &Participant) {
        thread.arrival.store(self.awaited.load(SeqCst), SeqCst);
        if self.awaited.fetch_sub(1, SeqCst) == 1 {
            futex::wake_all(&self.awaited);
        }
    }

    #[cold]
    fn await_resumption(&self, thread: &Participant) {
        loop {
            let round = self.resumptions.load(SeqCst);
            self.has_sleepers.store(true, SeqCst);
            if thread.try_to_run() {
                return;
            }
            futex::wait(&self.resumptions, round, None);
        }
    }
}
