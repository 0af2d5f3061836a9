//! Turns an access beyond the end of a mapped file into `InternalError`.
//!
//! The handler of `SIGBUS` steps over the access and notes the fault. A native of `Unsafe` or of JNI throws for it as it
//! returns. Compiled code sees the note, and has the interpreter repeat the access.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::OnceLock;

use merapi_runtime::Thread;

use crate::x86_64::memory_access_length;

/// The handler for every other `SIGBUS`.
static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

pub(crate) fn install_handler() {
    // SAFETY: zero is a valid `sigaction`, and the handler takes what `SA_SIGINFO` gives.
    PREVIOUS.get_or_init(|| unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (on_bus_error as *const () as usize, libc::SA_SIGINFO);
        libc::sigaction(libc::SIGBUS, &action, &mut previous);
        previous
    });
}

extern "C" fn on_bus_error(signal: c_int, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let next = &mut context.uc_mcontext.gregs[libc::REG_RIP as usize];
    // SAFETY: the CPU has just fetched these bytes.
    let code = |at: usize| unsafe { (*next as *const u8).add(at).read() };
    match (info.si_code == libc::BUS_ADRERR)
        .then(|| memory_access_length(code))
        .flatten()
        .filter(|_| Thread::note_fault())
    {
        Some(length) => *next += length as i64,
        // SAFETY: the action was in place before. The access is repeated, and then goes to it.
        None => _ = PREVIOUS.get().map(|previous| unsafe { libc::sigaction(signal, previous, std::ptr::null_mut()) }),
    }
}
