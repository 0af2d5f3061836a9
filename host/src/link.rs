//! The tie between a host's thread and the VM's state for it.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::io;
use std::ptr::NonNull;

use merapi_runtime::{AttachedThread, Thread, Vm};

thread_local! {
    /// How many links this thread has: its own, and one for each native written in Rust that it is inside.
    static LINKS: Cell<usize> = const { Cell::new(0) };
}

enum Kind {
    Attached(AttachedThread),
    Lent(NonNull<Thread>),
}

/// A thread of the VM's that rests in a safe region, except inside [`Link::run`].
///
/// Each link that a thread has, but for the newest, is borrowed by a call of `run`. So a lent link cannot be exchanged
/// for another, and never outlives its loan.
pub(crate) struct Link(Kind);

impl Link {
    fn new(kind: Kind) -> Self {
        LINKS.set(LINKS.get() + 1);
        Self(kind)
    }

    pub(crate) fn attach(vm: &'static Vm) -> io::Result<Self> {
        if LINKS.get() > 0 {
            return Err(io::Error::other("this thread is attached already"));
        }
        vm.attach().map(Kind::Attached).map(Self::new)
    }

    /// Lends `thread` to `action`, which drops the link before it returns.
    pub(crate) fn lend<R>(thread: &mut Thread, action: impl FnOnce(Self) -> R) -> R {
        let link = Self::new(Kind::Lent(NonNull::from(&mut *thread)));
        // SAFETY: the exclusive borrow leaves no unrooted reference, and only the link uses the thread meanwhile.
        unsafe {
            thread.enter_safe_region();
            let result = action(link);
            thread.leave_safe_region();
            result
        }
    }

    pub(crate) fn run<R>(&mut self, action: impl FnOnce(&mut Thread) -> R) -> R {
        match &mut self.0 {
            Kind::Attached(attached) => attached.run(action),
            // SAFETY: the thread is the caller's, is still on loan, and rests in a safe region between calls.
            Kind::Lent(thread) => unsafe {
                let thread = thread.as_mut();
                thread.leave_safe_region();
                let result = action(thread);
                thread.enter_safe_region();
                result
            },
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        LINKS.set(LINKS.get() - 1);
    }
}
