//! The references that the barrier has saved from being overwritten while marking runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use merapi_memory::{BarrierHooks, Ref, World};
use parking_lot::Mutex;

use crate::regions::Regions;

pub(crate) struct SnapshotLog {
    regions: Arc<Regions>,
    active: AtomicBool,
    /// Only old objects, which stay where they are while marking runs.
    batches: Mutex<Vec<Vec<Ref>>>,
}

impl SnapshotLog {
    pub(crate) fn new(regions: &Arc<Regions>) -> Self {
        Self { regions: Arc::clone(regions), active: AtomicBool::new(false), batches: Mutex::default() }
    }

    pub(crate) fn is_active(&self) -> bool {
        self.active.load(Ordering::Relaxed)
    }

    /// In a pause: switches every mutator's logging, and drops whatever is logged.
    pub(crate) fn set_active(&self, world: &dyn World, active: bool) {
        self.active.store(active, Ordering::Relaxed);
        world.for_each_mutator(&mut |mutator| {
            mutator.set_logging(active);
            mutator.take_log();
        });
        self.batches.lock().clear();
    }

    /// In a pause, before any object moves: takes what the mutators have logged so far.
    pub(crate) fn flush(&self, world: &dyn World) {
        world.for_each_mutator(&mut |mutator| self.logged(mutator.take_log()));
    }

    /// Takes up to `limit` batches.
    pub(crate) fn take(&self, limit: usize) -> Vec<Vec<Ref>> {
        let mut batches = self.batches.lock();
        let kept = batches.len().saturating_sub(limit);
        batches.split_off(kept)
    }

    pub(crate) fn forget(&self, is_freed: impl Fn(Ref) -> bool) {
        self.batches.lock().iter_mut().for_each(|batch| batch.retain(|&object| !is_freed(object)));
    }
}

impl BarrierHooks for SnapshotLog {
    fn logged(&self, mut references: Vec<Ref>) {
        let core = &self.regions.core;
        references.retain(|&object| {
            self.regions.role_of(object).is_old() && !core.marks.get(core.arena.base().decode(object))
        });
        if !references.is_empty() {
            self.batches.lock().push(references);
        }
    }
}
