//! What an old collector supplies, and the simplest one: a contiguous space that only full collections free.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use merapi_memory::{Address, Allocator, ConfigError, Host, PAGE_BYTES, Span, Step, World};

use super::Generations;
use crate::{BumpSpace, Evacuated, HeapCore};

/// An old collector's names and properties.
#[derive(Clone, Copy, Debug)]
pub struct OldProfile {
    /// The name for logs, unless that is the young collector's.
    pub family: Option<&'static str>,
    /// The name of its management bean.
    pub manager: &'static str,
    /// The name of its pool.
    pub pool: &'static str,
    /// Whether full collections use `ParallelGCThreads` workers, or one.
    pub parallel: bool,
    /// The default of `MaxTenuringThreshold`.
    pub max_tenuring_threshold: u32,
    /// Unless flags size it, the young generation is at most this much for each of `ParallelGCThreads`.
    pub young_bytes_per_worker: Option<usize>,
    /// See [`Description::cycles_to_reclaim`](merapi_memory::Description::cycles_to_reclaim).
    pub cycles_to_reclaim: Option<usize>,
}

/// An old generation. As an [`Allocator`] it takes promoted objects, growing as far as it can.
///
/// The frame lists its objects in the heap's object starts, and compacts it in a full collection. The provided methods
/// suit a collector with no concurrent cycle.
///
/// # Safety
/// It frees only objects that are unreachable, and removes them from the object starts when it does.
pub unsafe trait OldCollector: Allocator {
    /// The bytes that objects take.
    fn used(&self) -> usize;

    /// The bytes that neither hold objects nor can be handed out, even after a full collection.
    fn wasted(&self) -> usize {
        0
    }

    /// The bytes that it can hold before it should collect or grow.
    fn capacity(&self) -> usize;

    /// A span that holds all its objects.
    fn extent(&self) -> Span;

    /// Takes zeroed memory for a mutator's object. Unless it `may_grow`, it may refuse to go beyond its capacity.
    fn allocate_zeroed(&self, bytes: usize, may_grow: bool) -> Option<Address>;

    /// As [`BumpSpace::prepare`], for the memory that the next `bytes` of promotion will take.
    fn prepare(&self, bytes: usize) -> bool;

    /// Whether the next collection should be a full one, although a young one would succeed.
    fn wants_full_collection(&self) -> bool;

    /// In a full collection: takes the place of the next `bytes` of objects from the start of `room`, perhaps leaving a
    /// gap. Its own objects come first, in order of address, and none may move up.
    fn place(&self, room: &mut Span, bytes: usize) -> Option<Address> {
        take_start(room, bytes)
    }

    /// After a full collection: its objects lie where they were placed, up to `top`, and its capacity is to be `capacity`.
    fn compacted(&self, top: Address, capacity: usize);

    /// A young collection is about to clean the cards.
    fn before_young(&self) {}

    /// A young collection has filled `span` with promoted objects.
    fn promoted(&self, _span: Span) {}

    /// A young collection has emptied eden, and the world is still stopped.
    fn after_young(&self, _frame: &Generations, _world: &dyn World, _evacuated: &Evacuated) {}

    /// The full collection `id` is about to start, and needs the mark bitmap empty. It is `forced` by lack of room.
    fn before_full(&self, _id: u64, _forced: bool) {}

    /// Starts a cycle at the next young collection, unless one is under way.
    fn request_cycle(&self) {}

    /// Returns once a whole cycle, or a full collection, has run.
    fn run_cycle(&self, _frame: &Generations, _host: &dyn Host) {}

    /// See [`Collector::has_concurrent_work`](merapi_memory::Collector::has_concurrent_work).
    fn has_concurrent_work(&self) -> bool {
        false
    }

    /// See [`Collector::concurrent_step`](merapi_memory::Collector::concurrent_step).
    fn concurrent_step(&self, _frame: &Generations, _host: &dyn Host) -> Step {
        Step::Idle
    }

    /// Checks its own tables.
    fn verify(&self) -> Result<(), String> {
        Ok(())
    }
}

pub(super) fn take_start(room: &mut Span, bytes: usize) -> Option<Address> {
    (room.bytes() >= bytes).then(|| {
        room.start = room.start + bytes;
        room.start - bytes
    })
}

/// Serial Old and Parallel Old: a bump pointer, and a full collection once it passes the capacity.
pub struct SlidingOld {
    core: Arc<HeapCore>,
    space: BumpSpace,
    capacity: AtomicUsize,
}

impl SlidingOld {
    /// See [`OldConstructor::build`](super::OldConstructor::build).
    pub fn build(core: Arc<HeapCore>, span: Span, capacity: usize) -> Result<Box<dyn OldCollector>, ConfigError> {
        Ok(Box::new(Self { core, space: BumpSpace::new(span, span.bytes()), capacity: AtomicUsize::new(capacity) }))
    }
}

// SAFETY: the space keeps the contract.
unsafe impl Allocator for SlidingOld {
    fn refill(&self, least: usize, desired: usize) -> Option<Span> {
        self.space.refill(least, desired)
    }

    unsafe fn retire(&self, unused: Span) {
        // SAFETY: the caller makes the same promise.
        unsafe { self.space.retire(unused) };
    }
}

// SAFETY: it frees nothing by itself.
unsafe impl OldCollector for SlidingOld {
    fn used(&self) -> usize {
        self.space.used().bytes()
    }

    fn capacity(&self) -> usize {
        self.capacity.load(Ordering::Relaxed).max(self.used().next_multiple_of(PAGE_BYTES))
    }

    fn extent(&self) -> Span {
        self.space.used()
    }

    fn allocate_zeroed(&self, bytes: usize, may_grow: bool) -> Option<Address> {
        if !may_grow && self.used() + bytes > self.capacity.load(Ordering::Relaxed) {
            return None;
        }
        let span = self.space.take_zeroed(&self.core.arena, bytes, bytes)?;
        if may_grow {
            let capacity = self.core.config.capacity_for(self.used(), 0).next_multiple_of(PAGE_BYTES);
            self.capacity.fetch_max(capacity.min(self.space.reserved().bytes()), Ordering::Relaxed);
        }
        Some(span.start)
    }

    fn prepare(&self, bytes: usize) -> bool {
        self.space.prepare(&self.core.arena, bytes)
    }

    fn wants_full_collection(&self) -> bool {
        self.used() > self.capacity.load(Ordering::Relaxed)
    }

    fn compacted(&self, top: Address, capacity: usize) {
        self.space.set_top(top);
        self.space.resize(&self.core.arena, capacity);
        self.space.resize(&self.core.arena, self.space.reserved().bytes());
        self.capacity.store(capacity, Ordering::Relaxed);
    }
}
