//! Signal handlers, and the queue from them to an ordinary thread.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

const SIGNAL_COUNT: usize = 65;

/// The names of signals 1 to 31.
const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP \
                     TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

static PENDING: [AtomicU32; SIGNAL_COUNT] = [const { AtomicU32::new(0) }; SIGNAL_COUNT];
/// The futex that `next` sleeps on.
static ARRIVALS: AtomicU32 = AtomicU32::new(0);

pub(crate) fn number(name: &str) -> Option<c_int> {
    (1..).zip(NAMES.split(' ')).find(|(_, known)| *known == name).map(|(number, _)| number)
}

/// The handler that passes signals to [`next`].
pub(crate) fn queueing_handler() -> usize {
    extern "C" fn enqueue(signal: c_int) {
        PENDING[signal as usize].fetch_add(1, SeqCst);
        ARRIVALS.fetch_add(1, SeqCst);
        futex(libc::FUTEX_WAKE, 1);
    }
    enqueue as *const () as usize
}

fn futex(operation: c_int, value: u32) {
    // SAFETY: the word is a static, and the call is safe in a signal handler.
    unsafe { libc::syscall(libc::SYS_futex, ARRIVALS.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, 0usize) };
}

/// Waits for a signal that [`queueing_handler`] has caught.
pub(crate) fn next() -> c_int {
    loop {
        let arrivals = ARRIVALS.load(SeqCst);
        let take = |count: &AtomicU32| count.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok();
        if let Some(signal) = PENDING.iter().position(take) {
            return signal as c_int;
        }
        futex(libc::FUTEX_WAIT, arrivals);
    }
}

/// Installs a handler if one is given, and returns the one before; `None` for a signal that cannot be handled.
///
/// # Safety
/// A handler is `SIG_DFL`, `SIG_IGN` or a function that may run as one.
pub(crate) unsafe fn exchange_handler(signal: c_int, handler: Option<usize>) -> Option<usize> {
    // SAFETY: zero is a valid `sigaction`, and the caller vouches for the handler.
    unsafe {
        let (mut new, mut old): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        (new.sa_sigaction, new.sa_flags) = (handler.unwrap_or_default(), libc::SA_RESTART);
        let new = if handler.is_some() { &raw const new } else { std::ptr::null() };
        (libc::sigaction(signal, new, &mut old) == 0).then_some(old.sa_sigaction)
    }
}

pub(crate) fn raise(signal: c_int) {
    // SAFETY: whatever handler runs was installed to handle this.
    unsafe { libc::raise(signal) };
}

/// Makes a write to a closed pipe or past the size limit fail rather than kill. Children would inherit `SIG_IGN`.
/// A host's own handler stays.
pub(crate) fn survive_failed_writes() {
    extern "C" fn do_nothing(_: c_int) {}
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        // SAFETY: the handler does nothing.
        unsafe {
            if let Some(libc::SIG_DFL | libc::SIG_IGN) = exchange_handler(signal, None) {
                exchange_handler(signal, Some(do_nothing as *const () as usize));
            }
        }
    }
}
