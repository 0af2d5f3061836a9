//! HotSpot's flags that Merapi does not have, and what becomes of each. `docs/hotspot-flags.md` lists them.
//! A name that ends in `*` stands for all that start so.

use std::num::NonZeroU32;

/// These only tune or unlock parts of HotSpot, and are accepted in silence. Each row is a family.
const HINTS: &[&str] = &[
    "IgnoreEmptyClassPaths UnlockCommercialFeatures UnlockDiagnosticVMOptions UnlockExperimentalVMOptions",
    "BiasedLocking* EliminateNestedLocks LockingMode PreBlockSpin RTMRetryCount UseBiasedLocking UseHeavyMonitors \
     UseOptoBiasInlining UseRTMDeopt UseRTMLocking UseSpinning",
    "ClassUnloading ClassUnloadingWithConcurrentMark CMSClassUnloadingEnabled CMSPermGenSweepingEnabled \
     CompressedClassSpaceSize MaxMetaspaceExpansion MaxMetaspaceFreeRatio MaxPermSize MetaspaceReclaimPolicy \
     MetaspaceSize MinMetaspaceExpansion MinMetaspaceFreeRatio PermSize StringTableSize SymbolTableSize",
    "CompactFields CompactStrings ContendedPaddingWidth EnableContended ObjectAlignmentInBytes RestrictContended \
     UseCompactObjectHeaders UseCompressedClassPointers UseCompressedOops UseCompressedStrings UseEmptySlotsInSupers",
    "AllocateInstancePrefetchLines AllocatePrefetch* ErgoHeapSizeLimit HeapBaseMinAddress HeapSearchSteps \
     LargePageHeapSizeThreshold LargePageSizeInBytes MinHeapDeltaBytes MinHeapSize MinRAMFraction MinRAMPercentage \
     MinTLABSize NewSizeThreadIncrease NUMAChunkResizeWeight NUMAInterleaveGranularity NUMAPageScanRate \
     NUMASpaceResizeRate OldSize PreTouchParallelChunkSize ResizeTLAB ShrinkHeapInSteps SoftMaxHeapSize TLAB* \
     TrimNativeHeapInterval UseAdaptiveNUMAChunkSizing UseCGroupMemoryLimitForHeap UseHugeTLBFS UseLargePages \
     UseLargePagesIndividualAllocation UseLargePagesInMetaspace UseNUMA UseNUMAInterleaving UseSHM UseTLAB ZeroTLAB",
    "AdaptiveSizeDecrementScaleFactor AdaptiveSizeMajorGCDecayTimeScale AdaptiveSizePolicyCollectionCostMargin \
     AdaptiveSizePolicyInitializingSteps AdaptiveSizePolicyWeight AdaptiveSizeThroughPutPolicy AdaptiveTimeWeight \
     AggressiveHeap AlwaysTenure BaseFootPrintEstimate BindGCTaskThreadsToCPUs GCCardSizeInBytes \
     GCDrainStackTargetSize GCHeapFreeLimit GCLocker* GCPauseIntervalMillis GCTimeLimit HandlePromotionFailure \
     HeapFirstMaximumCompactionCount HeapMaximumCompactionInterval HeapSizePerGCThread InitialSurvivorRatio \
     MarkStackSize MarkStackSizeMax MarkSweep* MaxGCMinorPauseMillis MinSurvivorRatio OldPLABSize \
     ParallelGCBufferWastePct ParallelOldDeadWood* ParallelRefProcBalancingEnabled ParallelRefProcEnabled ParGC* \
     PausePadding PLABWeight Prefetch* ProcessDistributionStride PromotedPadding PSChunkLargeArrays \
     RefDiscoveryPolicy ResizeOldPLAB ResizePLAB ScavengeBeforeFullGC Shenandoah* StringDeduplicationAgeThreshold \
     SurvivorPadding TargetPLABWastePct TenuredGenerationSize* ThresholdTolerance UseAdaptiveGCBoundary \
     UseAdaptiveGenerationSize* UseAdaptiveSizeDecayMajorGCCost UseAdaptiveSizePolicyFootprintGoal \
     UseAdaptiveSizePolicyWithSystemGC UseCondCardMark UseDynamicNumberOfGCThreads UseGCTaskAffinity \
     UseMaximumCompactionOnSystemGC UsePSAdaptiveSurvivorSizePolicy UseStringDeduplication YoungGenerationSize* \
     YoungPLABSize Z*",
    "CMSBootstrapOccupancy CMSCompactWhenClearAllSoftRefs CMSConcurrentMTEnabled CMSEdenChunksRecordAlways \
     CMSFullGCsBeforeCompaction CMSIncrementalDutyCycleMin CMSIncrementalPacing CMSIncrementalSafetyFactor \
     CMSInitiatingPermOccupancyFraction CMSMaxAbortablePrecleanTime CMSParallelInitialMarkEnabled \
     CMSParallelRemarkEnabled CMSParallelSurvivorRemarkEnabled CMSPrecleaningEnabled CMSScavengeBeforeRemark \
     CMSScheduleRemarkEdenPenetration CMSScheduleRemarkEdenSizeThreshold CMSTriggerInterval CMSTriggerRatio \
     CMSWaitDuration ParallelCMSThreads UseCMSCompactAtFullCollection",
    "G1Conc* G1ConfidencePercent G1EagerReclaimHumongousObjects G1OldCSetRegionThresholdPercent \
     G1PeriodicGCInvokesConcurrent G1PeriodicGCSystemLoadThreshold G1RefProcDrainInterval G1RSet* G1SATB* \
     G1UpdateBufferSize G1UseAdaptiveConcRefinement G1UseAdaptiveIHOP G1UsePreventiveGC",
    "AggressiveOpts AliasLevel AlignVector AllowVectorizeOnDemand AlwaysCompileLoopMethods ArrayCopyLoadStoreMaxElem \
     AutoBoxCacheMax BlockLayout* C1* CICompilerCount CICompilerCountPerCPU ClipInlining CodeCacheExpansionSize \
     CompilationMode CompileCommand CompileCommandFile CompilerDirectivesFile CompilerThreadStackSize \
     CompileThresholdScaling ConditionalMoveLimit DebugNonSafepoints DontCompileHugeMethods DoReserveCopyInSuperWord \
     EliminateAllocationArraySizeLimit EliminateAllocations EliminateAutoBox EscapeAnalysisTimeout EstimateArgEscape \
     FreqInlineSize IncreaseFirstTierCompileThresholdAt IncrementalInline InitialCodeCacheSize InlineDataFile \
     InlineSmallCode InlineSynchronizedMethods InteriorEntryAlignment InterpreterProfilePercentage \
     LiveNodeCountInliningCutoff Loop* MaxBCEA* MaxInlineLevel MaxInlineSize MaxJumpTable* MaxLabelRootDepth \
     MaxLoopPad MaxNodeLimit MaxRecursiveInlineLevel MaxTrivialSize MaxVectorSize MethodFlushing MinInliningThreshold \
     MinJumpTableSize MultiArrayExpandLimit NmethodSweepActivity NodeLimitFudgeFactor NonNMethodCodeHeapSize \
     NonProfiledCodeHeapSize NumberOfLoopInstrToAlign OmitStackTraceInFastThrow OnStackReplacePercentage OptimizeFill \
     OptimizePtrCompare OptimizeStringConcat Opto* PartialPeel* PerBytecodeRecompilationCutoff PerBytecodeTrapLimit \
     PerMethodRecompilationCutoff PerMethodTrapLimit PreferInterpreterNativeStubs PreserveFramePointer Profile* \
     RangeCheckElimination ReassociateInvariants ReduceBulkZeroing ReduceFieldZeroing ReduceInitialCardMarks \
     RewriteBytecodes RewriteFrequentPairs SegmentedCodeCache SplitIfBlocks StartAggressiveSweepingAt SuperWord* \
     SweeperThreshold Tier0* Tier2* Tier3* Tier4* TieredCompileTaskTimeout TieredRateUpdateMaxTime \
     TieredRateUpdateMinTime TrackedInitializationLimit TrapBased* TrustFinalNonStaticFields TypeProfile* \
     UseAddressNop UseAES UseAESIntrinsics UseAVX UseBASE64Intrinsics UseBimorphicInlining UseBMI1Instructions \
     UseBMI2Instructions UseCLMUL UseCMoveUnconditionally UseCodeAging UseCodeCacheFlushing UseCountedLoopSafepoints \
     UseCounterDecay UseCountLeadingZerosInstruction UseCountTrailingZerosInstruction UseDivMod \
     UseDynamicNumberOfCompilerThreads UseFastAccessorMethods UseFastStosb UseFMA UseFPUForSpilling \
     UseInterpreter UseJumpTables UseLoopCounter UseLoopInvariantCodeMotion UseLoopPredicate UseNewLongLShift \
     UseOnlyInlinedBimorphic UsePopCountInstruction UseProfiledLoopPredicate UseSHA UseSSE UseSSE42Intrinsics \
     UseStoreImmI16 UseStringCache UseSubwordForMaxVector UseTypeProfile UseTypeSpeculation UseUnalignedLoadStores \
     UseVectorCmov UseXMM* UseXmm* Value*",
    "AdjustStackSizeForTLS AllowUserSignalHandlers AlwaysActAsServerClassMachine CompilerThreadPriority \
     CriticalJNINatives DontYieldALot EagerXrunInit ExecutingUnitTests FilterSpuriousWakeups ForceTimeHighResolution \
     GuaranteedSafepointInterval JavaPriority* LoadExecStackDllInVMThread MaxFDLimit MaxJNILocalCapacity \
     NeverActAsServerClassMachine PreferContainerQuotaForCPUCount RegisterFinalizersAtInit RestrictReservedStack \
     StackRedPages StackReservedPages StackShadowPages StackYellowPages ThreadPriorityPolicy UseContainerCpuShares \
     UseFastJNIAccessors UseLinuxPosixThreadCPUClocks UseMembar UseNotificationThread UserThreadWaitAttemptsAtExit \
     UseSignalChaining UseSplitVerifier UseSystemMemoryBarrier UseThreadPriorities VMThreadPriority VMThreadStackSize",
    "AOTCache AOTClassLinking AOTMode AutoCreateSharedArchive ExtraSharedClassListFile RequireSharedSpaces Shared* \
     UseAppCDS VerifySharedSpaces",
    "AsyncLogBufferSize DisplayVMOutputToStdout ErrorFileToStderr JavaMonitorsInStackTrace \
     PerfAllowAtExitRegistration PerfBypassFileSystemCheck PerfDataMemorySize PerfDataSamplingInterval \
     PerfMaxStringConstLength PrintExtendedThreadInfo PrintGCCause PrintGCTimeStamps PrintPromotionFailure \
     PrintWarnings StackTraceInThrowable UseGCLogFileRotation",
];

/// These ask for diagnostics, files or workarounds that Merapi lacks. A program can do without, so they get a warning.
const MISSING_DIAGNOSTICS: &str = "\
    AdaptiveSizePolicyOutputInterval AllowParallelDefineClass AlwaysLockClassLoader AlwaysRestoreFPU AOTCacheOutput \
    AOTConfiguration ArchiveClassesAtExit BCEATraceLevel BytecodeVerificationLocal BytecodeVerificationRemote \
    CheckJNICalls CITime CreateCoredumpOnCrash DisplayVMOutputToStderr DTrace* DumpLoadedClassList \
    DumpReplayDataOnError DumpSharedSpaces DynamicDumpSharedSpaces ErrorFile ErrorFileToStdout ErrorLogTimeout \
    ExtendedDTraceProbes ExtensiveErrorReports FullGCHeapDumpLimit G1SummarizeRSetStats G1SummarizeRSetStatsPeriod \
    HeapDumpAfterFullGC HeapDumpBeforeFullGC HeapDumpGzipLevel LogClassLoadingCauseFor LogCompilation LogFile \
    LogVMOutput ManagementServer NativeMemoryTracking NeverTenure NUMAStats OnError PerfDataSaveFile \
    PerfDataSaveToFile PreserveAllAnnotations PrintAdaptiveSizePolicy PrintClassHistogram PrintCodeCache \
    PrintCodeCacheOnCompilation PrintCommandLineFlags PrintConcurrentLocks PrintFlagsInitial PrintFlagsRanges \
    PrintFLSStatistics PrintGCApplicationConcurrentTime PrintHeapAtSIGBREAK PrintJNIGCStalls PrintNMTStatistics \
    PrintReferenceGC PrintSafepointStatistics PrintSafepointStatisticsCount PrintSharedArchiveAndExit \
    PrintSharedDictionary PrintStringDeduplicationStatistics PrintStringTableStatistics PrintTieredEvents PrintTLAB \
    PrintVMOptions QueuedAllocationWarningCount RecordDynamicDumpInfo RelaxAccessControlCheck ReplayDataFile \
    RestoreMXCSROnJNICalls SafepointTimeout SafepointTimeoutDelay SelfDestructTimer ShowHiddenFrames \
    ShowMessageBoxOnError SuppressFatalErrorMessage ThreadPriorityVerbose TimeLinearScan TraceClassLoading \
    TraceClassUnloading TraceJVMTI UnguardOnExecutionViolation UseOprofile";

/// These switch on a part of HotSpot that Merapi lacks, and a program would not run as its owner means it to.
const MISSING_PARTS: &[(&str, &str)] = &[
    ("AllocateHeapAt", "heap in a file"),
    ("AllowRedefinitionToAddDeleteMethods", "redefinition that adds or deletes methods"),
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

fn is_among(list: &str, name: &str) -> bool {
    list.split(' ').any(|flag| flag.strip_suffix('*').map_or(flag == name, |start| name.starts_with(start)))
}

pub(super) fn is_missing_diagnostic(name: &str) -> bool {
    is_among(MISSING_DIAGNOSTICS, name)
}

pub(super) fn is_hint(name: &str) -> bool {
    HINTS.iter().any(|family| is_among(family, name))
}

/// Every flag that this module knows.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    let listed = HINTS.iter().chain([&MISSING_DIAGNOSTICS]).flat_map(|family| family.split(' '));
    listed.chain(MISSING_PARTS.iter().map(|(flag, _)| *flag))
}

/// How Merapi's flags say what one of HotSpot's does.
pub(super) fn own_spelling(text: &str) -> Option<String> {
    if let Some(millis) = text.strip_prefix("G1PeriodicGCInterval=") {
        return Some(format!("IdleGCMillis={millis}"));
    }
    match text.split_once("RAMFraction=") {
        Some((size @ ("Max" | "Initial"), fraction)) => {
            Some(format!("{size}RAMPercentage={}", 100.0 / f64::from(fraction.parse::<NonZeroU32>().ok()?.get())))
        }
        _ if text == "+AlwaysTenure" => Some("MaxTenuringThreshold=0".to_owned()),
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
