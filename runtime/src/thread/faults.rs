//! Faults of accesses to mapped files, which a signal handler notes and the thread then throws for.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst, compiler_fence};

use crate::{Result, Thread};

thread_local! {
    /// A signal handler has no other way to its thread.
    static FLAG: Cell<*const AtomicBool> = const { Cell::new(std::ptr::null()) };
}

impl Thread {
    /// Makes the faults of the calling thread go to `thread`, or nowhere.
    ///
    /// # Safety
    /// `thread` stays where it is until the next call.
    pub(super) unsafe fn direct_faults_to(thread: Option<&Thread>) {
        FLAG.set(thread.map_or(std::ptr::null(), |thread| &thread.has_faulted));
    }

    /// For a signal handler: notes a fault of the calling thread, and says whether that is one of a VM.
    pub fn note_fault() -> bool {
        // SAFETY: the pointer is null or a live thread's.
        unsafe { FLAG.get().as_ref() }.inspect(|flag| flag.store(true, SeqCst)).is_some()
    }

    /// Whether the thread has faulted since it last threw for that.
    #[inline(always)]
    pub fn has_faulted(&self) -> bool {
        compiler_fence(SeqCst);
        self.has_faulted.load(SeqCst)
    }

    /// Throws `InternalError` if [`Thread::has_faulted`].
    #[inline(always)]
    pub fn check_fault(&mut self) -> Result<()> {
        if !self.has_faulted() {
            return Ok(());
        }
        self.has_faulted.store(false, SeqCst);
        Err(self.throw("java/lang/InternalError", "a fault occurred in an unsafe memory access operation"))
    }
}
