//! Local, global and weak references. Each is the address of a slot that collectors update.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::BTreeMap;

use merapi_classloader::ClassRef;
use merapi_memory::Slot;
use merapi_runtime::{Global, Handle, Obj, Result, Thread, Weak};
use parking_lot::Mutex;

use super::{Env, Status, attachment};

/// Set in a weak reference.
const WEAK: usize = 1;
const MAX_LOCAL_CAPACITY: i32 = 1 << 16;

static GLOBALS: Mutex<BTreeMap<usize, Global>> = Mutex::new(BTreeMap::new());
static WEAK_GLOBALS: Mutex<BTreeMap<usize, Weak>> = Mutex::new(BTreeMap::new());

/// A `jobject` that is null or has not been deleted.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(crate) struct JObject(usize);

impl JObject {
    /// # Safety
    /// Native code passed these bits as a `jobject`.
    pub(super) unsafe fn from_bits(bits: u64) -> Self {
        Self(bits as usize)
    }

    pub(super) fn bits(self) -> u64 {
        self.0 as u64
    }

    /// A new local reference.
    pub(super) fn local(thread: &Thread, object: impl Into<Option<Handle>>) -> Self {
        let Some(handle) = object.into() else { return Self(0) };
        let address = handle.as_ptr() as usize;
        thread.forbid_direct_calls();
        attachment(thread).locals.0.borrow_mut().handles.push(handle);
        Self(address)
    }

    pub(super) fn of(thread: &Thread, object: Option<Obj<'_>>) -> Self {
        Self::local(thread, object.map(Obj::handle))
    }

    pub(super) fn of_class(thread: &Thread, class: ClassRef) -> Self {
        Self::of(thread, Some(thread.mirror(class)))
    }

    fn slot(&self) -> Option<&Slot> {
        // SAFETY: a reference that has not been deleted is the address of a slot.
        unsafe { ((self.0 & !WEAK) as *const Slot).as_ref() }
    }

    #[inline]
    pub(super) fn get(self, thread: &Thread) -> Option<Obj<'_>> {
        // SAFETY: collectors update the slot, which is a strong root unless it is marked.
        unsafe { if self.0 & WEAK == 0 { thread.read_root(self.slot()?) } else { thread.read_weak(self.slot()?) } }
    }

    /// The object, rooted. Throws for null.
    pub(super) fn require(self, thread: &mut Thread) -> Result<Handle> {
        self.get(thread).map(Obj::handle).ok_or_else(|| thread.throw_null_pointer())
    }

    /// The class that a `jclass` names. Throws for null.
    pub(super) fn class(self, thread: &mut Thread) -> Result<ClassRef> {
        self.get(thread).and_then(Obj::as_class).ok_or_else(|| thread.throw_null_pointer())
    }
}

/// A thread's local references.
#[derive(Default)]
pub(super) struct Locals(RefCell<LocalFrames>);

#[derive(Default)]
struct LocalFrames {
    handles: Vec<Handle>,
    /// Where each frame's handles start.
    starts: Vec<usize>,
}

impl Locals {
    /// Starts a frame, and returns the depth to give to `leave`.
    #[inline(always)]
    pub(super) fn enter(&self) -> usize {
        let frames = &mut *self.0.borrow_mut();
        frames.starts.push(frames.handles.len());
        frames.starts.len() - 1
    }

    /// Ends the frame at `depth`, and any that native code left open above it.
    #[inline(always)]
    pub(super) fn leave(&self, depth: usize) {
        let frames = &mut *self.0.borrow_mut();
        frames.handles.truncate(frames.starts.get(depth).copied().unwrap_or(usize::MAX));
        frames.starts.truncate(depth);
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        let frames = self.0.borrow();
        frames.handles.is_empty() && frames.starts.is_empty()
    }

    pub(super) fn clear(&self) {
        let frames = &mut *self.0.borrow_mut();
        frames.handles.clear();
        frames.starts.clear();
    }

    /// A reference of an outer frame, or to an argument, lasts until its frame ends.
    fn delete(&self, reference: JObject) {
        let frames = &mut *self.0.borrow_mut();
        let start = frames.starts.last().copied().unwrap_or(0);
        if let Some(index) = frames.handles[start..].iter().rposition(|handle| handle.as_ptr() as usize == reference.0)
        {
            frames.handles.swap_remove(start + index);
        }
    }
}

pub(super) extern "C" fn ensure_capacity(_: Env, capacity: i32) -> Status {
    if (0..=MAX_LOCAL_CAPACITY).contains(&capacity) { Status::OK } else { Status::default() }
}

pub(super) extern "C" fn push_frame(env: Env, capacity: i32) -> Status {
    let status = ensure_capacity(env, capacity);
    if status == Status::OK {
        env.enter(|_| Ok(env.attachment().locals.enter()));
    }
    status
}

pub(super) extern "C" fn pop_frame(env: Env, result: JObject) -> JObject {
    env.enter(|thread| {
        let (result, locals) = (result.get(thread), &env.attachment().locals);
        let depth = locals.0.borrow().starts.len().saturating_sub(1);
        locals.leave(depth);
        Ok(JObject::of(thread, result))
    })
}

pub(super) extern "C" fn new_local(env: Env, object: JObject) -> JObject {
    env.enter(|thread| Ok(JObject::of(thread, object.get(thread))))
}

pub(super) extern "C" fn delete_local(env: Env, reference: JObject) {
    env.enter(|_| {
        env.attachment().locals.delete(reference);
        Ok(())
    });
}

pub(super) extern "C" fn new_global(env: Env, object: JObject) -> JObject {
    env.enter(|thread| {
        let Some(global) = object.get(thread).map(Global::new) else { return Ok(JObject(0)) };
        let address = global.as_ptr() as usize;
        GLOBALS.lock().insert(address, global);
        Ok(JObject(address))
    })
}

pub(super) extern "C" fn new_weak(env: Env, object: JObject) -> JObject {
    env.enter(|thread| {
        let Some(weak) = object.get(thread).map(Weak::new) else { return Ok(JObject(0)) };
        let address = weak.as_ptr() as usize | WEAK;
        WEAK_GLOBALS.lock().insert(address, weak);
        Ok(JObject(address))
    })
}

/// Serves both kinds. The slot is cleared inside the VM, where no collector can be writing it.
pub(super) extern "C" fn delete_global(env: Env, reference: JObject) {
    env.enter(|_| {
        Ok(GLOBALS.lock().remove(&reference.0).is_some() || WEAK_GLOBALS.lock().remove(&reference.0).is_some())
    });
}

pub(super) extern "C" fn is_same(env: Env, first: JObject, second: JObject) -> bool {
    // Comparing must not keep a weakly held object alive.
    env.enter(|_| Ok(first.slot().and_then(Slot::get) == second.slot().and_then(Slot::get)))
}

/// A `jobjectRefType`.
pub(super) extern "C" fn kind(_: Env, reference: JObject) -> i32 {
    match reference.0 {
        0 => 0,
        address if address & WEAK != 0 => 3,
        address if GLOBALS.lock().contains_key(&address) => 2,
        _ => 1,
    }
}
