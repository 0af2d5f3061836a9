//! What each suite runs, and what it measures.

use std::fs;
use std::path::PathBuf;

use super::runner::Side;
use super::{Settings, quantile};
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

/// What one run gave.
pub(super) struct Sample {
    /// Must be the same in every run of both VMs.
    pub(super) checksum: String,
    /// By metric.
    pub(super) figures: Vec<f64>,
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
        sample: |side, settings| sample_kernel(side, settings, 10, [450, 300]),
        folder: "features",
        ..PEAK
    },
    Suite {
        name: "scaling",
        metrics: &["small, CPU ms", "ten times as much, CPU ms", "growth"],
        sample: sample_growth,
        folder: "scaling",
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

/// Runs a `Kernel`, which warms up and is then timed for so many milliseconds.
fn sample_kernel(side: &Side, settings: &Settings, scale: u64, millis: [u64; 2]) -> Result<Sample> {
    let (larger, longer) = if settings.is_large { (4, 3) } else { (1, 1) };
    let arguments = [settings.seed, scale * larger, millis[0] * longer, millis[1] * longer];
    let outcome = side.run(&[], &arguments.map(|number| number.to_string()))?;
    let figures = vec![outcome.millis("iteration_ns")?, outcome.millis("iteration_cpu_ns")?];
    Ok(Sample { checksum: outcome.text("checksum")?.to_owned(), figures })
}

fn sample_growth(side: &Side, settings: &Settings) -> Result<Sample> {
    let (small, large) =
        (sample_kernel(side, settings, 10, [300, 500])?, sample_kernel(side, settings, 100, [0, 500])?);
    let figures = vec![small.figures[1], large.figures[1], large.figures[1] / small.figures[1]];
    Ok(Sample { checksum: small.checksum + &large.checksum, figures })
}

/// The text file that start-up programs are given.
fn access_log(seed: u64, lines: usize) -> String {
    let mut state = seed;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    };
    let line = |_| {
        let time = format!("2024-{:02}-{:02}T{:02}:{:02}", 1 + below(12), 1 + below(28), below(24), below(60));
        let (method, page) =
            (["GET", "GET", "PUT", "POST"][below(4)], ["books", "cart", "help", "orders", "search"][below(5)]);
        let status = [200, 200, 200, 304, 404, 500][below(6)];
        format!("{time} user{} {method} /{page}/{} {status} {}\n", below(40), below(1000), below(100_000))
    };
    (0..lines).map(line).collect()
}

fn sample_startup(side: &Side, settings: &Settings) -> Result<Sample> {
    let input = side.scratch.join("input.txt");
    let start = |seed: u64| {
        fs::write(&input, access_log(seed, if settings.is_large { 2000 } else { 200 }))
            .map_err(|error| error.to_string())?;
        side.run(&[], &[seed.to_string(), "input.txt".to_owned()])
    };
    if !input.exists() {
        // A first run, on another input, fills the caches.
        start(settings.seed + 1)?;
    }
    start(settings.seed)
        .map(|outcome| Sample { figures: vec![outcome.wall_millis, outcome.peak_mib], checksum: outcome.output })
}

/// The length in milliseconds of the pause that a line of a GC log reports, in the unified format or in JDK 8's.
fn pause_millis(line: &str) -> Option<f64> {
    if line.contains(" Pause ") {
        return line.strip_suffix("ms")?.rsplit(' ').next()?.parse().ok();
    }
    let is_pause = (line.contains(": [GC ") || line.contains(": [Full GC ")) && !line.contains("GC concurrent");
    let seconds: f64 = line.rsplit_once(" secs]").filter(|_| is_pause)?.0.rsplit(' ').next()?.parse().ok()?;
    Some(seconds * 1e3)
}

/// Runs a `Workload` in a heap of four times its live data.
fn sample_pauses(side: &Side, settings: &Settings) -> Result<Sample> {
    let live_mib: u64 = if settings.is_large { 240 } else { 24 };
    let log = if side.is_jdk_8 { "-Xloggc:gc.log" } else { "-Xlog:gc:file=gc.log::filecount=0" };
    let options = [format!("-Xms{}m", 4 * live_mib), format!("-Xmx{}m", 4 * live_mib), log.to_owned()];
    let outcome = side.run(&options, &[settings.seed.to_string(), live_mib.to_string()])?;
    let log = fs::read_to_string(side.scratch.join("gc.log")).map_err(|error| format!("gc.log: {error}"))?;
    let pauses: Vec<f64> = log.lines().filter_map(pause_millis).collect();
    if pauses.is_empty() {
        return Err("logged no pause".to_owned());
    }
    let figures = vec![pauses.iter().sum(), quantile(pauses, 0.99), outcome.millis("stall_ns")?, outcome.peak_mib];
    Ok(Sample { checksum: outcome.text("checksum")?.to_owned(), figures })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pauses_count_in_either_format() {
        let lines = [
            "[0.429s][info][gc] GC(0) Pause Young (Allocation Failure) 34M->32M(123M) 15.5ms",
            "[0.500s][info][gc] GC(1) Concurrent Mark Cycle 70.1ms",
            "0.120: [Full GC (Ergonomics)  2048K->1024K(4096K), 0.2500000 secs]",
            "0.130: [GC concurrent-mark-end, 0.0100000 secs]",
        ];
        assert_eq!(lines.map(pause_millis), [Some(15.5), None, Some(250.0), None]);
    }
}
