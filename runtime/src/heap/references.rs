//! The list of references that collectors have cleared, on its way to the library's reference handler.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use merapi_memory::Slot;
use parking_lot::{Condvar, Mutex};

use crate::{Obj, Stopped, Thread, Vm};

#[derive(Default)]
pub(crate) struct PendingReferences {
    pub(super) head: Slot,
    soft_clock: AtomicI64,
    lock: Mutex<()>,
    filled: Condvar,
}

impl PendingReferences {
    pub(super) fn clock(&self) -> i64 {
        self.soft_clock.load(Relaxed)
    }

    pub(super) fn after_pause(&self, vm: &Vm, stopped: &Stopped<'_>) {
        let now = vm.started.elapsed().as_millis() as i64;
        self.soft_clock.store(now, Relaxed);
        if let (Some(known), Some(thread)) = (vm.known.get(), stopped.threads().next())
            && known.soft_reference.mirror.get().is_some()
        {
            thread.mirror(known.soft_reference).set(known.soft_clock, now);
        }
        if self.head.get().is_some() {
            let _guard = self.lock.lock();
            self.filled.notify_all();
        }
    }
}

impl Thread {
    /// `Reference.hasReferencePendingList`.
    pub fn has_pending_references(&self) -> bool {
        self.vm().pending_references.head.get().is_some()
    }

    /// `Reference.waitForReferencePendingList`.
    pub fn await_pending_references(&mut self) {
        let pending = &self.vm().pending_references;
        self.blocking(|| pending.filled.wait_while(&mut pending.lock.lock(), |()| pending.head.get().is_none()));
    }

    /// `Reference.getAndClearReferencePendingList`.
    #[allow(unsafe_code)]
    pub fn take_pending_references(&self) -> Option<Obj<'_>> {
        // SAFETY: the head of the list is a root.
        self.vm().pending_references.head.swap(None).map(|head| unsafe { self.wrap(head) })
    }
}
