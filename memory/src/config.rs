//! A heap's sizes and policies, as plain data.

use std::fmt;
use std::time::Duration;

use crate::layout::MAX_HEAP_BYTES;
use crate::{Cause, Header, Machine};

const MIB: usize = 1 << 20;

/// Why a heap cannot be made. It displays as a message for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError(pub String);

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ConfigError {}

/// Forces rare paths. Each value is an interval, and zero is off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stress {
    /// A young collection at every nth allocation (`ScavengeALot`).
    pub young_collection: u32,
    /// A full collection at every nth allocation (`FullGCALot`).
    pub full_collection: u32,
    /// Every nth young collection runs out of room to copy into (`PromotionFailureALot`).
    pub promotion_failure: u32,
    /// Every nth young collection starts a concurrent cycle (`ConcurrentCycleALot`).
    pub concurrent_cycle: u32,
}

impl Stress {
    /// Whether allocations are counted, which they can be only if mutators get no buffers.
    pub fn collects_at_allocations(self) -> bool {
        self.young_collection != 0 || self.full_collection != 0
    }
}

/// How a collector of regions divides the heap. Each field names its flag, and all but the last are percentages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegionPolicy {
    /// `G1NewSizePercent`: the smallest young generation.
    pub least_young: usize,
    /// `G1MaxNewSizePercent`: the largest young generation.
    pub most_young: usize,
    /// `G1ReservePercent`: what eden leaves free, in case more survives than was predicted.
    pub reserve: usize,
    /// `G1MixedGCLiveThresholdPercent`: a region with more alive is not worth evacuating.
    pub most_live: usize,
    /// `G1HeapWastePercent`: mixed collections stop when they could free less.
    pub tolerated_waste: usize,
    /// `G1MixedGCCountTarget`: a cycle's old regions are evacuated in at most this many collections, as room allows.
    pub mixed_collections: usize,
}

impl Default for RegionPolicy {
    fn default() -> Self {
        Self { least_young: 5, most_young: 60, reserve: 10, most_live: 85, tolerated_waste: 5, mixed_collections: 8 }
    }
}

/// A heap's sizes, in bytes, and its policies. Each field names its flag; `None` leaves the choice to the collector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeapConfig {
    /// `-Xmx`.
    pub max_bytes: usize,
    /// `-Xms`.
    pub initial_bytes: Option<usize>,
    /// `NewSize`, which `-Xmn` sets.
    pub initial_young_bytes: Option<usize>,
    /// `MaxNewSize`, which `-Xmn` sets.
    pub max_young_bytes: Option<usize>,
    /// `NewRatio`: old to young.
    pub new_ratio: u32,
    /// `SurvivorRatio`: eden to one survivor space.
    pub survivor_ratio: u32,
    /// `TargetSurvivorRatio`: the percentage of a survivor space to fill before promoting early.
    pub target_survivor_percent: u32,
    /// `MaxTenuringThreshold`.
    pub max_tenuring_threshold: Option<u32>,
    /// `InitialTenuringThreshold`: where Parallel Scavenge's threshold starts.
    pub initial_tenuring_threshold: u32,
    /// `PretenureSizeThreshold`: larger objects start in the old generation. Zero is off.
    pub pretenure_bytes: usize,
    /// `MinHeapFreeRatio`: the heap grows to keep this percentage free.
    pub min_free_percent: u32,
    /// `MaxHeapFreeRatio`: the heap shrinks when a greater percentage is free.
    pub max_free_percent: u32,
    /// `IdleGCMillis`: a heap that has grown is collected once the program has been idle for this long.
    pub idle_period: Option<Duration>,
    /// `ParallelGCThreads`.
    pub parallel_threads: usize,
    /// `ConcGCThreads`.
    pub concurrent_threads: Option<usize>,
    /// `UseAdaptiveSizePolicy`.
    pub adaptive_sizes: bool,
    /// `GCTimeRatio`: the goal is to spend `1 / (1 + ratio)` of the time collecting.
    pub time_ratio: Option<u32>,
    /// `MaxGCPauseMillis`.
    pub max_pause_millis: Option<u32>,
    /// `UseGCOverheadLimit`.
    pub overhead_limit: bool,
    /// `SoftRefLRUPolicyMSPerMB`: how long an unused soft reference lasts, per free MiB.
    pub soft_millis_per_mib: u32,
    /// `DisableExplicitGC`.
    pub disable_explicit: bool,
    /// `ExplicitGCInvokesConcurrent`.
    pub explicit_is_concurrent: bool,
    /// `CMSInitiatingOccupancyFraction`.
    pub cms_initiating_percent: Option<u32>,
    /// `CMSIncrementalMode`.
    pub cms_incremental: bool,
    /// `CMSIncrementalDutyCycle`: the percentage of the time that incremental mode works.
    pub cms_duty_cycle_percent: u32,
    /// `InitiatingHeapOccupancyPercent`.
    pub initiating_occupancy_percent: u32,
    /// `G1HeapRegionSize`.
    pub region_bytes: Option<usize>,
    /// G1's other flags.
    pub regions: RegionPolicy,
    /// `UseTransparentHugePages`.
    pub huge_pages: bool,
    /// `AlwaysPreTouch`.
    pub pre_touch: bool,
    /// `VerifyBeforeGC`.
    pub verify_before: bool,
    /// `VerifyAfterGC`.
    pub verify_after: bool,
    /// The forcing flags.
    pub stress: Stress,
}

impl HeapConfig {
    /// The smallest heap.
    pub const MIN_HEAP_BYTES: usize = 256 << 10;

    /// A percentage of a machine's memory, within what makes a usable heap.
    pub fn share_of(machine: Machine, percent: f64) -> usize {
        ((machine.memory_bytes as f64 * percent / 100.0) as usize)
            .next_multiple_of(2 * MIB)
            .clamp(8 * MIB, MAX_HEAP_BYTES)
    }

    /// The defaults for a machine: a quarter of its memory, and workers for its CPUs.
    pub fn for_machine(machine: Machine) -> Self {
        Self {
            max_bytes: Self::share_of(machine, 25.0),
            initial_bytes: None,
            initial_young_bytes: None,
            max_young_bytes: None,
            new_ratio: 2,
            survivor_ratio: 8,
            target_survivor_percent: 50,
            max_tenuring_threshold: None,
            initial_tenuring_threshold: 7,
            pretenure_bytes: 0,
            min_free_percent: 40,
            max_free_percent: 70,
            idle_period: None,
            parallel_threads: if machine.cpus <= 8 { machine.cpus.max(1) } else { 3 + 5 * machine.cpus / 8 },
            concurrent_threads: None,
            adaptive_sizes: true,
            time_ratio: None,
            max_pause_millis: None,
            overhead_limit: true,
            soft_millis_per_mib: 1000,
            disable_explicit: false,
            explicit_is_concurrent: false,
            cms_initiating_percent: None,
            cms_incremental: false,
            cms_duty_cycle_percent: 10,
            initiating_occupancy_percent: 45,
            region_bytes: None,
            regions: RegionPolicy::default(),
            huge_pages: true,
            pre_touch: false,
            verify_before: false,
            verify_after: false,
            stress: Stress::default(),
        }
    }

    /// The size that the heap starts at. Unless `-Xms` says otherwise it is small, whatever the machine.
    pub fn starting_bytes(&self) -> usize {
        let young = self.initial_young_bytes.unwrap_or(0);
        self.initial_bytes
            .unwrap_or((96 * MIB).max(young.saturating_mul(2)))
            .clamp(Self::MIN_HEAP_BYTES, self.max_bytes)
    }

    /// The capacity that leaves between `MinHeapFreeRatio` and `MaxHeapFreeRatio` free, and is nearest to `capacity`.
    pub fn capacity_for(&self, used: usize, capacity: usize) -> usize {
        let leaving = |free_percent: u32| (used * 100).checked_div(100 - free_percent as usize).unwrap_or(usize::MAX);
        capacity.clamp(leaving(self.min_free_percent), leaving(self.max_free_percent))
    }

    /// Whether a collector that has concurrent cycles should run a whole one for `cause`, and no full collection.
    pub fn wants_cycle_for(&self, cause: Cause) -> bool {
        cause == Cause::IDLE || (cause == Cause::Explicit && self.explicit_is_concurrent)
    }

    /// Refuses values that make no sense, naming the flag.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let require = |holds: bool, message: &str| if holds { Ok(()) } else { Err(ConfigError(message.to_owned())) };
        let within = |flag: &str, value: Option<usize>, least: usize, most: usize| match value {
            Some(value) if !(least..=most).contains(&value) => {
                Err(ConfigError(format!("{flag} must be between {least} and {most}, not {value}")))
            }
            _ => Ok(()),
        };
        if self.max_bytes > MAX_HEAP_BYTES {
            let most = MAX_HEAP_BYTES / MIB;
            return Err(ConfigError(format!("Too large maximum heap: the largest supported is -Xmx{most}m")));
        }
        require(self.max_bytes >= Self::MIN_HEAP_BYTES, "Too small maximum heap")?;
        require(
            self.initial_bytes.is_none_or(|initial| initial <= self.max_bytes),
            "Initial heap size set to a larger value than the maximum heap size",
        )?;
        require(self.min_free_percent <= self.max_free_percent, "MinHeapFreeRatio must not exceed MaxHeapFreeRatio")?;
        require(self.region_bytes.is_none_or(usize::is_power_of_two), "G1HeapRegionSize must be a power of two")?;
        let wide = |value: u32| value as usize;
        let unbounded = i32::MAX as usize;
        within("NewRatio", Some(wide(self.new_ratio)), 1, unbounded)?;
        within("SurvivorRatio", Some(wide(self.survivor_ratio)), 1, unbounded)?;
        within("TargetSurvivorRatio", Some(wide(self.target_survivor_percent)), 0, 100)?;
        within("MaxTenuringThreshold", self.max_tenuring_threshold.map(wide), 0, usize::from(Header::MAX_AGE) + 1)?;
        within("MinHeapFreeRatio", Some(wide(self.min_free_percent)), 0, 99)?;
        within("MaxHeapFreeRatio", Some(wide(self.max_free_percent)), 0, 100)?;
        within("ParallelGCThreads", Some(self.parallel_threads), 1, 1024)?;
        within("ConcGCThreads", self.concurrent_threads, 1, 1024)?;
        within("MaxGCPauseMillis", self.max_pause_millis.map(wide), 1, wide(u32::MAX))?;
        within("CMSInitiatingOccupancyFraction", self.cms_initiating_percent.map(wide), 0, 100)?;
        within("CMSIncrementalDutyCycle", Some(wide(self.cms_duty_cycle_percent)), 1, 100)?;
        within("InitiatingHeapOccupancyPercent", Some(wide(self.initiating_occupancy_percent)), 0, 100)?;
        let regions = self.regions;
        within("G1MaxNewSizePercent", Some(regions.most_young), 0, 100)?;
        within("G1NewSizePercent", Some(regions.least_young), 0, regions.most_young)?;
        within("G1ReservePercent", Some(regions.reserve), 0, 50)?;
        within("G1MixedGCLiveThresholdPercent", Some(regions.most_live), 0, 100)?;
        within("G1HeapWastePercent", Some(regions.tolerated_waste), 0, 100)?;
        within("G1MixedGCCountTarget", Some(regions.mixed_collections), 1, unbounded)?;
        within("G1HeapRegionSize", self.region_bytes, 16 << 10, 32 * MIB)
    }
}

impl Default for HeapConfig {
    /// The defaults for one CPU and 1 GiB of memory.
    fn default() -> Self {
        Self::for_machine(Machine { cpus: 1, memory_bytes: 1 << 30 })
    }
}
