//! Roots that any thread may hold.
#![allow(unsafe_code)]

use std::ops::Deref;

use merapi_classloader::RootCell;
use merapi_memory::{Ref, RootVisitor, Slot};
use parking_lot::Mutex;

use super::Root;
use crate::{Obj, Thread};

const CHUNK: usize = 1024;

/// Dense chunks of slots, which a collector scans in order.
#[derive(Default)]
pub(crate) struct RootTable(Mutex<Slots>);

#[derive(Default)]
struct Slots {
    chunks: Vec<&'static [Slot]>,
    unused: &'static [Slot],
    freed: Vec<RootCell>,
}

impl RootTable {
    pub(crate) fn add(&'static self, reference: Ref) -> OwnedSlot {
        let mut slots = self.0.lock();
        let cell = slots.freed.pop().unwrap_or_else(|| {
            if slots.unused.is_empty() {
                let chunk = Box::leak((0..CHUNK).map(|_| Slot::default()).collect());
                slots.chunks.push(chunk);
                slots.unused = chunk;
            }
            let unused = slots.unused;
            slots.unused = &unused[1..];
            &unused[0]
        });
        cell.set(Some(reference));
        OwnedSlot { cell, table: self }
    }

    pub(crate) fn visit(&self, visit: &mut RootVisitor<'_>) {
        let chunks = self.0.lock().chunks.clone();
        chunks.into_iter().for_each(visit);
    }
}

/// A slot of a table, which goes back to it on drop.
pub(crate) struct OwnedSlot {
    pub(crate) cell: RootCell,
    table: &'static RootTable,
}

impl Drop for OwnedSlot {
    fn drop(&mut self) {
        self.cell.set(None);
        self.table.0.lock().freed.push(self.cell);
    }
}

/// A root that any thread may use and drop.
pub struct Global(pub(crate) OwnedSlot);

impl Global {
    /// Roots `object`.
    pub fn new(object: Obj<'_>) -> Global {
        Global(object.thread().vm().strong_roots.add(object.reference()))
    }

    /// Keeps the object for as long as the VM runs.
    pub fn leak(self) -> &'static Root {
        let cell = std::mem::ManuallyDrop::new(self).0.cell;
        // SAFETY: the slot is in the strong table, holds a reference, and is now never freed.
        unsafe { Root::from_slot(cell).unwrap_unchecked() }
    }
}

impl Deref for Global {
    type Target = Root;

    #[inline]
    fn deref(&self) -> &Root {
        // SAFETY: the slot is in the strong table and holds a reference until this is dropped.
        unsafe { Root::from_slot(self.0.cell).unwrap_unchecked() }
    }
}

/// Follows an object without keeping it alive. It clears when a phantom reference would.
pub struct Weak(pub(crate) OwnedSlot);

impl Weak {
    /// Starts to follow `object`.
    pub fn new(object: Obj<'_>) -> Weak {
        Weak(object.thread().vm().weak_roots.add(object.reference()))
    }

    /// The object, unless it has been collected.
    pub fn get<'t>(&self, thread: &'t Thread) -> Option<Obj<'t>> {
        // SAFETY: the slot is in the weak table.
        unsafe { thread.read_weak(self.0.cell) }
    }

    /// Whether the object has been collected. Asking does not keep it alive.
    pub fn is_cleared(&self) -> bool {
        self.0.cell.get().is_none()
    }

    /// The slot, for [`Thread::read_weak`].
    pub fn as_ptr(&self) -> *mut u32 {
        self.0.cell.address().as_ptr()
    }
}
