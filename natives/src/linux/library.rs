//! Shared libraries.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// An open library. It stays loaded unless it is closed by hand, as the class library decides when that is safe.
#[derive(Clone, Copy)]
pub(crate) struct Library(usize);

impl Library {
    /// Opens a library, which runs its initialisers. An error is the dynamic linker's message.
    pub(crate) fn open(path: &Path) -> Result<Self, String> {
        Self::open_with(path, libc::RTLD_LAZY)
    }

    fn open_with(path: &Path, mode: c_int) -> Result<Self, String> {
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the path is a C string, and `dlerror` has a message for this thread after a failure.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), mode);
            if handle.is_null() {
                return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned());
            }
            Ok(Self(handle as usize))
        }
    }

    /// Loads an image from memory, and makes its symbols visible to every later library.
    pub(crate) fn open_image(name: &CStr, image: &[u8]) -> Result<Self, String> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(format!("memfd_create: {}", std::io::Error::last_os_error()));
        }
        // SAFETY: the descriptor is new and ours. It stays open, since the linker knows libraries by their paths.
        let mut file = std::mem::ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
        file.write_all(image).map_err(|error| error.to_string())?;
        // A debugger would take /proc/self for its own.
        let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        Self::open_with(Path::new(&path), libc::RTLD_NOW | libc::RTLD_GLOBAL)
    }

    /// # Safety
    /// `handle` came from `dlopen`, and is still open.
    pub(crate) unsafe fn from_handle(handle: usize) -> Self {
        Self(handle)
    }

    pub(crate) fn handle(self) -> usize {
        self.0
    }

    pub(crate) fn symbol(self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is open and the name is a C string.
        Some(unsafe { libc::dlsym(self.0 as *mut c_void, name.as_ptr()) } as usize).filter(|&address| address != 0)
    }

    /// # Safety
    /// Nothing of the library is used afterwards.
    pub(crate) unsafe fn close(self) {
        // SAFETY: the handle is open, and the caller is done with it.
        unsafe { libc::dlclose(self.0 as *mut c_void) };
    }
}
