//! Keeping the constants of invalid code alive for the frames that are still in it.
//!
//! Code holds its constants weakly, as whatever they were reached through keeps them. A call site that gets a new
//! target no longer does, but a frame needs them to deoptimise.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::sync::OnceLock;

use merapi_memory::{Address, Slot};
use merapi_runtime::{Stopped, Thread};

use crate::cache::{Installed, link_of};
use crate::code::{Compiled, CompiledFrame};

/// A copy of the constants for each frame pointer, as a root must be visited just once. Invalid code gets no new frame.
#[derive(Default)]
pub(crate) struct HeldConstants(OnceLock<HashMap<usize, Box<[Slot]>>>);

impl CompiledFrame {
    /// The roots that this frame has beside its homes.
    pub fn held_constants(self) -> Option<&'static [Slot]> {
        self.code.held.as_ref()?.0.get()?.get(&self.fp).map(|slots| &**slots)
    }
}

impl Compiled {
    /// Whether its frames have yet to take hold of constants that they could lose.
    pub fn may_lose_constants(&self) -> bool {
        self.held.as_ref().is_some_and(|held| held.0.get().is_none())
    }
}

impl Installed {
    /// Gives each frame of `code`, which is invalid, roots of its own.
    pub fn hold_constants(&self, stopped: &Stopped<'_>, code: &Compiled) {
        let Some(HeldConstants(held)) = &code.held else { return };
        let copy = |thread: &Thread, cell: usize| {
            let slot = Slot::default();
            // SAFETY: the cell is one of the code's roots.
            slot.set(thread.mutator().load_weak(unsafe { Slot::at(Address(cell)) }));
            slot
        };
        held.get_or_init(|| {
            let mut by_frame = HashMap::new();
            for thread in stopped.threads() {
                // SAFETY: the thread is stopped.
                let frames = thread.compiled_anchors().flat_map(|anchor| unsafe { self.frames(link_of(anchor)) });
                for frame in frames.filter(|frame| std::ptr::eq(frame.code, code)) {
                    by_frame.insert(frame.fp, code.objects.iter().map(|root| copy(thread, root.address())).collect());
                }
            }
            by_frame
        });
    }
}
