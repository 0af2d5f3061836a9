//! A permit that one thread waits for and any thread gives.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use crate::linux::futex;

const EMPTY: u32 = 0;
const GIVEN: u32 = 1;
const SLEEPING: u32 = 2;

/// Holds at most one permit.
#[derive(Default)]
pub(crate) struct Event(AtomicU32);

impl Event {
    pub(crate) fn give(&self) {
        if self.0.swap(GIVEN, SeqCst) == SLEEPING {
            futex::wake_all(&self.0);
        }
    }

    /// Takes the permit if it is there.
    pub(crate) fn take(&self) -> bool {
        self.0.swap(EMPTY, SeqCst) == GIVEN
    }

    /// Waits for the permit and takes it. May return without it, early or after `timeout`.
    pub(crate) fn wait(&self, timeout: Option<Duration>) {
        if self.0.compare_exchange(EMPTY, SLEEPING, SeqCst, SeqCst).is_ok() {
            futex::wait(&self.0, SLEEPING, timeout);
        }
        self.take();
    }
}
