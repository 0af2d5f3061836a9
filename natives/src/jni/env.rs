//! `JNIEnv`, and the way into the VM and out of it.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

use merapi_runtime::{Handle, Result, Thread};

use super::references::Locals;
use super::table;
use crate::instrument::Transforming;
use crate::lang::{OpenWalks, PrivilegedCalls};

/// What the natives keep for a thread. A `JNIEnv*` points to one, so the function table comes first.
#[repr(C)]
pub(crate) struct Attachment {
    functions: *const usize,
    thread: NonNull<Thread>,
    pub(super) locals: Locals,
    /// The exception that native code sees as pending. It is kept off the thread, so that the VM stays usable.
    pub(super) pending: RefCell<Option<Handle>>,
    pub(crate) walks: OpenWalks,
    pub(crate) privileged: PrivilegedCalls,
    pub(crate) transforming: Transforming,
}

thread_local! {
    /// For the C functions that are given no `JNIEnv`.
    static CURRENT: Cell<Option<Env>> = const { Cell::new(None) };
}

/// The calling thread's attachment.
#[inline]
pub(crate) fn attachment(thread: &Thread) -> &Attachment {
    let make = || {
        let made = Box::new(Attachment {
            functions: table::functions().as_ptr(),
            thread: thread.into(),
            locals: Locals::default(),
            pending: RefCell::default(),
            walks: OpenWalks::default(),
            privileged: PrivilegedCalls::default(),
            transforming: Transforming::default(),
        });
        CURRENT.set(Some(Env(NonNull::from(&*made))));
        made as Box<_>
    };
    let kept: &dyn Any = &**thread.attachment.get_or_init(make);
    // SAFETY: only this function attaches anything.
    unsafe { &*std::ptr::from_ref(kept).cast() }
}

impl Attachment {
    /// Whether native code holds no local reference or frame, and has no exception pending.
    #[inline(always)]
    pub(super) fn is_blank(&self) -> bool {
        self.locals.is_empty() && self.pending.borrow().is_none()
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        CURRENT.set(None);
    }
}

/// A `JNIEnv*` in the hands of native code: its thread is the caller, and is in a safe region.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Env(NonNull<Attachment>);

impl Env {
    /// For a function that native code has called: the thread's `JNIEnv`, if it has one.
    pub(crate) fn current() -> Option<Self> {
        CURRENT.get()
    }

    /// The `JNIEnv` to give to native code, which alone may `enter` with it.
    #[inline]
    pub(super) fn of(thread: &Thread) -> Self {
        Self(attachment(thread).into())
    }

    pub(super) fn address(self) -> usize {
        self.0.as_ptr().expose_provenance()
    }

    pub(super) fn attachment(&self) -> &Attachment {
        // SAFETY: an attachment lasts as long as its thread.
        unsafe { self.0.as_ref() }
    }

    /// Runs `action` inside the VM. If that throws, the exception becomes pending and the result is the default.
    #[inline]
    pub(crate) fn enter<R: Default>(self, action: impl FnOnce(&mut Thread) -> Result<R>) -> R {
        // SAFETY: the thread is the caller's, and whoever called the native code has lent it until that returns.
        let thread = unsafe { &mut *self.attachment().thread.as_ptr() };
        // SAFETY: native code runs in a safe region.
        unsafe { thread.leave_safe_region() };
        thread.forbid_direct_calls();
        let result = action(thread).unwrap_or_else(|_| {
            self.attachment().pending.replace(thread.take_exception());
            R::default()
        });
        // Java code that the action ran may have allowed them again.
        thread.forbid_direct_calls();
        // SAFETY: the action's borrow has ended, and with it every unrooted reference.
        unsafe { thread.enter_safe_region() };
        result
    }
}
