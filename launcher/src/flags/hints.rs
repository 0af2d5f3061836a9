//! HotSpot's flags that Merapi does not have, and what becomes of each. `docs/hotspot-flags.md` lists them.

/// These only tune or unlock parts of HotSpot, and are accepted in silence. Each row is a family.
const HINTS: &[&str] = &[
    "IgnoreEmptyClassPaths UnlockCommercialFeatures UnlockDiagnosticVMOptions UnlockExperimentalVMOptions",
    "BiasedLockingStartupDelay LockingMode PreBlockSpin UseBiasedLocking UseHeavyMonitors UseRTMLocking UseSpinning",
    "ClassUnloading ClassUnloadingWithConcurrentMark CMSClassUnloadingEnabled CMSPermGenSweepingEnabled \
     CompressedClassSpaceSize MaxMetaspaceExpansion MaxMetaspaceFreeRatio MaxPermSize MetaspaceSize \
     MinMetaspaceExpansion MinMetaspaceFreeRatio PermSize StringTableSize SymbolTableSize",
    "CompactFields CompactStrings ContendedPaddingWidth EnableContended ObjectAlignmentInBytes RestrictContended \
     UseCompactObjectHeaders UseCompressedClassPointers UseCompressedOops UseCompressedStrings",
    "AllocatePrefetchDistance AllocatePrefetchLines AllocatePrefetchStyle HeapBaseMinAddress LargePageSizeInBytes \
     MinHeapDeltaBytes MinHeapSize MinRAMFraction MinRAMPercentage MinTLABSize OldSize ResizeTLAB ShrinkHeapInSteps \
     SoftMaxHeapSize TLABSize TLABWasteTargetPercent TrimNativeHeapInterval UseCGroupMemoryLimitForHeap UseHugeTLBFS \
     UseLargePages UseLargePagesInMetaspace UseNUMA UseNUMAInterleaving UseTLAB",
    "AdaptiveSizePolicyWeight AggressiveHeap BindGCTaskThreadsToCPUs GCHeapFreeLimit GCLockerRetryAllocationCount \
     GCPauseIntervalMillis GCTimeLimit HandlePromotionFailure InitialSurvivorRatio MarkStackSize MarkStackSizeMax \
     MaxGCMinorPauseMillis MinSurvivorRatio OldPLABSize ParallelRefProcEnabled ParGCCardsPerStrideChunk ResizeOldPLAB \
     ResizePLAB ScavengeBeforeFullGC StringDeduplicationAgeThreshold UseAdaptiveGCBoundary UseCondCardMark \
     UseDynamicNumberOfGCThreads UseGCTaskAffinity UseStringDeduplication YoungPLABSize ZCollectionInterval \
     ZGenerational ZUncommit",
    "CMSBootstrapOccupancy CMSCompactWhenClearAllSoftRefs CMSConcurrentMTEnabled CMSEdenChunksRecordAlways \
     CMSFullGCsBeforeCompaction CMSIncrementalDutyCycleMin CMSIncrementalPacing CMSIncrementalSafetyFactor \
     CMSInitiatingPermOccupancyFraction CMSMaxAbortablePrecleanTime CMSParallelInitialMarkEnabled \
     CMSParallelRemarkEnabled CMSParallelSurvivorRemarkEnabled CMSPrecleaningEnabled CMSScavengeBeforeRemark \
     CMSScheduleRemarkEdenPenetration CMSScheduleRemarkEdenSizeThreshold CMSTriggerInterval CMSTriggerRatio \
     CMSWaitDuration ParallelCMSThreads UseCMSCompactAtFullCollection",
    "G1ConcRefinementThreads G1ConfidencePercent G1EagerReclaimHumongousObjects G1OldCSetRegionThresholdPercent \
     G1PeriodicGCInterval G1PeriodicGCInvokesConcurrent G1PeriodicGCSystemLoadThreshold G1RSetUpdatingPauseTimePercent \
     G1UseAdaptiveIHOP G1UsePreventiveGC",
    "AggressiveOpts AlwaysCompileLoopMethods AutoBoxCacheMax CICompilerCount CICompilerCountPerCPU CompileCommand \
     CompileCommandFile CompilerDirectivesFile CompilerThreadStackSize CompileThresholdScaling DebugNonSafepoints \
     DontCompileHugeMethods EliminateAllocations EliminateAutoBox FreqInlineSize InitialCodeCacheSize InlineSmallCode \
     LoopStripMiningIter LoopUnrollLimit MaxInlineLevel MaxInlineSize MaxNodeLimit MaxRecursiveInlineLevel \
     MaxTrivialSize MaxVectorSize NodeLimitFudgeFactor NonNMethodCodeHeapSize NonProfiledCodeHeapSize \
     OmitStackTraceInFastThrow OnStackReplacePercentage OptimizeFill OptimizeStringConcat PerBytecodeRecompilationCutoff \
     PerMethodRecompilationCutoff PreserveFramePointer ProfiledCodeHeapSize SegmentedCodeCache Tier3BackEdgeThreshold \
     Tier3CompileThreshold Tier3InvocationThreshold Tier3MinInvocationThreshold Tier4BackEdgeThreshold \
     Tier4CompileThreshold Tier4MinInvocationThreshold TrustFinalNonStaticFields TypeProfileLevel TypeProfileWidth UseAES \
     UseAESIntrinsics UseAVX UseCodeCacheFlushing UseCountedLoopSafepoints UseDynamicNumberOfCompilerThreads \
     UseFastAccessorMethods UseFMA UseLoopPredicate UseSHA UseSSE UseStringCache",
    "AlwaysActAsServerClassMachine GuaranteedSafepointInterval MaxFDLimit NeverActAsServerClassMachine \
     StackShadowPages ThreadPriorityPolicy UseMembar UseSplitVerifier UseThreadPriorities VMThreadStackSize",
    "AOTCache AOTClassLinking AutoCreateSharedArchive SharedArchiveFile UseAppCDS",
    "PrintGCCause PrintGCTimeStamps PrintPromotionFailure UseGCLogFileRotation",
];

/// These ask for diagnostics or files that Merapi lacks. A program runs the same without, so they get a warning.
const MISSING_DIAGNOSTICS: &str = "\
    ArchiveClassesAtExit CreateCoredumpOnCrash ErrorFile G1SummarizeRSetStats G1SummarizeRSetStatsPeriod \
    HeapDumpAfterFullGC HeapDumpBeforeFullGC HeapDumpGzipLevel LogCompilation LogFile LogVMOutput NativeMemoryTracking \
    OnError PrintAdaptiveSizePolicy PrintClassHistogram PrintCodeCache PrintCommandLineFlags PrintConcurrentLocks \
    PrintFLSStatistics PrintGCApplicationConcurrentTime PrintJNIGCStalls PrintNMTStatistics PrintReferenceGC \
    PrintSafepointStatistics PrintSafepointStatisticsCount PrintStringDeduplicationStatistics PrintTLAB PrintVMOptions \
    SafepointTimeout SafepointTimeoutDelay ShowHiddenFrames ShowMessageBoxOnError TraceClassLoading TraceClassUnloading";

/// These switch on a part of HotSpot that Merapi lacks, and a program would not run as its owner means it to.
const MISSING_PARTS: &[(&str, &str)] = &[
    ("EnableJVMCI", "JVMCI"),
    ("FlightRecorder", "Flight Recorder"),
    ("FlightRecorderOptions", "Flight Recorder"),
    ("StartFlightRecording", "Flight Recorder"),
    ("UseEpsilonGC", "Epsilon collector"),
    ("UseJVMCICompiler", "JVMCI"),
    ("UseShenandoahGC", "Shenandoah collector"),
    ("UseZGC", "Z collector"),
];

/// Flight Recorder's flags may have a colon where others have `=`.
pub(super) fn missing_part(name: &str) -> Option<&'static str> {
    MISSING_PARTS.iter().find(|(flag, _)| name.split(':').next() == Some(flag)).map(|(_, part)| *part)
}

pub(super) fn is_missing_diagnostic(name: &str) -> bool {
    MISSING_DIAGNOSTICS.split(' ').any(|flag| flag == name)
}

pub(super) fn is_hint(name: &str) -> bool {
    HINTS.iter().flat_map(|family| family.split(' ')).any(|flag| flag == name)
}

/// Every flag that this module knows.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    let listed = HINTS.iter().chain([&MISSING_DIAGNOSTICS]).flat_map(|family| family.split(' '));
    listed.chain(MISSING_PARTS.iter().map(|(flag, _)| *flag))
}

/// How today's flags say what one of JDK 8's did.
pub(super) fn modern_spelling(text: &str) -> Option<String> {
    match text.split_once("RAMFraction=") {
        Some((size @ ("Max" | "Initial"), fraction)) => {
            Some(format!("{size}RAMPercentage={}", 100.0 / f64::from(fraction.parse::<u32>().ok()?)))
        }
        _ => text.strip_suffix("AndUnloadsClasses").map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_flag() {
        let manual = include_str!("../../../docs/hotspot-flags.md");
        assert_eq!(super::names().find(|name| !manual.contains(&format!("`{name}`"))), None);
    }
}
