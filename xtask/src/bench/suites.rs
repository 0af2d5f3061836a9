//! What each suite runs, and what it measures.

use std::fs;
use std::path::PathBuf;

use super::Settings;
use super::runner::Side;
use super::samples::{Sample, sample_growth, sample_kernel, sample_pauses, sample_startup};
use crate::{Result, workspace};

pub(super) struct Suite {
    pub(super) name: &'static str,
    pub(super) metrics: &'static [&'static str],
    /// How many runs a median is taken over.
    pub(super) runs: usize,
    pub(super) sample: fn(&Side, &Settings) -> Result<Sample>,
    /// Where its programs are, in `benchmarks`.
    folder: &'static str,
    variants: &'static [Variant],
}

/// Options under which each of a suite's programs runs.
struct Variant {
    prefix: &'static str,
    options: &'static str,
    /// HotSpot's options, where it lacks Merapi's.
    reference_options: Option<&'static str>,
    /// Whether HotSpot has since dropped them.
    needs_jdk_8: bool,
}

const fn variant(prefix: &'static str, options: &'static str) -> Variant {
    Variant { prefix, options, reference_options: None, needs_jdk_8: false }
}

const fn dropped(prefix: &'static str, options: &'static str) -> Variant {
    Variant { needs_jdk_8: true, ..variant(prefix, options) }
}

const PAIRS: &[Variant] = &[
    variant("serial+serial-old/", "-XX:+UseSerialGC"),
    dropped("parnew+serial-old/", "-XX:+UseParNewGC"),
    dropped("serial+cms/", "-XX:+UseConcMarkSweepGC -XX:-UseParNewGC"),
    dropped("parnew+cms/", "-XX:+UseConcMarkSweepGC"),
    dropped("scavenge+serial-old/", "-XX:+UseParallelGC -XX:-UseParallelOldGC"),
    variant("scavenge+parallel-old/", "-XX:+UseParallelGC"),
    variant("g1/", "-XX:+UseG1GC"),
];

const TRAIN: Variant = Variant { reference_options: Some("-XX:+UseSerialGC"), ..variant("", "-XX:+UseTrainGC") };

const PEAK: Suite = Suite {
    name: "peak",
    metrics: &["iteration, ms", "CPU of an iteration, ms"],
    runs: 3,
    sample: |side, settings| sample_kernel(side, settings, 10, [700, 350]),
    folder: "kernels",
    variants: &[variant("", "")],
};

const GC: Suite = Suite {
    name: "gc",
    metrics: &["total pause, ms", "99th percentile, ms", "longest stall, ms", "peak memory, MiB"],
    runs: 3,
    sample: sample_pauses,
    folder: "gc",
    variants: PAIRS,
};

pub(super) const SUITES: &[Suite] = &[
    Suite {
        name: "startup",
        metrics: &["wall time, ms", "peak memory, MiB"],
        runs: 30,
        sample: sample_startup,
        folder: "startup",
        ..PEAK
    },
    Suite {
        name: "interpreter",
        sample: |side, settings| sample_kernel(side, settings, 1, [150, 700]),
        variants: &[variant("", "-Xint")],
        ..PEAK
    },
    Suite {
        name: "tier1",
        sample: |side, settings| sample_kernel(side, settings, 10, [400, 500]),
        variants: &[variant("", "-XX:TieredStopAtLevel=1")],
        ..PEAK
    },
    PEAK,
    Suite {
        name: "features",
        // HotSpot takes seconds to compile the library code under these.
        sample: |side, settings| sample_kernel(side, settings, 10, [3000, 600]),
        folder: "features",
        ..PEAK
    },
    Suite {
        name: "scaling",
        metrics: &["small, CPU ms", "ten times as much, CPU ms", "growth"],
        sample: sample_growth,
        folder: "scaling",
        // Otherwise only the larger input would outgrow the young generation, and be copied.
        variants: &[variant("", "-Xmn8m")],
        ..PEAK
    },
    GC,
    Suite { name: "train", variants: &[TRAIN], ..GC },
];

/// One program under one variant.
pub(super) struct Case {
    pub(super) name: String,
    pub(super) source: PathBuf,
    pub(super) options: &'static str,
    pub(super) reference_options: &'static str,
    pub(super) needs_jdk_8: bool,
    /// What a first line such as `// jdk: 25` asks for.
    pub(super) oldest_release: u32,
}

impl Suite {
    pub(super) fn cases(&self) -> Result<Vec<Case>> {
        let folder = workspace().join("benchmarks").join(self.folder);
        let files = folder.read_dir().map_err(|error| format!("{}: {error}", folder.display()))?;
        let mut sources: Vec<PathBuf> = files.filter_map(|entry| Some(entry.ok()?.path())).collect();
        sources.retain(|file| file.extension().is_some_and(|extension| extension == "java"));
        sources.sort();
        let case = |variant: &Variant, source: &PathBuf| {
            let text = fs::read_to_string(source).unwrap_or_default();
            let release = text.lines().next().and_then(|line| line.strip_prefix("// jdk: ")?.parse().ok());
            Case {
                name: format!("{}{}", variant.prefix, source.file_stem().unwrap_or_default().display()),
                source: source.clone(),
                options: variant.options,
                reference_options: variant.reference_options.unwrap_or(variant.options),
                needs_jdk_8: variant.needs_jdk_8,
                oldest_release: release.unwrap_or(0),
            }
        };
        Ok(self.variants.iter().flat_map(|variant| sources.iter().map(move |source| case(variant, source))).collect())
    }
}
