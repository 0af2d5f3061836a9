//! The unit of class unloading.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bumpalo::Bump;
use merapi_memory::Slot;
use parking_lot::Mutex;

use crate::{ClassRef, LoaderRef};

/// A slot outside the heap that holds a reference, which collectors keep up to date. The runtime makes them.
pub type RootCell = &'static Slot;

/// Owns the metadata of one loader's classes, or of one hidden class that can be unloaded by itself.
///
/// Metadata is handed out as `&'static`, which stands for "until [`Arena::release`]": the one unsafe call whose
/// caller proves that nothing names the metadata any more.
pub struct Arena {
    permanent: bool,
    contents: Mutex<Contents>,
    bytes: AtomicUsize,
}

#[derive(Default)]
struct Contents {
    memory: Bump,
    destructors: Vec<(usize, unsafe fn(usize))>,
    classes: Vec<ClassRef>,
    loader: Option<LoaderRef>,
}

impl Arena {
    pub(crate) fn new(permanent: bool) -> &'static Arena {
        Box::leak(Box::new(Arena { permanent, contents: Mutex::default(), bytes: AtomicUsize::new(0) }))
    }

    /// Whether the arena lasts as long as the VM.
    pub fn is_permanent(&self) -> bool {
        self.permanent
    }

    /// How much metadata the arena holds.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Moves `value` into the arena, which drops it on release.
    pub fn keep<T: Send + Sync + 'static>(&'static self, value: T) -> &'static T {
        &self.keep_all([value])[0]
    }

    /// Moves `values` into the arena, which drops them on release. The iterator must not use the arena.
    pub fn keep_all<T: Send + Sync + 'static>(
        &'static self,
        values: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> &'static [T] {
        unsafe fn destroy<T>(address: usize) {
            // SAFETY: registered below with the address of a live `T`, and run once.
            unsafe { std::ptr::drop_in_place(address as *mut T) }
        }
        let mut contents = self.contents.lock();
        let kept: *const [T] = contents.memory.alloc_slice_fill_iter(values);
        // SAFETY: bump memory never moves, and is freed only by `release`.
        let kept = unsafe { &*kept };
        self.bytes.fetch_add(size_of_val(kept), Relaxed);
        if std::mem::needs_drop::<T>() && !self.permanent {
            contents.destructors.extend(kept.iter().map(|value| (value as *const T as usize, destroy::<T> as _)));
        }
        kept
    }

    /// Copies `bytes` into the arena.
    pub fn copy(&'static self, bytes: &[u8]) -> &'static [u8] {
        self.bytes.fetch_add(bytes.len(), Relaxed);
        let kept: *const [u8] = self.contents.lock().memory.alloc_slice_copy(bytes);
        // SAFETY: bump memory never moves, and is freed only by `release`.
        unsafe { &*kept }
    }

    /// Calls `define` with a copy of `bytes`, which the arena keeps only if it succeeds.
    ///
    /// # Safety
    /// If `define` fails, nothing reads the copy afterwards.
    pub unsafe fn copy_for<T, E>(
        &'static self,
        bytes: &[u8],
        define: impl FnOnce(&'static [u8]) -> Result<T, E>,
    ) -> Result<T, E> {
        let copy = bytes.to_vec();
        // SAFETY: the vector's buffer never moves, and lasts until `release` unless `define` fails.
        let defined = define(unsafe { std::slice::from_raw_parts(copy.as_ptr(), copy.len()) })?;
        self.bytes.fetch_add(copy.len(), Relaxed);
        self.keep(copy);
        Ok(defined)
    }

    /// The classes that live here, array classes too.
    pub fn classes(&self) -> Vec<ClassRef> {
        self.contents.lock().classes.clone()
    }

    /// The loader whose own arena this is. A hidden class's arena has none.
    pub fn loader(&self) -> Option<LoaderRef> {
        self.contents.lock().loader
    }

    pub(crate) fn set_loader(&self, loader: LoaderRef) {
        self.contents.lock().loader = Some(loader);
    }

    pub(crate) fn add_class(&self, class: ClassRef) {
        self.contents.lock().classes.push(class);
    }

    /// Frees the arena and all that it holds.
    ///
    /// # Safety
    /// No reference to the arena or its contents may be used again.
    pub(crate) unsafe fn release(arena: &'static Arena) {
        let destructors = std::mem::take(&mut arena.contents.lock().destructors);
        for (address, destroy) in destructors {
            // SAFETY: the value is still in place, and the caller promises that nothing else uses it.
            unsafe { destroy(address) };
        }
        // SAFETY: `new` leaked this box, and the caller promises that this is its last use.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(arena).cast_mut()) });
    }
}
