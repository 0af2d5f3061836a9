//! What logs and beans ask of the system: calendar time, CPU time, and the names of the host and its threads.
#![allow(unsafe_code)]

use std::time::Duration;

/// A moment as a calendar shows it.
pub(crate) struct Calendar(libc::tm, u32);

impl Calendar {
    pub(crate) fn at(since_epoch: Duration, utc: bool) -> Self {
        let (seconds, convert) =
            (since_epoch.as_secs() as libc::time_t, if utc { libc::gmtime_r } else { libc::localtime_r });
        // SAFETY: zero is valid for every field of `tm`, and both functions write only to it.
        let fields = unsafe {
            let mut fields = std::mem::zeroed();
            convert(&seconds, &mut fields);
            fields
        };
        Self(fields, since_epoch.subsec_millis())
    }

    fn date(&self) -> String {
        format!("{}-{:02}-{:02}", self.0.tm_year + 1900, self.0.tm_mon + 1, self.0.tm_mday)
    }

    pub(crate) fn iso_8601(&self) -> String {
        let Self(libc::tm { tm_hour, tm_min, tm_sec, tm_gmtoff, .. }, millis) = *self;
        let offset = tm_gmtoff / 3600 * 100 + tm_gmtoff % 3600 / 60;
        format!("{}T{tm_hour:02}:{tm_min:02}:{tm_sec:02}.{millis:03}{offset:+05}", self.date())
    }

    pub(crate) fn for_file_name(&self) -> String {
        format!("{}_{:02}-{:02}-{:02}", self.date(), self.0.tm_hour, self.0.tm_min, self.0.tm_sec)
    }
}

pub(crate) fn host_name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

pub(crate) fn thread_id() -> i32 {
    // SAFETY: `gettid` has no preconditions.
    unsafe { libc::gettid() }
}

/// The name of one of this process's threads.
pub(crate) fn thread_name(id: i32) -> String {
    std::fs::read_to_string(format!("/proc/self/task/{id}/comm")).unwrap_or_default().trim_end().to_owned()
}

/// A kind of CPU time, as the kernel numbers them.
#[derive(Clone, Copy)]
pub(crate) enum CpuTime {
    User = 1,
    Total = 2,
}

/// The nanoseconds that one of this process's threads has run for, unless it has ended.
pub(crate) fn thread_cpu_time(id: i32, kind: CpuTime) -> Option<i64> {
    const PER_THREAD: i32 = 4;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`, and refuses a clock that does not exist.
    let status = unsafe { libc::clock_gettime(!id << 3 | PER_THREAD | kind as i32, &mut time) };
    (status == 0).then(|| time.tv_sec * 1_000_000_000 + time.tv_nsec)
}
