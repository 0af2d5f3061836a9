//! HotSpot flags that start scripts carry, and that have no effect here.

/// These only tune or unlock parts of HotSpot, and are accepted in silence.
const HINTS: &[&str] = &[
    "AutoCreateSharedArchive",
    "CMSClassUnloadingEnabled",
    "CMSParallelInitialMarkEnabled",
    "CMSParallelRemarkEnabled",
    "CMSScavengeBeforeRemark",
    "CompactStrings",
    "CompressedClassSpaceSize",
    "DisableAttachMechanism",
    "EnableDynamicAgentLoading",
    "G1RSetUpdatingPauseTimePercent",
    "MetaspaceSize",
    "OmitStackTraceInFastThrow",
    "OptimizeStringConcat",
    "ParallelRefProcEnabled",
    "PerfDisableSharedMem",
    "ResizePLAB",
    "ResizeTLAB",
    "SharedArchiveFile",
    "UnlockDiagnosticVMOptions",
    "UnlockExperimentalVMOptions",
    "UseBiasedLocking",
    "UseCompactObjectHeaders",
    "UseCompressedClassPointers",
    "UseCompressedOops",
    "UseDynamicNumberOfGCThreads",
    "UseFastAccessorMethods",
    "UseNUMA",
    "UsePerfData",
    "UseStringDeduplication",
    "UseTLAB",
];

/// These ask for diagnostics that Merapi lacks. A program runs the same without, so they get a warning.
const MISSING_DIAGNOSTICS: &[&str] = &[
    "CrashOnOutOfMemoryError",
    "ErrorFile",
    "HeapDumpOnOutOfMemoryError",
    "HeapDumpPath",
    "NativeMemoryTracking",
    "OnError",
    "OnOutOfMemoryError",
];

/// These switch on a part of HotSpot that Merapi lacks, and a program would not run as its owner means it to.
const MISSING_PARTS: &[(&str, &str)] = &[
    ("EnableJVMCI", "JVMCI"),
    ("FlightRecorder", "Flight Recorder"),
    ("FlightRecorderOptions", "Flight Recorder"),
    ("StartFlightRecording", "Flight Recorder"),
    ("UseEpsilonGC", "Epsilon collector"),
    ("UseShenandoahGC", "Shenandoah collector"),
    ("UseZGC", "Z collector"),
];

pub(super) fn missing_part(name: &str) -> Option<&'static str> {
    MISSING_PARTS.iter().find(|(flag, _)| *flag == name).map(|(_, part)| *part)
}

pub(super) fn is_missing_diagnostic(name: &str) -> bool {
    MISSING_DIAGNOSTICS.contains(&name)
}

pub(super) fn is_hint(name: &str) -> bool {
    HINTS.contains(&name)
}
