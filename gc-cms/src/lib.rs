//! The ParNew and concurrent mark-sweep collectors.
//!
//! CMS marks the old generation while the program runs, by incremental update: the card barrier says which marked
//! objects must be scanned again. It then sweeps the dead into free lists, and moves nothing unless it falls behind.

mod collector;
mod cycle;
mod free_lists;
mod space;

use std::sync::Arc;

use merapi_gc_shared::generational::{
    AgeDrivenYoung, OldConstructor, OldProfile, YoungCollector, YoungProfile, compose,
};
use merapi_memory::{Collector, ConfigError, HeapConfig, HeapContext};

/// `-XX:+UseConcMarkSweepGC`: ParNew over CMS.
pub fn concurrent_mark_sweep(context: HeapContext) -> Result<Arc<dyn Collector>, ConfigError> {
    compose(context, par_new, CMS)
}

/// The ParNew young collector, for [`compose`]: Serial's policy, on `ParallelGCThreads` workers.
pub fn par_new(config: &HeapConfig, max_threshold: u32) -> Box<dyn YoungCollector> {
    let profile = YoungProfile {
        family: "ParNew",
        manager: "ParNew",
        pools: ["Par Eden Space", "Par Survivor Space"],
        parallel: true,
        resizes_survivors: false,
        first_threshold: max_threshold,
    };
    AgeDrivenYoung::boxed(profile, config)
}

/// The CMS old collector, for [`compose`].
pub const CMS: OldConstructor = OldConstructor {
    profile: OldProfile {
        family: Some("Concurrent Mark Sweep"),
        manager: "ConcurrentMarkSweep",
        pool: "CMS Old Gen",
        parallel: true,
        max_tenuring_threshold: 6,
        // CMS is chosen for short pauses, and the longest are those of a large young generation.
        young_bytes_per_worker: Some(64 << 20),
        cycles_to_reclaim: Some(1),
    },
    build: collector::Cms::build,
};

/// How many threads mark concurrently: `ConcGCThreads`, or a quarter of the pause's workers, rounded up.
pub fn concurrent_threads(config: &HeapConfig) -> usize {
    config.concurrent_threads.unwrap_or(config.parallel_threads.div_ceil(4))
}
