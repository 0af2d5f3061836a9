//! Memory that is mapped twice: to be run at one address, and written at another. No address allows both.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A page that is in both mappings counts twice as resident, so the writable one is emptied after this many bytes.
const MOST_WRITTEN_BYTES: usize = 128 << 10;

/// It is never unmapped.
pub(crate) struct CodePages {
    executable: usize,
    writable: usize,
    bytes: usize,
    written: AtomicUsize,
}

fn mapped(address: *mut libc::c_void) -> io::Result<usize> {
    if address == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address as usize) }
}

impl CodePages {
    pub fn new(bytes: usize) -> io::Result<CodePages> {
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: both mappings are new, at addresses of the kernel's choice. An old size of 0 asks for a second view.
        unsafe {
            let writable =
                mapped(libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0))?;
            let executable = mapped(libc::mremap(writable as *mut _, 0, bytes, libc::MREMAP_MAYMOVE))?;
            if libc::mprotect(executable as *mut _, bytes, libc::PROT_READ | libc::PROT_EXEC) != 0 {
                return Err(io::Error::last_os_error());
            }
            Ok(CodePages { executable, writable, bytes, written: AtomicUsize::new(0) })
        }
    }

    /// The addresses at which code runs.
    pub fn addresses(&self) -> Range<usize> {
        self.executable..self.executable + self.bytes
    }

    /// # Safety
    /// The place lies among [`CodePages::addresses`], and no thread runs it.
    pub unsafe fn write(&self, address: usize, bytes: &[u8]) {
        // SAFETY: as the caller's. Shared memory keeps what it holds when one view drops its pages.
        unsafe {
            ((address - self.executable + self.writable) as *mut u8)
                .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            if self.written.fetch_add(bytes.len(), Relaxed) >= MOST_WRITTEN_BYTES {
                self.written.store(0, Relaxed);
                libc::madvise(self.writable as *mut _, self.bytes, libc::MADV_DONTNEED);
            }
        }
    }
}
