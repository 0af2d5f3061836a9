//! How tracing workers share work, and agree that none is left.
//!
//! Each worker traces from a private stack, with no atomic operation. One that runs dry raises a flag, and whoever
//! sees the flag gives away the older half of its stack, where the largest subgraphs are.
//!
//! It takes its primitives from the parent module, so that a model checker can run it with its own.

use std::sync::atomic::Ordering;

use super::{AtomicBool, Mutex, back_off};

struct State<T> {
    packets: Vec<Vec<T>>,
    /// The workers that hold work, or may yet find some.
    busy: usize,
}

/// Work that is up for taking. Workers may join at any time.
pub(crate) struct WorkPool<T> {
    state: Mutex<State<T>>,
    /// Set by a worker that waits, and cleared when it has reason to look again.
    hungry: AtomicBool,
}

impl<T> WorkPool<T> {
    pub(crate) fn new(packets: Vec<Vec<T>>) -> Self {
        Self { state: Mutex::new(State { packets, busy: 0 }), hungry: AtomicBool::new(false) }
    }

    /// Counts the caller as busy, until [`Self::refill`] fails or it calls [`Self::leave`].
    pub(crate) fn join(&self) {
        self.state.lock().busy += 1;
    }

    /// Gives away half of `stack` if another worker wants it.
    #[inline(always)]
    pub(crate) fn share(&self, stack: &mut Vec<T>) {
        if self.hungry.load(Ordering::Relaxed) && stack.len() > 1 {
            self.donate(stack);
        }
    }

    #[cold]
    fn donate(&self, stack: &mut Vec<T>) {
        let packet = stack.drain(..stack.len() / 2).collect();
        let mut state = self.state.lock();
        state.packets.push(packet);
        self.hungry.store(false, Ordering::Relaxed);
    }

    /// Waits for more work for an empty stack. It fails once no worker has any.
    pub(crate) fn refill(&self, stack: &mut Vec<T>) -> bool {
        let mut state = self.state.lock();
        state.busy -= 1;
        loop {
            if let Some(mut packet) = state.packets.pop() {
                state.busy += 1;
                if packet.len() > stack.capacity() {
                    *stack = packet
                } else {
                    stack.append(&mut packet)
                }
                return true;
            }
            self.hungry.store(state.busy > 0, Ordering::Relaxed);
            if state.busy == 0 {
                return false;
            }
            drop(state);
            let mut waits = 0;
            while self.hungry.load(Ordering::Relaxed) {
                back_off(&mut waits);
            }
            state = self.state.lock();
        }
    }

    /// Stops early. The caller keeps what is on its stack.
    pub(crate) fn leave(&self) {
        let mut state = self.state.lock();
        state.busy -= 1;
        self.hungry.store(false, Ordering::Relaxed);
    }

    /// The work that nobody took.
    pub(crate) fn into_packets(self) -> Vec<Vec<T>> {
        self.state.into_inner().packets
    }
}
