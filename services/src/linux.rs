//! What the services ask of the system: calendar time, CPU time, names, users, and a say at the process's end.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;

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

impl std::fmt::Display for Calendar {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {:02}:{:02}:{:02}", self.date(), self.0.tm_hour, self.0.tm_min, self.0.tm_sec)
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

pub(crate) fn effective_user() -> u32 {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() }
}

pub(crate) fn effective_group() -> u32 {
    // SAFETY: `getegid` has no preconditions.
    unsafe { libc::getegid() }
}

/// The effective user's name, if the system knows one.
pub(crate) fn user_name() -> Option<String> {
    let (mut texts, mut found) = ([0; 4096], std::ptr::null_mut());
    // SAFETY: zero is valid for `passwd`. The call writes only to its arguments, and leaves the name in `texts`.
    unsafe {
        let mut entry: libc::passwd = std::mem::zeroed();
        libc::getpwuid_r(effective_user(), &mut entry, texts.as_mut_ptr(), texts.len(), &mut found);
        (!found.is_null()).then(|| CStr::from_ptr(entry.pw_name).to_string_lossy().into_owned())
    }
}

/// The user at the other end of a socket.
pub(crate) fn peer_user(socket: &UnixStream) -> io::Result<u32> {
    let (mut peer, mut length) = (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    let (descriptor, place) = (socket.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: the call writes at most `length` bytes to `peer`.
    let status = unsafe { libc::getsockopt(descriptor, libc::SOL_SOCKET, libc::SO_PEERCRED, place, &mut length) };
    if status == 0 { Ok(peer.uid) } else { Err(io::Error::last_os_error()) }
}

pub(crate) fn process_exists(id: u32) -> bool {
    std::fs::exists(format!("/proc/{id}")).unwrap_or(true)
}

/// Has `action` run when the process exits, unless it is killed or aborts.
pub(crate) fn at_exit(action: impl FnOnce() + Send + 'static) {
    static ACTIONS: Mutex<Vec<Box<dyn FnOnce() + Send>>> = Mutex::new(Vec::new());
    extern "C" fn run_newest() {
        let newest = ACTIONS.lock().pop();
        newest.into_iter().for_each(|action| action());
    }
    ACTIONS.lock().push(Box::new(action));
    // SAFETY: the function may run on any thread, while others go on.
    unsafe { libc::atexit(run_newest) };
}

pub(crate) fn remove_at_exit(file: PathBuf) {
    at_exit(|| _ = std::fs::remove_file(file));
}
