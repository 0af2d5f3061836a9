//! The garbage-first collector.
//!
//! The heap is a set of equal regions. A pause evacuates all the young ones and, after a concurrent
//! snapshot-at-the-beginning mark, the old ones that hold the most garbage, as far as the pause goal allows.
//! The barrier's card mark has no fence and no queue: a concurrent pass refines dirty cards into remembered sets.

mod allocator;
mod collector;
mod cycle;
mod evacuate;
mod full;
mod policy;
mod refine;
mod regions;
mod remembered_set;
mod snapshot;

use std::sync::Arc;

use merapi_memory::{Collector, ConfigError, HeapConfig, HeapContext};

/// `-XX:+UseG1GC`.
pub fn g1(context: HeapContext) -> Result<Arc<dyn Collector>, ConfigError> {
    if context.allocator.is_some() {
        return Err(ConfigError("G1 allocates in its own regions, and cannot use a custom allocator".to_owned()));
    }
    Ok(Arc::new(collector::G1::new(context)?))
}

/// How many threads mark concurrently: `ConcGCThreads`, or a quarter of the pause's workers and at least one.
pub fn concurrent_threads(config: &HeapConfig) -> usize {
    config.concurrent_threads.unwrap_or(((config.parallel_threads + 2) / 4).max(1))
}

/// The size of a region: `G1HeapRegionSize`, or what gives about 2048 regions of 1 to 32 MiB. A heap too small to
/// have 32 of those gets smaller ones.
pub fn region_bytes(config: &HeapConfig) -> usize {
    let usual = (config.max_bytes / 2048).next_power_of_two().clamp(1 << 20, 32 << 20);
    config.region_bytes.unwrap_or(usual.min(1 << (config.max_bytes / 32).max(16 << 10).ilog2()))
}
