//! What a young collector decides. The copying itself is the frame's, on as many workers as the collector asks for.

use std::time::Duration;

use merapi_memory::{HeapConfig, Tenuring};

use super::{Layout, YoungSizes};
use crate::{Evacuated, threshold_from_ages};

/// A young collector's names and properties.
#[derive(Clone, Copy, Debug)]
pub struct YoungProfile {
    /// The name for logs.
    pub family: &'static str,
    /// The name of its management bean.
    pub manager: &'static str,
    /// The names of eden and of the survivor space.
    pub pools: [&'static str; 2],
    /// Whether it uses `ParallelGCThreads` workers, or one.
    pub parallel: bool,
    /// Whether it departs from `SurvivorRatio`.
    pub resizes_survivors: bool,
    /// The tenuring threshold of its first collection.
    pub first_threshold: u32,
}

/// What a young collection found.
pub struct YoungSample<'a> {
    /// The limits on sizes.
    pub layout: &'a Layout,
    /// The sizes that it ran with.
    pub sizes: YoungSizes,
    /// What it copied.
    pub evacuated: &'a Evacuated,
    /// The tenuring threshold that it ran with.
    pub threshold: u32,
    /// How long it took.
    pub pause: Duration,
    /// How long the program ran before it.
    pub interval: Duration,
}

/// A young generation's policy.
pub trait YoungCollector: Send + Sync {
    /// Its names and properties.
    fn profile(&self) -> YoungProfile;

    /// Objects larger than this start in the old generation, although eden could take them.
    fn pretenure_bytes(&self) -> usize {
        usize::MAX
    }

    /// Whether an object that eden has no room for goes to the old generation, rather than cause a collection.
    fn overflows_to_old(&self, _bytes: usize, _eden_bytes: usize) -> bool {
        false
    }

    /// Chooses the next collection's sizes and tenuring threshold.
    fn after_young(&self, sample: &YoungSample<'_>) -> (YoungSizes, Tenuring);

    /// Hears of a full collection that left `free_fraction` of the heap free, and says whether collecting has become
    /// so futile that the allocation should fail.
    fn after_full(&self, _pause: Duration, _interval: Duration, _free_fraction: f64) -> bool {
        false
    }
}

/// The policy of Serial and ParNew: spaces in fixed proportions, and a threshold that follows the survivors' ages.
pub struct AgeDrivenYoung {
    profile: YoungProfile,
    config: HeapConfig,
}

impl AgeDrivenYoung {
    /// A collector whose greatest tenuring threshold is its first.
    pub fn boxed(profile: YoungProfile, config: &HeapConfig) -> Box<dyn YoungCollector> {
        Box::new(Self { profile, config: config.clone() })
    }
}

impl YoungCollector for AgeDrivenYoung {
    fn profile(&self) -> YoungProfile {
        self.profile
    }

    fn pretenure_bytes(&self) -> usize {
        if self.config.pretenure_bytes == 0 { usize::MAX } else { self.config.pretenure_bytes }
    }

    fn after_young(&self, sample: &YoungSample<'_>) -> (YoungSizes, Tenuring) {
        (
            sample.sizes,
            threshold_from_ages(&self.config, sample.evacuated, sample.sizes.survivor, self.profile.first_threshold),
        )
    }
}
