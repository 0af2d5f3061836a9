//! What a collector and an allocator supply.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::{
    Address, Barrier, BarrierHooks, Cause, ConfigError, Events, HeapBase, HeapConfig, Host, Mutator, Object,
    ShapeTable, Span, World,
};

/// What a collector is built from.
#[derive(Clone)]
pub struct HeapContext {
    /// Sizes and policies.
    pub config: HeapConfig,
    /// The heap's shapes.
    pub shapes: Arc<ShapeTable>,
    /// Where the collector reports what it does.
    pub events: Arc<Events>,
    /// A custom build's policy for the space that mutators allocate in.
    pub allocator: Option<Arc<AllocatorConstructor>>,
}

/// Builds an allocator over empty, zeroed memory. Each collection ends the allocator, and a new one is built after it.
pub type AllocatorConstructor = dyn Fn(Span) -> Box<dyn Allocator> + Send + Sync;

impl HeapContext {
    /// Asks the collector to allocate through what `constructor` builds. See [`AllocatorConstructor`].
    pub fn with_allocator<A: Allocator + 'static>(
        self,
        constructor: impl Fn(Span) -> A + Send + Sync + 'static,
    ) -> Self {
        Self { allocator: Some(Arc::new(move |memory| Box::new(constructor(memory)))), ..self }
    }
}

/// Builds a collector, such as `merapi_gc_serial::serial`.
pub type Constructor = fn(HeapContext) -> Result<Arc<dyn Collector>, ConfigError>;

/// A collector's properties, which never change. Ask for these, never for its name.
#[derive(Clone)]
pub struct Description {
    /// The name for logs, such as `Serial`.
    pub name: &'static str,
    /// The address that references count from.
    pub base: HeapBase,
    /// All the addresses where objects may ever lie.
    pub reserved: Span,
    /// What stores must do.
    pub barrier: Barrier,
    /// Under a barrier that marks cards: the table's address less `reserved.start >> CARD_SHIFT`, wrapping.
    pub card_table: usize,
    /// Under [`Barrier::SnapshotAndCard`] and [`Barrier::Call`]: the barrier's out-of-line part.
    pub hooks: Option<Arc<dyn BarrierHooks>>,
    /// The names of its management beans, the young collector's first. [`Collection::manager`](crate::Collection) indexes it.
    pub managers: Vec<&'static str>,
    /// The most bytes that objects can ever take.
    pub max_bytes: usize,
    /// Every unreachable object is gone after this many collections for [`Cause::Explicit`], finalizers aside.
    pub collections_to_reclaim: usize,
    /// If it marks concurrently: every unreachable object is gone after this many cycles and the collections that follow.
    pub cycles_to_reclaim: Option<usize>,
}

/// How much of a pool is in use, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// What was committed at the start.
    pub initial: usize,
    /// What objects take, dead or alive.
    pub used: usize,
    /// What can be used without growing.
    pub committed: usize,
    /// What it can grow to, if that is fixed.
    pub max: Option<usize>,
}

/// A part of the heap, as management sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool {
    /// Its name, such as `Eden Space`.
    pub name: &'static str,
    /// Whether it belongs to the young generation.
    pub young: bool,
    /// Its state.
    pub usage: Usage,
}

/// Why an allocation failed. It displays as the message of the `OutOfMemoryError` to throw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocationError {
    /// There is no room, even after a full collection that cleared every soft reference.
    HeapSpace,
    /// Collections take nearly all the time and free nearly nothing.
    OverheadLimit,
}

impl fmt::Display for AllocationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::HeapSpace => "Java heap space",
            Self::OverheadLimit => "GC overhead limit exceeded",
        })
    }
}

impl std::error::Error for AllocationError {}

/// What to do after a concurrent step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Nothing is left.
    Idle,
    /// Take another step.
    More,
    /// Take another step, after leaving the CPU to the program for this long.
    Rest(Duration),
}

/// A heap's spaces, and when and how to collect them. Programs use it through [`Heap`](crate::Heap).
///
/// # Safety
/// Given a host that keeps its contract, and mutators that run the stated barrier:
/// - memory from [`Self::allocate`] and in mutators' buffers is zeroed, aligned, inside [`Description::reserved`] and
///   given to nobody else;
/// - no reachable object is freed or changed, except that references follow the objects that move, and referents and
///   weak roots are cleared as Java specifies;
/// - objects move only inside [`Host::stop_the_world`];
/// - a mutator never waits for a lock that is held across a pause, except inside [`Host::blocking`].
pub unsafe trait Collector: Send + Sync {
    /// The collector's properties.
    fn describe(&self) -> Description;

    /// Prepares a mutator for its first allocation or store.
    fn attach(&self, _mutator: &Mutator) {}

    /// Takes back a mutator's buffer and whatever its barrier has gathered.
    fn detach(&self, mutator: &Mutator);

    /// Finds `bytes` (a multiple of 8) of zeroed memory when the mutator's buffer has too few, collecting if need be.
    /// The caller makes an object of it before its next safepoint.
    fn allocate(&self, host: &dyn Host, mutator: &Mutator, bytes: usize) -> Result<Address, AllocationError>;

    /// Collects, as `cause` asks.
    fn collect(&self, host: &dyn Host, cause: Cause);

    /// Whether [`Self::concurrent_step`] has anything to do.
    fn has_concurrent_work(&self) -> bool {
        false
    }

    /// Does a bounded amount of concurrent work, which may include a pause. One thread at a time calls it.
    fn concurrent_step(&self, _host: &dyn Host) -> Step {
        Step::Idle
    }

    /// The pools, always in the same order. It never waits for a pause.
    fn pools(&self) -> Vec<Pool>;

    /// The index in [`Self::pools`] of the pool that holds `address`.
    fn pool_of(&self, address: Address) -> usize;

    /// Visits every object that has not been freed, in no particular order. Dead ones may hold dangling references.
    fn for_each_object(&self, world: &dyn World, visit: &mut dyn FnMut(Object));

    /// Checks the collector's own tables, such as remembered sets and accounts, against the heap.
    fn verify(&self, _world: &dyn World) -> Result<(), String> {
        Ok(())
    }
}

/// One space's way of handing out memory, such as a bump pointer or free lists. The memory is not zeroed.
///
/// # Safety
/// Memory that is handed out is aligned, lies in the space, and is not handed out again until it is retired or freed.
/// The rest stays walkable: the allocator writes nothing there, except by [`Object::fill`].
pub unsafe trait Allocator: Send + Sync {
    /// Takes a buffer of at least `least` bytes, and at most `desired`, which is no smaller.
    fn refill(&self, least: usize, desired: usize) -> Option<Span>;

    /// Takes back the unused end of a buffer, leaving the space walkable.
    ///
    /// # Safety
    /// `unused` came from [`Self::refill`] and holds no object.
    unsafe fn retire(&self, unused: Span);

    /// Takes memory for one object.
    fn allocate(&self, bytes: usize) -> Option<Address> {
        self.refill(bytes, bytes).map(|span| span.start)
    }
}
