//! Freeing the metadata of classes that a collection has found dead.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ahash::HashSet;
use merapi_classloader::{Arena, RootCell};
use parking_lot::Mutex;

use crate::{Stopped, Vm};

/// How many bytes of class files may be defined before the first collection that is meant to unload some.
const FIRST_GROWTH_LIMIT: usize = 48 << 20;

/// The arenas that can be freed.
#[derive(Default)]
pub(crate) struct Unloadables {
    /// Each with the weak root that keeps it: its loader or its one class. One that has none is dead already.
    arenas: Mutex<Vec<(&'static Arena, Option<RootCell>)>>,
    pub(super) creating_loader: Mutex<()>,
    growth: AtomicUsize,
    surviving_bytes: AtomicUsize,
}

impl Unloadables {
    pub(super) fn add(&self, arena: &'static Arena, keeper: Option<RootCell>) {
        self.arenas.lock().push((arena, keeper));
    }

    /// Counts a new loader. Its tables, and the code of the few classes that most have, outweigh their class files.
    pub(super) fn count_loader(&self) {
        const TYPICAL_BYTES: usize = 32 << 10;
        self.growth.fetch_add(TYPICAL_BYTES, Relaxed);
    }

    /// Counts a class that is about to be defined, and says whether metadata may have doubled since the last purge.
    pub(super) fn count_growth(&self, bytes: usize) -> bool {
        // Even the smallest class has a cost of its own.
        const OVERHEAD: usize = 2048;
        self.growth.fetch_add(bytes + OVERHEAD, Relaxed) > self.surviving_bytes.load(Relaxed).max(FIRST_GROWTH_LIMIT)
    }

    pub(super) fn reset_growth(&self) {
        self.growth.store(0, Relaxed);
        self.surviving_bytes.store(self.arenas.lock().iter().map(|(arena, _)| arena.bytes()).sum(), Relaxed);
    }
}

impl Vm {
    /// The bytes that class metadata takes.
    pub fn metadata_bytes(&self) -> usize {
        self.registry.metadata_bytes()
    }

    #[allow(unsafe_code)]
    pub(crate) fn unload_dead_classes(&self, stopped: &Stopped<'_>) {
        let mut arenas = self.unloadables.arenas.lock();
        let dead: Vec<&'static Arena> = arenas
            .extract_if(.., |(_, keeper)| keeper.is_none_or(|cell| cell.get().is_none()))
            .map(|(arena, _)| arena)
            .collect();
        drop(arenas);
        if dead.is_empty() {
            return;
        }
        let addresses: HashSet<*const Arena> = dead.iter().map(|&arena| std::ptr::from_ref(arena)).collect();
        let is_dead = |arena: &Arena| addresses.contains(&std::ptr::from_ref(arena));
        if let Some(code) = self.code_cache() {
            code.unload(stopped, &is_dead);
        }
        self.dependencies.forget(&is_dead);
        for class in dead.iter().filter(|_| self.options.log_classes).flat_map(|arena| arena.classes()) {
            crate::log_line!(
                "[{:.3}s][info][class,unload] unloading class {class}",
                self.started.elapsed().as_secs_f64()
            );
        }
        // SAFETY: a frame, an instance, a subclass or a resolved reference would have kept the arena's root alive, the
        // compiler has just let go, and the world is stopped.
        unsafe { self.registry.unload(&dead) };
    }
}
