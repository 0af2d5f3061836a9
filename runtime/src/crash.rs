//! What happens when the VM itself has a bug.
#![allow(unsafe_code)]

use std::backtrace::Backtrace;

use crate::Vm;
use crate::linux::threads;

const MOST_FRAMES: usize = 40;

/// Makes a panic write a report, with the Java stack, and abort the process.
pub fn install_crash_report(vm: &'static Vm) {
    std::panic::set_hook(Box::new(move |panic| {
        eprintln!("Merapi has met a bug of its own and must stop.\n{panic}");
        // The list is locked throughout a collection, when no stack could be trusted anyway.
        if let Some(roster) = vm.safepoints.roster.try_lock() {
            // SAFETY: a listed thread is alive, and only the panicking thread's own state is read.
            let mut listed = roster.threads.iter().map(|listed| unsafe { listed.0.as_ref() });
            if let Some(thread) = listed.find(|thread| thread.os_id() == threads::current_id()) {
                eprintln!("Java stack:");
                thread.frames(MOST_FRAMES, |_| true).iter().for_each(|frame| eprintln!("\tat {frame}"));
            }
        }
        eprintln!("Native stack:\n{}", Backtrace::force_capture());
        std::process::abort();
    }));
}
