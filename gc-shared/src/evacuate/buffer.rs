//! A worker's private piece of a space that objects are copied into.
#![allow(unsafe_code)]

use merapi_memory::{Address, Allocator, Span};

/// Memory that a worker fills from `start` to `top`.
#[derive(Default)]
pub(super) struct CopyBuffer {
    pub(super) span: Span,
    top: Address,
}

impl CopyBuffer {
    pub(super) fn new(span: Span) -> Self {
        Self { span, top: span.start }
    }

    /// Where the next `bytes` would go. They are taken only by [`Self::commit`], so a lost race leaves nothing behind.
    #[inline(always)]
    pub(super) fn peek(&self, bytes: usize) -> Option<Span> {
        (self.top + bytes <= self.span.end).then_some(Span::at(self.top, bytes))
    }

    #[inline(always)]
    pub(super) fn commit(&mut self, bytes: usize) {
        self.top = self.top + bytes;
    }

    pub(super) fn room(&self) -> usize {
        self.span.end - self.top
    }

    /// Gives the unused end back to `space`, which the buffer came from, and returns the part that was filled.
    pub(super) fn retire(self, space: &dyn Allocator) -> Span {
        if self.room() > 0 {
            // SAFETY: the buffer came from this space, and nothing above its top was committed.
            unsafe { space.retire(Span::new(self.top, self.span.end)) };
        }
        Span::new(self.span.start, self.top)
    }
}
