//! Eden: a bump pointer, or else a custom build's own allocator over all the room that is left.
#![allow(unsafe_code)]

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use merapi_memory::layout::OBJECT_ALIGNMENT;
use merapi_memory::{Address, Allocator, AllocatorConstructor, Mutator, Span};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use crate::buffers::allocate_and_retire;
use crate::{Arena, BumpSpace, HeapCore, allocate_buffered};

/// The space that mutators allocate in.
pub(super) struct Eden {
    space: BumpSpace,
    custom: Option<Custom>,
}

type Current = Option<(Box<dyn Allocator>, Span)>;

struct Custom {
    constructor: Arc<AllocatorConstructor>,
    /// The allocator and its memory, from the first allocation after a collection until the next collection.
    current: RwLock<Current>,
    /// The bytes of its memory that it has not handed out.
    unused: AtomicUsize,
    /// A request that an unused allocator refused, and how much memory that had. No collection would make room for it.
    refusal: Mutex<Option<(usize, usize)>>,
}

impl Deref for Eden {
    type Target = BumpSpace;

    fn deref(&self) -> &BumpSpace {
        &self.space
    }
}

impl Eden {
    pub(super) fn new(space: BumpSpace, constructor: Option<Arc<AllocatorConstructor>>) -> Self {
        let (current, unused, refusal) = Default::default();
        Self { space, custom: constructor.map(|constructor| Custom { constructor, current, unused, refusal }) }
    }

    /// The bytes that mutators have taken, or that a collection left.
    pub(super) fn taken_bytes(&self) -> usize {
        self.used().bytes().saturating_sub(self.custom.as_ref().map_or(0, |custom| custom.unused.load(Relaxed)))
    }

    /// Whether an object of `bytes` could be had from `room` bytes of eden.
    pub(super) fn fits(&self, bytes: usize, room: usize) -> bool {
        let refusal = self.custom.as_ref().and_then(|custom| *custom.refusal.lock());
        bytes <= room && refusal.is_none_or(|(refused, had)| bytes < refused || room > had)
    }

    /// In a pause that has retired the mutators' buffers: ends the custom allocator.
    pub(super) fn close(&self) {
        if let Some(custom) = &self.custom {
            custom.current.write().take();
            custom.unused.store(0, Relaxed);
        }
    }

    #[inline]
    pub(super) fn allocate(&self, core: &HeapCore, mutator: &Mutator, bytes: usize, largest: usize) -> Option<Address> {
        let arena = &core.arena;
        let Some(custom) = &self.custom else {
            let take = |least, desired| self.space.take_zeroed(arena, least, desired);
            return allocate_buffered(core, mutator, bytes, largest, take);
        };
        let current = custom.open(&self.space, arena);
        let (allocator, memory) = current.as_ref()?;
        let take = |least: usize, desired: usize| {
            let span = match least == desired {
                true => Span::at(allocator.allocate(least)?, least),
                false => allocator.refill(least, desired)?,
            };
            let is_aligned = (span.start.0 | span.end.0).is_multiple_of(OBJECT_ALIGNMENT);
            let is_sound = is_aligned && span.bytes() >= least && span.intersect(*memory).bytes() == span.bytes();
            assert!(is_sound, "an allocator of {memory:?} answered a request for {least} bytes with {span:?}");
            arena.zero(span, span.end);
            custom.unused.fetch_sub(span.bytes(), Relaxed);
            Some(span)
        };
        let retire = |unused: Span| {
            if !unused.is_empty() {
                custom.unused.fetch_add(unused.bytes(), Relaxed);
                // SAFETY: a buffer comes from the current allocator, as a collection retires them all.
                unsafe { allocator.retire(unused) };
            }
        };
        let address = allocate_and_retire(core, mutator, bytes, largest, take, retire);
        if address.is_none() && bytes <= memory.bytes() && custom.unused.load(Relaxed) == memory.bytes() {
            *custom.refusal.lock() = Some((bytes, memory.bytes()));
        }
        address
    }
}

impl Custom {
    /// The allocator, which is made if there is none and eden has room.
    fn open(&self, space: &BumpSpace, arena: &Arena) -> RwLockReadGuard<'_, Current> {
        if self.current.read().is_none() {
            let mut current = self.current.write();
            // Zeroes are walkable, so the allocator may leave gaps wherever it likes.
            if let Some(memory) = space.take_zeroed(arena, OBJECT_ALIGNMENT, space.capacity()) {
                self.unused.store(memory.bytes(), Relaxed);
                *current = Some(((self.constructor)(memory), memory));
            }
        }
        self.current.read()
    }
}
