//! HotSpot flags that start scripts carry, and that have no effect here.

/// These only tune or unlock parts of HotSpot, and are accepted in silence.
const HINTS: &[&str] = &[
    "AutoCreateSharedArchive",
    "G1NewSizePercent",
    "G1ReservePercent",
    "ParallelRefProcEnabled",
    "UseFastAccessorMethods",
    "CompactStrings",
    "CompressedClassSpaceSize",
    "DisableAttachMechanism",
    "EnableDynamicAgentLoading",
    "MetaspaceSize",
    "OmitStackTraceInFastThrow",
    "OptimizeStringConcat",
    "PerfDisableSharedMem",
    "SharedArchiveFile",
    "UnlockDiagnosticVMOptions",
    "UnlockExperimentalVMOptions",
    "UseBiasedLocking",
    "UseCompactObjectHeaders",
    "UseCompressedClassPointers",
    "UseCompressedOops",
    "UseNUMA",
    "UsePerfData",
    "UseStringDeduplication",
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

pub(super) fn is_missing_diagnostic(name: &str) -> bool {
    MISSING_DIAGNOSTICS.contains(&name)
}

pub(super) fn is_hint(name: &str) -> bool {
    HINTS.contains(&name)
}
