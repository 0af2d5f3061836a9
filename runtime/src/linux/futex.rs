//! Sleeping on a word.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// Sleeps while `word` holds `expected`, for at most `timeout`. May return early for no reason.
pub(crate) fn wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let limit = timeout.map(|timeout| libc::timespec {
        tv_sec: timeout.as_secs().min(i32::MAX as u64) as libc::time_t,
        tv_nsec: timeout.subsec_nanos().into(),
    });
    let limit = limit.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: the kernel only reads the word and the time limit, and both outlive the call.
    unsafe { libc::syscall(libc::SYS_futex, word, libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG, expected, limit) };
}

/// Wakes every thread that sleeps on `word`.
pub(crate) fn wake_all(word: &AtomicU32) {
    // SAFETY: waking does not access memory.
    unsafe { libc::syscall(libc::SYS_futex, word, libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, i32::MAX) };
}

/// Keeps the kernel's table of this process's sleepers as large as the number of `threads`. Recent kernels size it
/// by the CPUs, so that each wake-up would search a share of all threads. Older kernels refuse the call.
pub(crate) fn make_room_for(threads: u32) {
    const PR_FUTEX_HASH: libc::c_int = 78;
    const SET_SLOTS: libc::c_ulong = 1;
    const NO_FLAGS: libc::c_ulong = 0;
    // Up to this many threads, even the kernel's smallest table will do.
    static ROOM: AtomicU32 = AtomicU32::new(256);
    let slots = (4 * threads).next_power_of_two();
    if ROOM.fetch_update(Relaxed, Relaxed, |room| (threads > room).then_some(slots)).is_ok() {
        // SAFETY: the call takes only numbers.
        unsafe { libc::prctl(PR_FUTEX_HASH, SET_SLOTS, libc::c_ulong::from(slots), NO_FLAGS, NO_FLAGS) };
    }
}
