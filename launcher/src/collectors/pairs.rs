//! The table of the stock collector pairs that this build's features include.

use merapi_memory::{Constructor, HeapConfig};

use crate::flags::HeapFlags;

pub(super) struct Pair {
    /// The shortest way to ask for it.
    pub(super) spelling: &'static str,
    /// The flags that are on under it.
    pub(super) switches: &'static [&'static str],
    pub(super) constructor: Constructor,
    /// Fills in the flags whose defaults are its own.
    pub(super) settle: fn(&mut HeapFlags, &HeapConfig),
}

/// Where flags fit several pairs, the earlier wins.
pub(super) const PAIRS: &[Pair] = &[
    #[cfg(feature = "gc-parallel")]
    Pair {
        spelling: "-XX:+UseParallelGC",
        switches: &["UseParallelGC", "UseParallelOldGC"],
        constructor: merapi_gc_parallel::parallel,
        settle: |_, _| {},
    },
    #[cfg(feature = "gc-parallel")]
    Pair {
        spelling: "-XX:+UseParallelGC -XX:-UseParallelOldGC",
        switches: &["UseParallelGC"],
        constructor: merapi_gc_parallel::parallel_with_serial_old,
        settle: |_, _| {},
    },
    #[cfg(feature = "gc-serial")]
    Pair {
        spelling: "-XX:+UseSerialGC",
        switches: &["UseSerialGC"],
        constructor: merapi_gc_serial::serial,
        settle: |_, _| {},
    },
    #[cfg(all(feature = "gc-serial", feature = "gc-cms"))]
    Pair {
        spelling: "-XX:+UseParNewGC",
        switches: &["UseParNewGC"],
        constructor: |context| {
            merapi_gc_shared::generational::compose(context, merapi_gc_cms::par_new, merapi_gc_serial::SERIAL_OLD)
        },
        settle: |_, _| {},
    },
    #[cfg(feature = "gc-cms")]
    Pair {
        spelling: "-XX:+UseConcMarkSweepGC",
        switches: &["UseConcMarkSweepGC", "UseParNewGC"],
        constructor: merapi_gc_cms::concurrent_mark_sweep,
        settle: settle_cms,
    },
    #[cfg(all(feature = "gc-serial", feature = "gc-cms"))]
    Pair {
        spelling: "-XX:+UseConcMarkSweepGC -XX:-UseParNewGC",
        switches: &["UseConcMarkSweepGC"],
        constructor: |context| {
            merapi_gc_shared::generational::compose(context, merapi_gc_serial::serial_young, merapi_gc_cms::CMS)
        },
        settle: settle_cms,
    },
    #[cfg(feature = "gc-g1")]
    Pair {
        spelling: "-XX:+UseG1GC",
        switches: &["UseG1GC"],
        constructor: merapi_gc_g1::g1,
        settle: |flags, config| {
            flags.region_size = Some(crate::flags::Size(merapi_gc_g1::region_bytes(config)));
            flags.concurrent_threads = Some(merapi_gc_g1::concurrent_threads(config));
        },
    },
    #[cfg(feature = "gc-train")]
    Pair {
        spelling: "-XX:+UseTrainGC",
        switches: &["UseTrainGC"],
        constructor: |context| {
            merapi_gc_shared::generational::compose(context, merapi_gc_serial::serial_young, merapi_gc_train::TRAIN)
        },
        settle: |_, _| {},
    },
];

#[cfg(feature = "gc-cms")]
fn settle_cms(flags: &mut HeapFlags, config: &HeapConfig) {
    flags.concurrent_threads = Some(merapi_gc_cms::concurrent_threads(config));
    flags.max_tenuring_threshold.get_or_insert(merapi_gc_cms::CMS.profile.max_tenuring_threshold);
}
