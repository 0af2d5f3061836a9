//! Freeing code that is dead and, as the cache fills, code that is cold.
//!
//! Optimised code counts nothing. To learn which is cold, a sweep makes all code *dormant*: its calls go to a stub,
//! which links it again. What is still dormant at the next sweep has not been called since.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::sync::atomic::Ordering::{Relaxed, Release};

use merapi_classloader::MethodRef;
use merapi_compiler::Record;
use merapi_runtime::{Stopped, Thread};

use crate::cache::{Installed, link_of};
use crate::code::Compiled;
use crate::space::room_for;
use crate::x86_64::Stub;

/// How much code may be installed before the first sweep.
const FIRST_SWEEP_BYTES: usize = 8 << 20;

/// All code that has not been freed.
#[derive(Default)]
pub(crate) struct Inventory {
    /// Oldest first.
    pub code: Vec<&'static Compiled>,
    /// Some code has found no room since the last sweep.
    pub is_full: bool,
    bytes_added: usize,
    bytes_kept: usize,
}

impl Inventory {
    pub fn add(&mut self, code: &'static Compiled) {
        self.code.push(code);
        self.bytes_added += room_for(code.bytes);
    }
}

impl Installed {
    /// Sweeps come when the code has grown by half, or has taken half the room that was left.
    pub fn is_sweep_due(&self) -> bool {
        let Inventory { bytes_added, bytes_kept, is_full, .. } = *self.inventory.lock();
        let room = self.options.code_cache_bytes.saturating_sub(bytes_kept);
        is_full || bytes_added > FIRST_SWEEP_BYTES.max(bytes_kept / 2).min(room / 2)
    }

    /// The addresses of the code that has a frame.
    fn running_code(&self, stopped: &Stopped<'_>) -> HashSet<usize> {
        let anchors = stopped.threads().flat_map(Thread::compiled_anchors);
        // SAFETY: the threads are stopped.
        let frames = anchors.flat_map(|anchor| unsafe { self.frames(link_of(anchor)) });
        frames.map(|frame| frame.code.address).collect()
    }

    /// Frees the code that is invalid or replaced, and has no frame.
    pub fn sweep(&self, stopped: &Stopped<'_>) {
        let (running, mut inventory) = (self.running_code(stopped), self.inventory.lock());
        let is_dead = |code: &Compiled| code.is_invalid.load(Relaxed) || !self.is_current(code);
        for code in inventory.code.extract_if(.., |code| is_dead(code) && !running.contains(&code.address)) {
            self.space.release(code);
            // SAFETY: `install` leaked the box, and neither a frame nor an entry leads to it any more.
            drop(unsafe { Box::from_raw(std::ptr::from_ref(code).cast_mut()) });
        }
        inventory.bytes_kept = inventory.code.iter().map(|code| room_for(code.bytes)).sum();
        inventory.bytes_added = 0;
    }

    /// Sweeps. If the cache is still more than half full, evicts dormant code down to that, and makes the rest dormant.
    pub fn make_room(&self, stopped: &Stopped<'_>) {
        self.sweep(stopped);
        let mut inventory = self.inventory.lock();
        let mut excess = inventory.bytes_kept.saturating_sub(self.options.code_cache_bytes / 2);
        // The free room may be in pieces that are all too small.
        if std::mem::take(&mut inventory.is_full) {
            excess = excess.max(inventory.bytes_kept / 2);
        }
        if excess == 0 {
            return;
        }
        let running = self.running_code(stopped);
        for code in inventory.code.iter().filter(|code| !code.is_invalid.load(Relaxed) && self.is_current(code)) {
            let was_dormant = code.is_dormant.swap(true, Relaxed);
            if was_dormant && excess > 0 && !running.contains(&code.address) {
                excess = excess.saturating_sub(room_for(code.bytes));
                self.evict(stopped, code);
            } else if code.task.loop_header.is_none() {
                code.task.method.compiled_entry.store(Stub::Wake.address() as *mut (), Release);
            }
        }
        drop(inventory);
        self.sweep(stopped);
    }

    fn evict(&self, stopped: &Stopped<'_>, code: &Compiled) {
        self.invalidate(stopped, code);
        Record::cool(code.task.method);
        if self.options.print_compilation {
            merapi_runtime::log_line!("{:8} - {} is evicted", "", code.task.method);
        }
    }

    /// The code at `address` is about to be entered.
    pub fn note_use(&self, address: usize) {
        self.space.code_at(address).inspect(|code| code.is_dormant.store(false, Relaxed));
    }

    /// Links the dormant code of a method again, unless newer code has just been linked.
    pub fn wake(&self, method: MethodRef) {
        let entry = self.broker().current_code(method, None).inspect(|&address| self.note_use(address));
        let [dormant, entry] =
            [Stub::Wake.address(), entry.unwrap_or(Stub::Interpret.address())].map(|it| it as *mut ());
        let _ = method.compiled_entry.compare_exchange(dormant, entry, Release, Relaxed);
    }
}
