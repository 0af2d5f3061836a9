//! An atomic, optional reference to metadata.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

/// An `Option<&'static T>` that threads may set and read at once. Machine code reads it as a plain pointer.
#[repr(transparent)]
pub struct Link<T: 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T> Link<T> {
    /// A link that starts at `target`.
    pub fn new(target: Option<&'static T>) -> Self {
        Link(AtomicPtr::new(pointer(target)), PhantomData)
    }

    /// What the link leads to.
    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: only `&'static T` and null are ever stored.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    /// The link as a pointer, which may be null.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const T {
        self.0.load(Ordering::Acquire)
    }

    /// Points the link at `target`.
    #[inline]
    pub fn set(&self, target: Option<&'static T>) {
        self.0.store(pointer(target), Ordering::Release);
    }

    /// Sets an empty link, and returns what it leads to: `target`, unless another thread came first.
    pub fn publish(&self, target: &'static T) -> &'static T {
        let _ = self.0.compare_exchange(ptr::null_mut(), pointer(Some(target)), Ordering::AcqRel, Ordering::Acquire);
        self.get().unwrap_or(target)
    }
}

impl<T> Default for Link<T> {
    fn default() -> Self {
        Link::new(None)
    }
}

fn pointer<T>(target: Option<&'static T>) -> *mut T {
    target.map_or(ptr::null_mut(), |target| ptr::from_ref(target).cast_mut())
}
