//! Walking and unwinding runs of compiled frames.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use merapi_runtime::Thread;

use crate::cache::Installed;
use crate::code::CompiledFrame;
use crate::x86_64::{self, Link, Next, Stub};

impl CompiledFrame {
    /// What the call of this frame left on the stack.
    ///
    /// # Safety
    /// The frame is on a stack, and stays there while the result is used.
    pub unsafe fn caller<'a>(self) -> &'a Link {
        // SAFETY: as the caller's.
        unsafe { &*(self.fp as *const Link) }
    }
}

impl Installed {
    /// The frame that made a call, unless that was Rust.
    pub fn frame(&self, link: &Link) -> Option<CompiledFrame> {
        self.space.frame(link.fp, link.return_address)
    }

    /// The frames from the one that left `link` to the last before Rust.
    ///
    /// # Safety
    /// They are on a stack that does not change meanwhile.
    pub unsafe fn frames(&self, link: Link) -> impl Iterator<Item = CompiledFrame> {
        // SAFETY: as the caller's.
        std::iter::successors(self.frame(&link), |frame| self.frame(unsafe { frame.caller() }))
    }
}

/// Makes stack walks start at the frame that left `link`.
///
/// # Safety
/// The newest record of the control stack is the anchor of that frame.
pub(crate) unsafe fn publish(thread: &Thread, link: &Link) {
    // SAFETY: as the caller's.
    let anchor = unsafe { &mut *thread.top_activation() };
    (anchor.compiled_frame, anchor.ip) = (link.fp, link.return_address as *const ());
}

/// Passes the pending exception to the frame that left `link`, and on until a frame may handle it.
///
/// # Safety
/// `link` is on the thread's own stack, in its newest run of compiled frames.
pub(crate) unsafe fn throw(thread: &Thread, mut link: &Link) -> Next {
    let installed = Installed::of(thread);
    while let Some(frame) = installed.frame(link) {
        if frame.site.landing_pad != 0 && !frame.code.is_invalid.load(Relaxed) {
            return Next::finish_call(thread, link, frame.code.address + frame.site.landing_pad as usize, 0);
        }
        if frame.has_handlers() {
            // Dropping the newer frames first gives the handler the stack that it should have.
            return Next::redirect_call(thread, link, Stub::Handle.address());
        }
        // SAFETY: the frame is on this thread's stack.
        link = unsafe { frame.caller() };
    }
    Next::finish_call(thread, link, x86_64::threw_address(), 0)
}
