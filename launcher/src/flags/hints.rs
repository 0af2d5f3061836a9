//! HotSpot flags that only tune or unlock parts of HotSpot. Start scripts carry them, so they are accepted, and they
//! have no effect. A flag that promises behaviour does not belong here.

const HINTS: &[&str] = &[
    "AutoCreateSharedArchive",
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

pub(super) fn is_hint(name: &str) -> bool {
    HINTS.contains(&name)
}
