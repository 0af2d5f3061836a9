//! No thread runs during a stop, and none sleeps through its end.

#[path = "../../../runtime/src/safepoint/handshake.rs"]
mod handshake;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use shuttle::sync::Mutex;
use shuttle::sync::atomic::{AtomicBool, AtomicU32};

use self::handshake::{Handshake, Participant};
use crate::{explore, race};

const SPINS: u32 = 1;
const THREADS: usize = 3;

/// The kernel's futex: the comparison and the falling asleep are one step. A lost wake-up shows as a deadlock.
mod futex {
    use std::sync::atomic::Ordering::SeqCst;
    use std::time::Duration;

    use shuttle::sync::Mutex;
    use shuttle::sync::atomic::AtomicU32;
    use shuttle::thread::{self, Thread};

    shuttle::lazy_static! {
        static ref SLEEPERS: Mutex<Vec<(usize, Thread)>> = Mutex::default();
    }

    pub(super) fn wait(word: &AtomicU32, expected: u32, _timeout: Option<Duration>) {
        let mut sleepers = SLEEPERS.lock().unwrap();
        if word.load(SeqCst) == expected {
            sleepers.push((std::ptr::from_ref(word).addr(), thread::current()));
            drop(sleepers);
            thread::park();
        }
    }

    pub(super) fn wake_all(word: &AtomicU32) {
        let address = std::ptr::from_ref(word).addr();
        SLEEPERS.lock().unwrap().extract_if(.., |sleeper| sleeper.0 == address).for_each(|sleeper| sleeper.1.unpark());
    }
}

struct World {
    handshake: Handshake,
    threads: [Participant; THREADS],
    roster: Mutex<()>,
    /// How many threads are touching the heap.
    touching: AtomicU32,
}

impl World {
    fn new() -> Arc<Self> {
        let threads = std::array::from_fn(|_| Participant::new());
        Arc::new(Self {
            handshake: Handshake::default(),
            threads,
            roster: Mutex::default(),
            touching: AtomicU32::new(0),
        })
    }

    fn touch_heap(&self) {
        self.touching.fetch_add(1, SeqCst);
        self.touching.fetch_sub(1, SeqCst);
    }

    fn stop(&self, caller: &Participant, action: impl FnOnce()) {
        caller.become_safe(&self.handshake);
        let _roster = self.roster.lock().unwrap();
        let awaited: Vec<_> = self.threads.iter().filter(|thread| self.handshake.request(thread)).collect();
        self.handshake.await_all(awaited.iter().copied());
        assert!(awaited.iter().all(|thread| thread.arrival() > 0));
        (0..2).for_each(|_| assert_eq!(self.touching.load(SeqCst), 0));
        action();
        self.threads.iter().for_each(Participant::release);
        caller.run_after_stop();
        self.handshake.wake_sleepers();
    }
}

#[test]
fn stops_exclude_running_threads_and_always_end() {
    explore(5000, || {
        let world = World::new();
        race(THREADS, move |index| {
            let own = &world.threads[index];
            for round in 0..2 {
                own.step_in(&world.handshake);
                world.touch_heap();
                if index == round {
                    world.stop(own, || ());
                    world.touch_heap();
                }
                own.step_out(&world.handshake);
            }
        });
    });
}

#[test]
fn a_suspended_thread_stays_safe_until_a_later_stop_resumes_it() {
    explore(2000, || {
        let world = World::new();
        race(2, move |index| {
            let own = &world.threads[index];
            own.step_in(&world.handshake);
            if index == 0 {
                world.stop(own, || world.threads[1].set_suspended(true));
                (0..4).for_each(|_| assert_eq!(world.touching.load(SeqCst), 0));
                world.stop(own, || world.threads[1].set_suspended(false));
            } else {
                world.touch_heap();
            }
            own.step_out(&world.handshake);
        });
    });
}
