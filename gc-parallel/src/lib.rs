//! The Parallel Scavenge and Parallel Old collectors, which aim for throughput.

mod scavenge;

use std::sync::Arc;

use merapi_gc_shared::generational::{OldConstructor, OldProfile, SlidingOld, compose};
use merapi_memory::{Collector, ConfigError, Header, HeapContext};
pub use scavenge::parallel_scavenge;

/// `-XX:+UseParallelGC`: Parallel Scavenge over Parallel Old.
pub fn parallel(context: HeapContext) -> Result<Arc<dyn Collector>, ConfigError> {
    compose(context, parallel_scavenge, PARALLEL_OLD)
}

/// `-XX:+UseParallelGC -XX:-UseParallelOldGC`: Parallel Scavenge over Serial Old, which keeps this family's names.
pub fn parallel_with_serial_old(context: HeapContext) -> Result<Arc<dyn Collector>, ConfigError> {
    let profile = OldProfile { parallel: false, ..PARALLEL_OLD.profile };
    compose(context, parallel_scavenge, OldConstructor { profile, ..PARALLEL_OLD })
}

/// The Parallel Old collector, for [`compose`].
pub const PARALLEL_OLD: OldConstructor = OldConstructor {
    profile: OldProfile {
        family: None,
        manager: "PS MarkSweep",
        pool: "PS Old Gen",
        parallel: true,
        max_tenuring_threshold: Header::MAX_AGE as u32,
        young_bytes_per_worker: None,
        cycles_to_reclaim: None,
    },
    build: SlidingOld::build,
};
