//! What a run reached, so that a test can insist on the rare paths.

use std::collections::BTreeMap;

use merapi_memory::{Collection, Event, Listener, RarePath};
use parking_lot::Mutex;

/// Counts of what happened in all the scripts of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// Scripts that ran.
    pub scripts: u64,
    /// Operations in them.
    pub operations: u64,
    /// Young and mixed collections.
    pub young_collections: u64,
    /// Full collections.
    pub full_collections: u64,
    /// Allocations that rightly failed.
    pub out_of_memory: u64,
    /// References that were enqueued.
    pub enqueued_references: u64,
    /// Classes that were unloaded.
    pub unloaded_classes: u64,
    /// Stores made during a concurrent phase whose name ends in `Mark`.
    pub stores_during_marking: u64,
    /// The rare paths that the collector reported.
    pub rare_paths: BTreeMap<RarePath, u64>,
}

impl Coverage {
    /// How often the collector took a rare path.
    pub fn rare(&self, path: RarePath) -> u64 {
        self.rare_paths.get(&path).copied().unwrap_or(0)
    }
}

/// Listens to the heaps of one run.
#[derive(Default)]
pub(crate) struct Observer(pub(crate) Mutex<Observed>);

#[derive(Default)]
pub(crate) struct Observed {
    pub(crate) coverage: Coverage,
    pub(crate) marking: bool,
    /// The pauses that the oracle has yet to look at.
    pub(crate) collections: Vec<Collection>,
}

impl Listener for Observer {
    fn notify(&self, event: Event<'_>) {
        let observed = &mut *self.0.lock();
        match event {
            Event::Collection(collection) => {
                observed.coverage.young_collections += u64::from(collection.manager == Some(0));
                observed.coverage.full_collections += u64::from(collection.title == "Full");
                observed.collections.push(collection.clone());
            }
            Event::PhaseStart { name, .. } => observed.marking |= name.ends_with("Mark"),
            Event::PhaseEnd { name, .. } => observed.marking &= !name.ends_with("Mark"),
            Event::Rare(_, path) => *observed.coverage.rare_paths.entry(path).or_default() += 1,
        }
    }
}
