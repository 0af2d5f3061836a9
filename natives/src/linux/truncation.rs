//! Turns an access beyond the end of a mapped file into `InternalError`.
//!
//! The handler of `SIGBUS` steps over the access and notes the fault. A native of `Unsafe` or of JNI throws for it as it
//! returns; after an access that was compiled inline, the thread's next such native does.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst, compiler_fence};

use merapi_runtime::{Result, Thread};

use crate::x86_64::memory_access_length;

thread_local! {
    /// A signal handler has no other way to its thread.
    static FAULTED: AtomicBool = const { AtomicBool::new(false) };
}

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
    match (info.si_code == libc::BUS_ADRERR).then(|| memory_access_length(code)).flatten() {
        Some(length) => {
            *next += length as i64;
            FAULTED.with(|faulted| faulted.store(true, SeqCst));
        }
        // SAFETY: the action was in place before. The access is repeated, and then goes to it.
        None => _ = PREVIOUS.get().map(|previous| unsafe { libc::sigaction(signal, previous, std::ptr::null_mut()) }),
    }
}

#[inline(always)]
pub(crate) fn has_faulted() -> bool {
    compiler_fence(SeqCst);
    FAULTED.with(|faulted| faulted.load(SeqCst))
}

/// Throws if the thread has faulted since it last threw for that.
#[inline]
pub(crate) fn check(thread: &mut Thread) -> Result<()> {
    if !has_faulted() {
        return Ok(());
    }
    FAULTED.with(|faulted| faulted.store(false, SeqCst));
    Err(thread.throw("java/lang/InternalError", "a fault occurred in an unsafe memory access operation"))
}
