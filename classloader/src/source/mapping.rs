//! A file mapped read-only.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::{io, ptr, slice};

/// A whole file's bytes. Like every JVM, Merapi relies on images and jars not being rewritten while in use.
pub(super) struct Mapping {
    bytes: &'static [u8],
}

impl Mapping {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let name_file = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        let file = File::open(path).map_err(name_file)?;
        let length = file.metadata().map_err(name_file)?.len() as usize;
        if length == 0 {
            return Ok(Self { bytes: &[] });
        }
        // SAFETY: the kernel picks a free range, so no existing memory is affected.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), length, libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd(), 0) };
        if start == libc::MAP_FAILED {
            return Err(name_file(io::Error::last_os_error()));
        }
        // SAFETY: the range is readable until `drop`, and only `leak` lends it for longer than `self`.
        Ok(Self { bytes: unsafe { slice::from_raw_parts(start.cast(), length) } })
    }

    /// Keeps the file mapped for the rest of the process.
    pub(super) fn leak(self) -> &'static [u8] {
        std::mem::ManuallyDrop::new(self).bytes
    }
}

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if !self.bytes.is_empty() {
            // SAFETY: this is the range that `open` mapped, and every borrow of it has ended.
            unsafe { libc::munmap(self.bytes.as_ptr().cast_mut().cast(), self.bytes.len()) };
        }
    }
}
