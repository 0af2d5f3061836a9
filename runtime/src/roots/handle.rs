//! Roots that belong to one thread.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::ptr::NonNull;

use merapi_memory::{Ref, RootVisitor, Slot};

use super::Root;

/// A root that its thread owns. Making one takes a few instructions, and dropping it frees the slot.
pub struct Handle(NonNull<Slot>);

impl Deref for Handle {
    type Target = Root;

    #[inline(always)]
    fn deref(&self) -> &Root {
        // SAFETY: `Root` wraps the slot transparently, and an area never frees a slot that is in use.
        unsafe { self.0.cast().as_ref() }
    }
}

impl Drop for Handle {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: an area never frees a slot that is in use.
        unsafe { self.0.as_ref() }.set(None);
    }
}

const FIRST_CHUNK: usize = 64;

/// A thread's handle slots. A cursor goes round them, looking for one that holds null.
#[derive(Default)]
pub(crate) struct HandleArea {
    ahead: Cell<&'static [Slot]>,
    chunks: RefCell<Vec<&'static [Slot]>>,
    next_chunk: Cell<usize>,
}

impl HandleArea {
    #[inline]
    pub(crate) fn add(&self, reference: Ref) -> Handle {
        loop {
            let Some((slot, rest)) = self.ahead.get().split_first() else {
                self.advance();
                continue;
            };
            self.ahead.set(rest);
            if slot.get().is_none() {
                slot.set(Some(reference));
                return Handle(slot.into());
            }
        }
    }

    /// Moves the cursor to the next chunk, adding one where a round would find too few free slots.
    #[cold]
    fn advance(&self) {
        let mut chunks = self.chunks.borrow_mut();
        let mut next = self.next_chunk.get();
        if next == chunks.len() {
            let total: usize = chunks.iter().map(|chunk| chunk.len()).sum();
            if chunks.iter().map(|chunk| in_use(chunk)).sum::<usize>() * 2 >= total {
                chunks.push(Box::leak((0..total.max(FIRST_CHUNK)).map(|_| Slot::default()).collect()));
            } else {
                next = 0;
            }
        }
        self.ahead.set(chunks[next]);
        self.next_chunk.set(next + 1);
    }

    pub(crate) fn visit(&self, visit: &mut RootVisitor<'_>) {
        self.chunks.borrow().iter().copied().for_each(visit);
    }
}

fn in_use(chunk: &[Slot]) -> usize {
    chunk.iter().filter(|slot| slot.get().is_some()).count()
}

impl Drop for HandleArea {
    fn drop(&mut self) {
        for chunk in self.chunks.take().into_iter().filter(|chunk| in_use(chunk) == 0) {
            // SAFETY: `advance` leaked this box, and no handle points into it.
            drop(unsafe { Box::from_raw(std::ptr::from_ref(chunk).cast_mut()) });
        }
    }
}
