//! What measuring a child process asks of Linux.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};

/// A file that a child can open, and that leaves nothing behind however this process ends.
pub(super) struct MemoryFile(OwnedFd);

impl MemoryFile {
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string.
        match unsafe { libc::memfd_create(c"merapi".as_ptr(), libc::MFD_CLOEXEC) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, so nothing else owns it.
            descriptor => Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor) })),
        }
    }

    pub(super) fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())
    }
}

/// Waits for the child's end. Gives its status, and the most bytes that it had resident.
pub(super) fn wait_for(child: Child) -> io::Result<(ExitStatus, usize)> {
    let mut status = 0;
    // SAFETY: zero is valid for every field of `rusage`, and the call writes only to it and to `status`.
    let (ended, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage), usage)
    };
    if ended == -1 {
        Err(io::Error::last_os_error())
    } else {
        Ok((ExitStatus::from_raw(status), usage.ru_maxrss as usize * 1024))
    }
}
