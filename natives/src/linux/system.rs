//! Clocks and small system calls.
#![allow(unsafe_code)]

use std::ffi::CString;

pub(crate) const NANOS_PER_SECOND: i64 = 1_000_000_000;

fn clock(id: libc::clockid_t) -> libc::timespec {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only `time`.
    unsafe { libc::clock_gettime(id, &mut time) };
    time
}

/// Seconds and nanoseconds since 1970.
pub(crate) fn wall_time() -> (i64, i64) {
    let time = clock(libc::CLOCK_REALTIME);
    (time.tv_sec, time.tv_nsec)
}

pub(crate) fn wall_millis() -> i64 {
    let (seconds, nanos) = wall_time();
    seconds * 1000 + nanos / 1_000_000
}

pub(crate) fn monotonic_nanos() -> i64 {
    let time = clock(libc::CLOCK_MONOTONIC);
    time.tv_sec * NANOS_PER_SECOND + time.tv_nsec
}

/// Up to `count` of the system's load averages.
pub(crate) fn load_averages(count: usize) -> Option<Vec<f64>> {
    let mut averages = [0.0; 3];
    // SAFETY: the call writes at most the three elements.
    let found = unsafe { libc::getloadavg(averages.as_mut_ptr(), count.min(3) as i32) };
    Some(averages[..usize::try_from(found).ok()?].to_vec())
}

/// Names the calling thread for `top` and debuggers. The kernel keeps 15 bytes.
pub(crate) fn name_thread(name: &str) {
    if let Ok(name) = CString::new(name) {
        // SAFETY: the name is a C string, which the kernel copies.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }
}
