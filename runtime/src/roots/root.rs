//! A slot that collectors know about.
#![allow(unsafe_code)]

use merapi_memory::{Ref, Slot};

/// A slot that holds a reference, never null, and follows the object when it moves.
#[repr(transparent)]
pub struct Root(Slot);

impl Root {
    /// Views `slot` as a root, unless it holds null.
    ///
    /// # Safety
    /// Collectors must visit the slot, and nothing may clear it, for as long as the result is used.
    #[inline(always)]
    pub unsafe fn from_slot(slot: &Slot) -> Option<&Root> {
        // SAFETY: `Root` is a transparent wrapper.
        slot.get().is_some().then(|| unsafe { &*std::ptr::from_ref(slot).cast() })
    }

    /// The slot itself. Its address is what JNI calls a `jobject`.
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut u32 {
        self.0.address().as_ptr()
    }

    #[inline(always)]
    pub(crate) fn reference(&self) -> Ref {
        // SAFETY: a root is never null.
        unsafe { self.0.get().unwrap_unchecked() }
    }
}
