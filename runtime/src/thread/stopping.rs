//! `Thread.stop`, `suspend` and `resume`, which JDK 17 still has.
#![allow(unsafe_code)]

use crate::{Result, Root, Thread};

impl Thread {
    /// Suspends or resumes the thread whose `java.lang.Thread` is `target`.
    pub fn set_suspended(&mut self, target: &Root, suspended: bool) {
        self.stop_the_world(|stopped| stopped.thread_of(target).map(|other| other.state.set_suspended(suspended)));
        // The target may be this very thread.
        self.blocking(|| ());
    }

    /// Makes the thread whose `java.lang.Thread` is `target` throw `exception`, at its next interpreted call or loop,
    /// or when its native method returns.
    pub fn stop_thread(&mut self, target: &Root, exception: &Root) {
        let (vm, known) = (self.vm(), self.known());
        self.stop_the_world(|stopped| {
            let is_alive = |other: &&Thread| other.get(target).get::<i64>(known.thread_peer) != 0;
            let Some(other) = stopped.thread_of(target).filter(is_alive) else { return };
            other.stop_exception.set(Some(exception.reference()));
            other.fuel.set(1);
            other.get(target).set(known.thread_interrupted, true);
            other.interrupt(other.get(target));
            let anchors = other.stack.activations().iter().filter(|record| record.has_compiled_frames());
            anchors.for_each(|anchor| {
                // SAFETY: the anchors are a stopped thread's.
                vm.code_cache().into_iter().for_each(|code| unsafe { code.deoptimize(stopped, anchor) })
            });
        });
    }

    /// Throws what [`Thread::stop_thread`] has asked for, if anything.
    #[inline(always)]
    pub fn check_stop(&self) -> Result<()> {
        if self.stop_exception.get().is_none() { Ok(()) } else { self.throw_stop() }
    }

    #[cold]
    fn throw_stop(&self) -> Result<()> {
        // SAFETY: the slot is one of the thread's roots.
        let Some(exception) = (unsafe { self.read_root(&self.stop_exception) }) else { return Ok(()) };
        self.stop_exception.set(None);
        self.carrier_thread().inspect(|own| own.set(self.known().thread_interrupted, false));
        Err(self.throw_object(exception))
    }
}
