//! The locks that a thread holds.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};

use merapi_memory::{Ref, Slot};

/// One acquisition of a lock.
///
/// To lock: change the lock bits from unlocked to thin, and push the object with `is_nested` 0. To unlock the object
/// on top: if `is_nested` is 0, change the bits from thin to unlocked; then pop. Where a step fails, change nothing and
/// call the runtime.
#[repr(C)]
#[derive(Default)]
pub struct LockEntry {
    /// The locked object, a root.
    pub object: Slot,
    /// 1 if an older entry holds the same object, else 0.
    pub is_nested: Cell<u32>,
}

const FIRST_CAPACITY: usize = 16;

#[repr(C)]
pub(crate) struct LockStack {
    pub(crate) top: Cell<*const LockEntry>,
    pub(crate) end: Cell<*const LockEntry>,
    /// The first entry is never used, so that there is always one below the top.
    storage: RefCell<Vec<LockEntry>>,
}

impl LockStack {
    pub(crate) fn new() -> LockStack {
        let stack = LockStack { top: Cell::default(), end: Cell::default(), storage: RefCell::default() };
        stack.resize(FIRST_CAPACITY, 0);
        stack
    }

    fn resize(&self, capacity: usize, depth: usize) {
        let mut storage = self.storage.borrow_mut();
        storage.resize_with(capacity, LockEntry::default);
        self.top.set(storage[1 + depth..].as_ptr());
        self.end.set(storage.as_ptr_range().end);
    }

    /// Lends the entries, oldest first.
    pub(crate) fn with_entries<R>(&self, action: impl FnOnce(&[LockEntry]) -> R) -> R {
        let storage = self.storage.borrow();
        let length = (self.top.get().addr() - storage.as_ptr().addr()) / size_of::<LockEntry>();
        action(&storage[1..length])
    }

    pub(crate) fn holds(&self, object: Ref) -> bool {
        self.with_entries(|entries| entries.iter().rev().any(|entry| entry.object.get() == Some(object)))
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.top.get() == self.end.get()
    }

    pub(crate) fn make_room(&self) {
        if self.is_full() {
            let depth = self.with_entries(<[_]>::len);
            self.resize(depth * 2, depth);
        }
    }

    #[inline(always)]
    pub(crate) fn push(&self, object: Ref, is_nested: bool) {
        assert!(!self.is_full());
        // SAFETY: the top is inside the storage.
        let entry = unsafe { &*self.top.get() };
        entry.object.set(Some(object));
        entry.is_nested.set(is_nested.into());
        self.top.set(self.top.get().wrapping_add(1));
    }

    /// The newest entry's object, and whether it is nested.
    #[inline(always)]
    pub(crate) fn newest(&self) -> Option<(Ref, bool)> {
        // SAFETY: there is always an entry below the top.
        let entry = unsafe { &*self.top.get().sub(1) };
        Some((entry.object.get()?, entry.is_nested.get() != 0))
    }

    #[inline(always)]
    pub(crate) fn pop(&self) {
        if self.newest().is_some() {
            self.top.set(self.top.get().wrapping_sub(1));
        }
    }

    /// Takes out the newest entry for `object`, and says whether it was nested.
    pub(crate) fn remove(&self, object: Ref) -> Option<bool> {
        let was_nested = self.with_entries(|entries| {
            let position = entries.iter().rposition(|entry| entry.object.get() == Some(object))?;
            let was_nested = entries[position].is_nested.get() != 0;
            for pair in entries[position..].windows(2) {
                pair[0].object.set(pair[1].object.get());
                pair[0].is_nested.set(pair[1].is_nested.get());
            }
            Some(was_nested)
        })?;
        self.pop();
        Some(was_nested)
    }
}
