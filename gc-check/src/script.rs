//! What a test does. A script prints as the Rust expression that builds it, so a failure can be pasted into a test.

use std::fmt;

use merapi_memory::{HeapConfig, Strength, Stress};

/// The number of strong roots, and of weak ones.
pub(crate) const ROOTS: u8 = 12;
/// The number of mutators that take turns.
pub(crate) const MUTATORS: u8 = 3;

/// A heap's configuration, as far as scripts vary it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setup {
    /// The largest heap, in KiB.
    pub max_kib: usize,
    /// Whether the heap starts at its smallest, rather than at its largest.
    pub grows: bool,
    /// `NewRatio`.
    pub new_ratio: u32,
    /// `SurvivorRatio`.
    pub survivor_ratio: u32,
    /// `MaxTenuringThreshold`.
    pub tenuring: u32,
    /// `PretenureSizeThreshold`.
    pub pretenure: usize,
    /// The workers of pauses. Concurrent phases get one fewer, but at least one.
    pub workers: usize,
    /// `UseAdaptiveSizePolicy`.
    pub adaptive: bool,
    /// The occupancy at which a concurrent cycle starts.
    pub initiating_percent: u32,
    /// `CMSIncrementalMode`.
    pub incremental: bool,
    /// The interval of `PromotionFailureALot`.
    pub failure_interval: u32,
}

impl Setup {
    pub(crate) fn config(&self) -> HeapConfig {
        HeapConfig {
            max_bytes: self.max_kib << 10,
            initial_bytes: Some(if self.grows { HeapConfig::MIN_HEAP_BYTES } else { self.max_kib << 10 }),
            new_ratio: self.new_ratio,
            survivor_ratio: self.survivor_ratio,
            max_tenuring_threshold: Some(self.tenuring),
            pretenure_bytes: self.pretenure,
            parallel_threads: self.workers,
            concurrent_threads: Some((self.workers - 1).max(1)),
            adaptive_sizes: self.adaptive,
            overhead_limit: false,
            cms_initiating_percent: Some(self.initiating_percent),
            cms_incremental: self.incremental,
            initiating_occupancy_percent: self.initiating_percent,
            huge_pages: false,
            stress: Stress { promotion_failure: self.failure_interval, ..Stress::default() },
            ..HeapConfig::default()
        }
    }
}

/// A kind of object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Only a header.
    Empty,
    /// Two references and a number.
    Pair,
    /// References too far apart for a shape's inline map.
    Wide,
    /// An array of this many bytes.
    Bytes(u32),
    /// An array of this many references.
    Refs(u32),
    /// The mirror of a new class that can be unloaded, with this many static references.
    Class(u32),
    /// A `Reference`, with one ordinary field.
    Reference(Strength),
}

/// An object, found from a root: `Place(root, steps, turn)` follows up to `steps` references, chosen by `turn`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(pub u8, pub u8, pub u8);

/// One step of a script. Slot numbers wrap around, and an operation on a missing or unsuitable object does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Goes on as this mutator.
    Switch(u8),
    /// Ends the present mutator's thread, and starts another in its place.
    Reattach,
    /// Puts a new object in a root.
    New(u8, Kind),
    /// Puts this many new objects in front of what a root holds, linked through their first slots.
    Grow(u8, Kind, u16),
    /// Fills up to this many slots of an object with new objects.
    Populate(Place, Kind, u16),
    /// Allocates this many KiB of garbage.
    Churn(u16),
    /// Puts in a root a new reference to an object. If it is soft, the flag says whether it was used recently.
    Refer(u8, Strength, Place, bool),
    /// Puts in a root a new instance of the class that an object mirrors.
    Instantiate(u8, Place),
    /// Puts in a root a clone of an object.
    Clone(u8, Place),
    /// Puts an object in a root.
    Hold(u8, Place),
    /// Empties a root.
    Drop(u8),
    /// Stores the second object in a slot of the first.
    Store(Place, u16, Place),
    /// As `Store`, by compare-and-swap.
    Exchange(Place, u16, Place),
    /// Moves what a slot holds to a root, leaving null: the way to hide an object from a concurrent mark.
    Take(u8, Place, u16),
    /// Copies up to this many elements from the first array to the second, at an offset.
    Copy(Place, Place, u16, u16),
    /// Puts a reference's referent in a root.
    Get(u8, Place),
    /// Puts an object in a weak root.
    HoldWeakly(u8, Place),
    /// Puts what the second, weak, root holds in the first.
    ReadWeak(u8, u8),
    /// Asks for an object's identity hash.
    Hash(Place),
    /// Moves an object's lock to its next state.
    Lock(Place),
    /// A young collection.
    Young,
    /// Full collections, after which no garbage may be left.
    Full,
    /// A full collection that clears soft references.
    LastDitch,
    /// Starts a concurrent cycle.
    StartCycle,
    /// Takes this many concurrent steps.
    Steps(u8),
    /// Young collections and whole concurrent cycles, after which no garbage may be left.
    Settle,
}

/// A heap's configuration, and what happens in it.
#[derive(Clone, PartialEq, Eq)]
pub struct Script {
    /// The configuration.
    pub setup: Setup,
    /// The operations.
    pub ops: Vec<Op>,
}

impl fmt::Debug for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Script {{\n    setup: {:?},\n    ops: vec![", self.setup)?;
        self.ops.iter().try_for_each(|op| writeln!(f, "        {op:?},"))?;
        write!(f, "    ],\n}}")
    }
}
