//! The Serial and Serial Old collectors: copying and sliding compaction, on the thread that runs out of memory.
//!
//! With one worker the shared algorithms use no atomic operation and start no thread.

use std::sync::Arc;

use merapi_gc_shared::generational::{
    AgeDrivenYoung, OldConstructor, OldProfile, SlidingOld, YoungCollector, YoungProfile, compose,
};
use merapi_memory::{Collector, ConfigError, Header, HeapConfig, HeapContext};

/// `-XX:+UseSerialGC`: Serial over Serial Old.
pub fn serial(context: HeapContext) -> Result<Arc<dyn Collector>, ConfigError> {
    compose(context, serial_young, SERIAL_OLD)
}

/// The Serial young collector, for [`compose`].
pub fn serial_young(config: &HeapConfig, max_threshold: u32) -> Box<dyn YoungCollector> {
    let profile = YoungProfile {
        family: "Serial",
        manager: "Copy",
        pools: ["Eden Space", "Survivor Space"],
        parallel: false,
        resizes_survivors: false,
        first_threshold: max_threshold,
    };
    AgeDrivenYoung::boxed(profile, config)
}

/// The Serial Old collector, for [`compose`].
pub const SERIAL_OLD: OldConstructor = OldConstructor {
    profile: OldProfile {
        family: None,
        manager: "MarkSweepCompact",
        pool: "Tenured Gen",
        parallel: false,
        max_tenuring_threshold: Header::MAX_AGE as u32,
        young_bytes_per_worker: None,
        cycles_to_reclaim: None,
    },
    build: SlidingOld::build,
};
