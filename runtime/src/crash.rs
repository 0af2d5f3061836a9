//! What happens when the VM itself has a bug, or native code faults.
#![allow(unsafe_code)]

use std::backtrace::Backtrace;
use std::ffi::{c_int, c_void};
use std::fmt::Arguments;
use std::sync::OnceLock;

use crate::Vm;
use crate::linux::threads;

const MOST_FRAMES: usize = 40;
const FAULTS: [(c_int, &str); 4] =
    [(libc::SIGSEGV, "SIGSEGV"), (libc::SIGBUS, "SIGBUS"), (libc::SIGILL, "SIGILL"), (libc::SIGFPE, "SIGFPE")];

/// Signal handlers belong to the process.
static REPORTED: OnceLock<&'static Vm> = OnceLock::new();

/// Makes a panic or a fault write a report, with the Java stack, and abort the process.
pub fn install_crash_report(vm: &'static Vm) {
    REPORTED.get_or_init(|| vm);
    std::panic::set_hook(Box::new(|panic| {
        report(format_args!("Merapi has met a bug of its own and must stop.\n{panic}"))
    }));
    for (signal, _) in FAULTS {
        // SAFETY: zero is a valid `sigaction`, and the handler takes what `SA_SIGINFO` gives.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (on_fault as *const () as usize, libc::SA_SIGINFO);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// A second fault of the same kind, while this one is handled, ends the process at once.
extern "C" fn on_fault(signal: c_int, info: &libc::siginfo_t, _context: *mut c_void) {
    let name = FAULTS.iter().find(|fault| fault.0 == signal).map_or("", |fault| fault.1);
    // SAFETY: these signals come with an address.
    let address = unsafe { info.si_addr() };
    report(format_args!(
        "Merapi must stop: {name} at address {address:p}, in native code, in a use of Unsafe or in the VM."
    ));
}

fn report(cause: Arguments<'_>) -> ! {
    eprintln!("{cause}");
    // The list is locked throughout a collection, when no stack could be trusted anyway.
    if let Some(roster) = REPORTED.get().and_then(|vm| vm.safepoints.roster.try_lock()) {
        // SAFETY: a listed thread is alive, and only the failing thread's own state is read.
        let mut listed = roster.threads.iter().map(|listed| unsafe { listed.0.as_ref() });
        if let Some(thread) = listed.find(|thread| thread.os_id() == threads::current_id()) {
            eprintln!("Java stack:");
            thread.frames(MOST_FRAMES, |_| true).iter().for_each(|frame| eprintln!("\tat {frame}"));
        }
    }
    eprintln!("Native stack:\n{}", Backtrace::force_capture());
    std::process::abort()
}
