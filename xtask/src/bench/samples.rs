//! How each kind of benchmark is run once, and how its figures are read.

use std::fs;

use super::runner::Side;
use super::{Settings, quantile};
use crate::Result;

/// What one run gave.
pub(super) struct Sample {
    /// Must be the same in every run of both VMs.
    pub(super) checksum: String,
    /// By metric.
    pub(super) figures: Vec<f64>,
}

/// Runs a `Kernel`, which warms up and is then timed for so many milliseconds.
pub(super) fn sample_kernel(side: &Side, settings: &Settings, scale: u64, millis: [u64; 2]) -> Result<Sample> {
    let (larger, longer) = if settings.is_large { (4, 3) } else { (1, 1) };
    let arguments = [settings.seed, scale * larger, millis[0] * longer, millis[1] * longer];
    let outcome = side.run(&[], &arguments.map(|number| number.to_string()))?;
    let figures = vec![outcome.millis("iteration_ns")?, outcome.millis("iteration_cpu_ns")?];
    Ok(Sample { checksum: outcome.text("checksum")?.to_owned(), figures })
}

pub(super) fn sample_growth(side: &Side, settings: &Settings) -> Result<Sample> {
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

pub(super) fn sample_startup(side: &Side, settings: &Settings) -> Result<Sample> {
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
pub(super) fn sample_pauses(side: &Side, settings: &Settings) -> Result<Sample> {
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
