//! What collectors report, for logs, management beans and tests.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use crate::{Header, Pool};

/// Why a collection happens. It displays as logs and beans spell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An allocation found no room.
    AllocationFailure,
    /// `System.gc()`: a full collection, unless flags say otherwise.
    Explicit,
    /// A tool wants only live objects: always a full collection.
    HeapInspection,
    /// Memory outside the heap, which dead objects hold, is short: a full collection that clears soft references.
    LastDitch,
    /// A test asks for a young collection.
    ForcedYoung,
    /// A test asks for a full collection.
    ForcedFull,
    /// A test asks for the start of a concurrent cycle, or a young collection where there are no cycles.
    ForcedConcurrent,
    /// A cause of the collector's own, by name.
    Internal(&'static str),
}

impl Cause {
    /// The program has fallen idle: a concurrent cycle, or else a full collection, so that the heap can shrink.
    pub const IDLE: Self = Self::Internal("Idle");
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AllocationFailure => "Allocation Failure",
            Self::Explicit => "System.gc()",
            Self::HeapInspection => "Heap Inspection Initiated GC",
            Self::LastDitch => "Metadata GC Clear Soft References",
            Self::ForcedYoung => "ScavengeAlot",
            Self::ForcedFull => "FullGCAlot",
            Self::ForcedConcurrent => "Run to Breakpoint",
            Self::Internal(name) => name,
        })
    }
}

/// The ages of what a young collection left in the survivor space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tenuring {
    /// The surviving bytes of each age.
    pub bytes_by_age: [usize; Header::MAX_AGE as usize + 1],
    /// How many bytes of survivors the policy aims for.
    pub desired_bytes: usize,
    /// The age at which the next collection promotes.
    pub threshold: u32,
    /// The greatest that the threshold can be.
    pub max_threshold: u32,
}

/// A finished pause.
#[derive(Clone, Debug)]
pub struct Collection {
    /// Its number. The pauses of a concurrent cycle share the cycle's.
    pub id: u64,
    /// What it was, such as `Young`, `Full` or `Remark`.
    pub title: &'static str,
    /// Why it happened, unless it is a step of a cycle.
    pub cause: Option<Cause>,
    /// The bean that counts it, as an index into [`Description::managers`](crate::Description::managers).
    pub manager: Option<usize>,
    /// When it began.
    pub start: Instant,
    /// How long it took.
    pub duration: Duration,
    /// Its phases, in order.
    pub phases: Vec<(&'static str, Duration)>,
    /// The pools when it began.
    pub before: Vec<Pool>,
    /// The pools when it ended.
    pub after: Vec<Pool>,
    /// The survivors' ages, after a young collection.
    pub tenuring: Option<Tenuring>,
}

/// What monitoring tools tell pauses apart by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PauseKind {
    /// A collection of the young generation, and perhaps of a part of the old one.
    Young,
    /// A collection of the whole heap.
    Full,
    /// A step of a concurrent cycle.
    CycleStep,
}

impl Collection {
    /// Which kind of pause this was.
    pub fn kind(&self) -> PauseKind {
        match self.cause {
            _ if self.title.starts_with("Full") => PauseKind::Full,
            Some(_) => PauseKind::Young,
            None => PauseKind::CycleStep,
        }
    }
}

/// Something that few collections run into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RarePath {
    /// A young collection found no room in the old generation.
    PromotionFailure,
    /// An evacuation found no free region or car.
    EvacuationFailure,
    /// The heap filled before a concurrent cycle ended.
    ConcurrentModeFailure,
    /// Old regions were evacuated along with the young ones.
    MixedCollection,
    /// A young collection freed a humongous object.
    EagerReclaim,
}

/// One report from a collector.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A pause has ended. The world is still stopped.
    Collection(&'a Collection),
    /// A concurrent phase has begun.
    PhaseStart {
        /// The cycle's number.
        id: u64,
        /// The phase, such as `Concurrent Mark`.
        name: &'static str,
    },
    /// A concurrent phase has ended, or been abandoned.
    PhaseEnd {
        /// The cycle's number.
        id: u64,
        /// The phase.
        name: &'static str,
        /// The time since it began.
        duration: Duration,
    },
    /// The collection or cycle with this number took a rare path.
    Rare(u64, RarePath),
}

/// Hears events, on the collecting thread. It must not touch the heap or wait for a mutator.
pub trait Listener: Send + Sync {
    /// Takes one event.
    fn notify(&self, event: Event<'_>);
}

impl<F: Fn(Event<'_>) + Send + Sync> Listener for F {
    fn notify(&self, event: Event<'_>) {
        self(event);
    }
}

/// A heap's listeners.
#[derive(Default)]
pub struct Events {
    listeners: RwLock<Vec<Arc<dyn Listener>>>,
    next_id: AtomicU64,
}

impl Events {
    /// Adds a listener.
    pub fn subscribe(&self, listener: Arc<dyn Listener>) {
        self.listeners.write().push(listener);
    }

    /// Numbers a new collection or cycle.
    pub fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// How many collections and cycles there have been.
    pub(crate) fn count(&self) -> u64 {
        self.next_id.load(Ordering::Relaxed)
    }

    /// Tells every listener.
    pub fn publish(&self, event: Event<'_>) {
        self.listeners.read().iter().for_each(|listener| listener.notify(event));
    }
}
