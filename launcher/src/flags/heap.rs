//! Flags for the heap and its collectors.

use std::time::Duration;

use merapi_memory::{HeapConfig, Machine, RegionPolicy, Stress};

use super::{Size, flag_group};

flag_group! {
    /// Flags for the heap and its collectors. Those that [`HeapConfig`] has too are checked by it.
    HeapFlags {
        /// Collect with Serial and Serial Old.
        use_serial "UseSerialGC": Option<bool> = None,
        /// Collect the young generation with ParNew.
        use_par_new "UseParNewGC": Option<bool> = None,
        /// Collect the old generation with CMS, and the young one with ParNew unless that is turned off.
        use_cms "UseConcMarkSweepGC": Option<bool> = None,
        /// Collect the young generation with Parallel Scavenge, and the old one with Parallel Old unless that is off.
        use_parallel "UseParallelGC": Option<bool> = None,
        /// Collect the old generation with Parallel Old.
        use_parallel_old "UseParallelOldGC": Option<bool> = None,
        /// Collect with G1.
        use_g1 "UseG1GC": Option<bool> = None,
        /// Collect with Serial and the train collector.
        use_train "UseTrainGC": Option<bool> = None,

        /// The largest heap, as -Xmx.
        max_heap_size "MaxHeapSize": Option<Size> = None,
        /// The heap's size at the start, and its least, as -Xms.
        initial_heap_size "InitialHeapSize": Option<Size> = None,
        /// The default of MaxHeapSize, as a percentage of the memory.
        max_ram_percentage "MaxRAMPercentage": f64 = 25.0; 0..=100,
        /// The default of InitialHeapSize, as a percentage of the memory.
        initial_ram_percentage "InitialRAMPercentage": Option<f64> = None; 0..=100,
        /// The young generation's size at the start, which -Xmn sets.
        new_size "NewSize": Option<Size> = None,
        /// The young generation's largest size, which -Xmn sets.
        max_new_size "MaxNewSize": Option<Size> = None,
        /// The old generation's size, as a multiple of the young one's.
        new_ratio "NewRatio": u32 = HeapConfig::default().new_ratio,
        /// Eden's size, as a multiple of one survivor space's.
        survivor_ratio "SurvivorRatio": u32 = HeapConfig::default().survivor_ratio,
        /// Grow the heap to keep this percentage of it free.
        min_heap_free_ratio "MinHeapFreeRatio": u32 = HeapConfig::default().min_free_percent,
        /// Shrink the heap when more than this percentage of it is free.
        max_heap_free_ratio "MaxHeapFreeRatio": u32 = HeapConfig::default().max_free_percent,
        /// Collect a heap that has grown once the program has been idle for this many milliseconds; 0 is never.
        idle_millis "IdleGCMillis": u64 = 60_000,
        /// Ask for huge pages for the heap.
        use_huge_pages "UseTransparentHugePages": bool = HeapConfig::default().huge_pages,
        /// Touch the initial heap's pages at start-up.
        always_pre_touch "AlwaysPreTouch": bool = false,

        /// The greatest age at which objects are promoted: 15, or 6 under CMS.
        max_tenuring_threshold "MaxTenuringThreshold": Option<u32> = None,
        /// The age at which Parallel Scavenge promotes objects at first.
        initial_tenuring_threshold "InitialTenuringThreshold": u32 = HeapConfig::default().initial_tenuring_threshold; 0..=16,
        /// Promote sooner once survivors fill this percentage of their space.
        target_survivor_ratio "TargetSurvivorRatio": u32 = HeapConfig::default().target_survivor_percent,
        /// Under Serial and ParNew, allocate larger objects in the old generation; 0 is off.
        pretenure_size_threshold "PretenureSizeThreshold": Size = Size(0),

        /// The workers of a pause: the CPUs up to 8, then 3 + 5n/8.
        parallel_threads "ParallelGCThreads": Option<usize> = None,
        /// The threads that mark concurrently: about a quarter of ParallelGCThreads.
        concurrent_threads "ConcGCThreads": Option<usize> = None,
        /// Let Parallel Scavenge resize the young generation and move its tenuring threshold.
        adaptive_size_policy "UseAdaptiveSizePolicy": bool = HeapConfig::default().adaptive_sizes,
        /// Grow the heap when pauses take more than 1/(1+n) of the time: 32 under Parallel Scavenge, 12 under G1.
        time_ratio "GCTimeRatio": Option<u32> = None,
        /// The pause goal: none under Parallel Scavenge, 200 under G1.
        max_pause_millis "MaxGCPauseMillis": Option<u32> = None,
        /// Under Parallel Scavenge, throw OutOfMemoryError when collecting takes nearly all the time in vain.
        overhead_limit "UseGCOverheadLimit": bool = HeapConfig::default().overhead_limit,
        /// How many milliseconds an unused soft reference lasts, per free MiB of heap.
        soft_millis_per_mib "SoftRefLRUPolicyMSPerMB": u32 = HeapConfig::default().soft_millis_per_mib,
        /// Ignore System.gc().
        disable_explicit "DisableExplicitGC": bool = false,
        /// Under CMS and G1, run a concurrent cycle for System.gc() in place of a full collection.
        explicit_is_concurrent "ExplicitGCInvokesConcurrent": bool = false,

        /// Start a CMS cycle when the old generation is this percentage full, rather than by prediction.
        cms_initiating_fraction "CMSInitiatingOccupancyFraction": Option<u32> = None,
        /// Never start a CMS cycle by prediction. The occupancy is then 92% unless it is given.
        cms_occupancy_only "UseCMSInitiatingOccupancyOnly": bool = false,
        /// Let CMS work for only part of the time.
        cms_incremental "CMSIncrementalMode": bool = false,
        /// The percentage of the time that incremental CMS works.
        cms_duty_cycle "CMSIncrementalDutyCycle": u32 = HeapConfig::default().cms_duty_cycle_percent,
        /// Start G1's marking when the old generation fills this percentage of the heap. Train keeps pace from there.
        initiating_occupancy "InitiatingHeapOccupancyPercent": u32 = HeapConfig::default().initiating_occupancy_percent,
        /// The size of G1's regions, a power of two.
        region_size "G1HeapRegionSize": Option<Size> = None,
        /// G1's smallest young generation, as a percentage of the heap.
        least_young_percent "G1NewSizePercent": usize = RegionPolicy::default().least_young,
        /// G1's largest young generation, as a percentage of the heap.
        most_young_percent "G1MaxNewSizePercent": usize = RegionPolicy::default().most_young,
        /// The percentage of the heap that G1 keeps free for what survives a pause.
        reserve_percent "G1ReservePercent": usize = RegionPolicy::default().reserve,
        /// G1 leaves an old region alone if more than this percentage of it is alive.
        most_live_percent "G1MixedGCLiveThresholdPercent": usize = RegionPolicy::default().most_live,
        /// G1 stops mixed collections when they could free less than this percentage of the heap.
        waste_percent "G1HeapWastePercent": usize = RegionPolicy::default().tolerated_waste,
        /// The most mixed collections that G1 spreads one cycle's old regions over.
        mixed_collections "G1MixedGCCountTarget": usize = RegionPolicy::default().mixed_collections,

        /// Log collections, as -Xlog:gc.
        print_gc "PrintGC": bool = false,
        /// Log collections in detail, as -Xlog:gc*.
        print_gc_details "PrintGCDetails": bool = false,
        /// Log the ages of survivors, as -Xlog:gc+age=trace.
        print_tenuring_distribution "PrintTenuringDistribution": bool = false,
        /// Verify the heap before each collection.
        verify_before "VerifyBeforeGC": bool = false,
        /// Verify the heap after each collection.
        verify_after "VerifyAfterGC": bool = false,
        /// For testing: a young collection at every ScavengeALotInterval allocations.
        scavenge_a_lot "ScavengeALot": bool = false,
        /// See ScavengeALot.
        scavenge_a_lot_interval "ScavengeALotInterval": u32 = 1; 1..=1 << 31,
        /// For testing: a full collection at every FullGCALotInterval allocations.
        full_a_lot "FullGCALot": bool = false,
        /// See FullGCALot.
        full_a_lot_interval "FullGCALotInterval": u32 = 1; 1..=1 << 31,
        /// For testing: one young collection in PromotionFailureALotInterval runs out of room to copy into.
        promotion_failure_a_lot "PromotionFailureALot": bool = false,
        /// See PromotionFailureALot.
        promotion_failure_a_lot_interval "PromotionFailureALotInterval": u32 = 5; 1..=1 << 31,
        /// For testing: one young collection in ConcurrentCycleALotInterval starts a cycle of CMS or G1.
        concurrent_cycle_a_lot "ConcurrentCycleALot": bool = false,
        /// See ConcurrentCycleALot.
        concurrent_cycle_a_lot_interval "ConcurrentCycleALotInterval": u32 = 1; 1..=1 << 31,
    }
}

/// The occupancy at which CMS starts when it may not predict and none is given.
const CMS_FIXED_OCCUPANCY_PERCENT: u32 = 92;

impl HeapFlags {
    /// The configuration that these flags ask for on a machine.
    pub(crate) fn config(&self, machine: Machine) -> HeapConfig {
        let bytes = |size: Option<Size>| size.map(|size| size.0);
        let initial_bytes = bytes(self.initial_heap_size);
        let max_bytes = bytes(self.max_heap_size)
            .unwrap_or(HeapConfig::share_of(machine, self.max_ram_percentage).max(initial_bytes.unwrap_or(0)));
        let initial_share =
            self.initial_ram_percentage.map(|percent| HeapConfig::share_of(machine, percent).min(max_bytes));
        let every = |on: bool, interval: u32| if on { interval } else { 0 };
        HeapConfig {
            max_bytes,
            initial_bytes: initial_bytes.or(initial_share),
            initial_young_bytes: bytes(self.new_size),
            max_young_bytes: bytes(self.max_new_size),
            new_ratio: self.new_ratio,
            survivor_ratio: self.survivor_ratio,
            target_survivor_percent: self.target_survivor_ratio,
            max_tenuring_threshold: self.max_tenuring_threshold,
            initial_tenuring_threshold: self.initial_tenuring_threshold,
            pretenure_bytes: self.pretenure_size_threshold.0,
            min_free_percent: self.min_heap_free_ratio,
            max_free_percent: self.max_heap_free_ratio,
            idle_period: (self.idle_millis > 0).then(|| Duration::from_millis(self.idle_millis)),
            parallel_threads: self.parallel_threads.unwrap_or(HeapConfig::for_machine(machine).parallel_threads),
            concurrent_threads: self.concurrent_threads,
            adaptive_sizes: self.adaptive_size_policy,
            time_ratio: self.time_ratio,
            max_pause_millis: self.max_pause_millis,
            overhead_limit: self.overhead_limit,
            soft_millis_per_mib: self.soft_millis_per_mib,
            disable_explicit: self.disable_explicit,
            explicit_is_concurrent: self.explicit_is_concurrent,
            cms_initiating_percent: self
                .cms_initiating_fraction
                .or(self.cms_occupancy_only.then_some(CMS_FIXED_OCCUPANCY_PERCENT)),
            cms_incremental: self.cms_incremental,
            cms_duty_cycle_percent: self.cms_duty_cycle,
            initiating_occupancy_percent: self.initiating_occupancy,
            region_bytes: bytes(self.region_size),
            regions: RegionPolicy {
                least_young: self.least_young_percent,
                most_young: self.most_young_percent,
                reserve: self.reserve_percent,
                most_live: self.most_live_percent,
                tolerated_waste: self.waste_percent,
                mixed_collections: self.mixed_collections,
            },
            huge_pages: self.use_huge_pages,
            pre_touch: self.always_pre_touch,
            verify_before: self.verify_before,
            verify_after: self.verify_after,
            stress: Stress {
                young_collection: every(self.scavenge_a_lot, self.scavenge_a_lot_interval),
                full_collection: every(self.full_a_lot, self.full_a_lot_interval),
                promotion_failure: every(self.promotion_failure_a_lot, self.promotion_failure_a_lot_interval),
                concurrent_cycle: every(self.concurrent_cycle_a_lot, self.concurrent_cycle_a_lot_interval),
            },
        }
    }
}
