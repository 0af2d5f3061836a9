//! Damaged classes are refused or run. None ends the VM, and each does the same whether interpreted or compiled.
//!
//! `MERAPI_TEST_MUTANTS=n` sets how many there are, and with that which.

use std::path::Path;

use crate::harness::{JDKS, compile, java_files, java_folder, merapi, run};

/// What a mutant prints that uses up its time, its stack or the heap, which need not happen in every mode.
const EXHAUSTED: &str = "exhausted";
/// Keeps a long run's processes within the harness's patience.
const PER_PROCESS: usize = 10_000;

/// What each mutant did. The program stops after one that loops for ever, so it is started again.
fn outcomes(classes: &Path, mode: &str, count: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    while lines.len() < count {
        let range = [count, lines.len(), count.min(lines.len() + PER_PROCESS)].map(|number| number.to_string());
        let mut command = merapi(&JDKS[0]);
        command.args(mode.split(' ')).args(["-Xmx64m", "-cp"]).arg(classes).arg("Mutants").args(range);
        lines.extend(run(&mut command).succeeded().lines().map(str::to_owned));
    }
    lines
}

#[test]
fn mutants_that_verify_run_alike_in_every_tier() {
    let count = std::env::var("MERAPI_TEST_MUTANTS").map_or(1200, |count| count.parse().unwrap());
    let classes = compile(&JDKS[0], &["-g".to_owned()], &java_files(&java_folder().join("mutants")));
    let interpreted = outcomes(&classes, "-Xint", count);
    let ran = interpreted.iter().filter(|line| line.starts_with("ran")).count();
    assert!((count / 20..count / 2).contains(&ran), "{ran} of {count} ran");
    for mode in ["-Xcomp", "-Xbatch -XX:CompileThreshold=100"] {
        for (number, (expected, got)) in interpreted.iter().zip(outcomes(&classes, mode, count)).enumerate() {
            let agree = *expected == got || expected == EXHAUSTED || got == EXHAUSTED;
            assert!(agree, "mutant {number} of {count}, under {mode}: {got}, but interpreted: {expected}");
        }
    }
    println!("{ran} of {count} mutants ran");
}
