//! The pointers that native code passes.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::ptr::NonNull;

use merapi_runtime::{Result, Thread};

/// A C string or null.
#[repr(transparent)]
pub(crate) struct CText(*const c_char);

impl CText {
    pub(crate) fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: native code passed a C string that lasts for the call.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}

/// Memory of native code that has as many elements as the call says.
#[repr(transparent)]
pub(crate) struct Buffer<T>(Option<NonNull<T>>);

impl<T> Buffer<T> {
    pub(super) fn read(&self, count: usize) -> &[T] {
        // SAFETY: native code passed that many elements.
        self.0.map_or(&[], |start| unsafe { std::slice::from_raw_parts(start.as_ptr(), count) })
    }

    pub(super) fn as_ptr(&self) -> *mut T {
        self.0.unwrap_or(NonNull::dangling()).as_ptr()
    }

    /// Does nothing for a null pointer, which is how JNI declines an optional result.
    pub(super) fn write(&self, values: impl IntoIterator<Item = T>) {
        let Some(start) = self.0 else { return };
        for (index, value) in values.into_iter().enumerate() {
            // SAFETY: native code passed room for what the function is specified to write.
            unsafe { start.add(index).write(value) };
        }
    }
}

/// A copy that native code holds until it passes it to a `Release` function.
#[derive(Default)]
#[repr(transparent)]
pub(super) struct Lent(Option<NonNull<u8>>);

impl Lent {
    /// A copy of `bytes` with a terminator of two zeros.
    pub(super) fn copy_of(bytes: &[u8], is_copy: Buffer<bool>) -> Self {
        // SAFETY: the new block has room for the bytes and the terminator.
        let copy = unsafe {
            NonNull::new(libc::malloc(bytes.len() + 2).cast::<u8>()).inspect(|copy| {
                copy.as_ptr().copy_from(bytes.as_ptr(), bytes.len());
                copy.add(bytes.len()).write_bytes(0, 2);
            })
        };
        is_copy.write([true]);
        Self(copy)
    }

    /// Throws if there was no memory for the copy.
    pub(super) fn or_throw(self, thread: &mut Thread) -> Result<Self> {
        if self.0.is_some() { Ok(self) } else { Err(thread.throw("java/lang/OutOfMemoryError", "C heap space")) }
    }

    pub(super) fn as_buffer(&self) -> Buffer<u8> {
        Buffer(self.0)
    }

    pub(super) fn free(self) {
        // SAFETY: the block came from `copy_of`, and native code releases it once.
        unsafe { libc::free(self.0.map_or(std::ptr::null_mut(), |block| block.as_ptr().cast())) }
    }
}
