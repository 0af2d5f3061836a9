//! Freeing the metadata of classes that a collection has found dead.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use ahash::HashSet;
use merapi_classloader::{Arena, RootCell};
use merapi_memory::Cause;
use parking_lot::Mutex;

use crate::{Stopped, Thread, Vm};

/// How much metadata may be defined before a purge, a collection that is meant to unload some, whatever that costs.
const URGENT_GROWTH: usize = 48 << 20;
/// How much is worth a purge if the program has run for long enough since the last.
const NOTABLE_GROWTH: usize = 6 << 20;
/// What is long enough, for each MiB of heap in use. Marking one takes about a millisecond.
const MILLIS_BETWEEN_PURGES_PER_MIB: u64 = 100;

/// The arenas that can be freed.
#[derive(Default)]
pub(crate) struct Unloadables {
    /// Each with the weak root that keeps it: its loader or its one class. One that has none is dead already.
    arenas: Mutex<Vec<(&'static Arena, Option<RootCell>)>>,
    pub(super) creating_loader: Mutex<()>,
    growth: AtomicUsize,
    surviving_bytes: AtomicUsize,
    /// The VM's uptime at the last purge.
    purged_at_millis: AtomicU64,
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
}

impl Thread {
    /// Counts a class that is about to be defined and can be unloaded. Dead classes take no room in the heap that would
    /// prompt a collection, so this starts one when their metadata may have doubled.
    pub(super) fn count_unloadable_class(&mut self, bytes: usize) {
        // Even the smallest class has a cost of its own.
        const OVERHEAD: usize = 2048;
        let vm = self.vm();
        let Unloadables { arenas, growth, surviving_bytes, purged_at_millis, .. } = &vm.unloadables;
        let grown = growth.fetch_add(bytes + OVERHEAD, Relaxed);
        if grown <= surviving_bytes.load(Relaxed).max(NOTABLE_GROWTH) {
            return;
        }
        let now = vm.started.elapsed().as_millis() as u64;
        let interval = (vm.heap().usage().used >> 20) as u64 * MILLIS_BETWEEN_PURGES_PER_MIB;
        if grown > URGENT_GROWTH || now > purged_at_millis.load(Relaxed) + interval {
            growth.store(0, Relaxed);
            purged_at_millis.store(now, Relaxed);
            self.collect(Cause::HeapInspection);
            surviving_bytes.store(arenas.lock().iter().map(|(arena, _)| arena.bytes()).sum(), Relaxed);
            self.blocking(return_free_memory);
        }
    }
}

/// The C library otherwise keeps what each thread's classes took, even when the next ones are another thread's.
#[allow(unsafe_code)]
fn return_free_memory() {
    // SAFETY: the call has no preconditions.
    unsafe { libc::malloc_trim(0) };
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
