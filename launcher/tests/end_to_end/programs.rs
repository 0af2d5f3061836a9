//! Runs the programs in `tests/java/<group>` and compares their standard output with `<Name>.out`.
//!
//! A program's leading comment may have these lines:
//!
//! | Line | Meaning |
//! |---|---|
//! | `// flags: -Xmx32m` | VM options |
//! | `// javac: -g` | compiler options |
//! | `// jdk: 21` | the oldest JDK that can run it |
//! | `// status: 3` | the exit status, if not 0 |
//! | `// stderr: text` | text that standard error must contain |
//! | `// pairs: g1 parnew+cms` | the collector pairs that it is for, or `all` |
//! | `// output: per-pair` | the expected output is in `<Name>.<pair>.out` |
//!
//! Each program runs once; JDKs, collectors and execution modes take turns. `MERAPI_TEST_ROUNDS=n` runs each `n` times,
//! under other combinations, and `MERAPI_TEST_ONLY=text` runs only the programs with `text` in their names.

use std::fs;
use std::path::PathBuf;

use merapi_launcher::Jdk;

use crate::harness::{JDKS, Scratch, compile, java_files, java_folder, merapi, run};

pub const PAIRS: &[(&str, &str)] = &[
    ("serial+serial-old", "-XX:+UseSerialGC"),
    ("scavenge+parallel-old", "-XX:+UseParallelGC"),
    ("g1", "-XX:+UseG1GC"),
    ("parnew+cms", "-XX:+UseConcMarkSweepGC"),
    ("parnew+serial-old", "-XX:+UseParNewGC"),
    ("serial+cms", "-XX:+UseConcMarkSweepGC -XX:-UseParNewGC"),
    ("scavenge+serial-old", "-XX:+UseParallelGC -XX:-UseParallelOldGC"),
    ("serial+train", "-XX:+UseTrainGC"),
];

pub struct Program {
    source: PathBuf,
    text: String,
}

impl Program {
    fn name(&self) -> &str {
        self.source.file_stem().unwrap().to_str().unwrap()
    }

    fn setting(&self, key: &str) -> Option<&str> {
        let mut header = self.text.lines().map_while(|line| line.strip_prefix("// "));
        header.find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))
    }

    fn words(&self, key: &str) -> Vec<String> {
        self.setting(key).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
    }

    fn jdks(&self) -> Vec<&'static Jdk> {
        let oldest = self.setting("jdk").map_or(0, |release| release.parse().unwrap());
        JDKS.iter().filter(|jdk| jdk.version.feature_release() >= oldest).collect()
    }

    fn pairs(&self) -> Vec<(&'static str, &'static str)> {
        let named = self.words("pairs");
        let is_wanted = |name: &str| named.is_empty() || named.iter().any(|pair| pair == name || pair == "all");
        PAIRS.iter().copied().filter(|(name, _)| is_wanted(name)).collect()
    }

    /// Compiles the program, with those of its group that can share the call.
    fn classes(&self, group: &[Program]) -> PathBuf {
        let is_alike = |other: &&Program| ["javac", "jdk"].iter().all(|key| other.setting(key) == self.setting(key));
        let mut sources = java_files(&java_folder().join("support"));
        sources.extend(group.iter().filter(is_alike).map(|program| program.source.clone()));
        compile(self.jdks()[0], &self.words("javac"), &sources)
    }

    /// Runs the combination whose turn it is, and describes a failure.
    pub fn check(&self, group: &[Program], mode: &str, turn: usize) -> Option<String> {
        let (jdks, pairs, scratch) = (self.jdks(), self.pairs(), Scratch::new());
        let (pair, pair_flags) = pairs[turn % pairs.len()];
        let mut command = merapi(jdks[turn % jdks.len()]);
        command
            .current_dir(&scratch.0)
            .args(pair_flags.split(' '))
            .args(mode.split_whitespace())
            .args(self.words("flags"));
        let outcome = run(command.arg("-cp").arg(self.classes(group)).arg(self.name()));

        let extension = if self.setting("output").is_some() { format!("{pair}.out") } else { "out".to_owned() };
        let expected = fs::read_to_string(self.source.with_extension(extension)).unwrap();
        let passed = outcome.stdout == expected
            && outcome.status == Some(self.setting("status").map_or(0, |status| status.parse().unwrap()))
            && outcome.stderr.contains(self.setting("stderr").unwrap_or_default());
        let difference = expected.lines().zip(outcome.stdout.lines().chain(["<end>"])).find(|(want, got)| want != got);
        (!passed).then(|| {
            format!("{command:?}\nstatus {:?}; expected and got: {difference:?}\n{}", outcome.status, outcome.stderr)
        })
    }
}

pub fn read_group(group: &str) -> Vec<Program> {
    let read = |source: PathBuf| Program { text: fs::read_to_string(&source).unwrap(), source };
    java_files(&java_folder().join(group)).into_iter().map(read).collect()
}

fn check_group(group: &str, modes: &[&str]) {
    let programs = read_group(group);
    let rounds = std::env::var("MERAPI_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let only = std::env::var("MERAPI_TEST_ONLY").unwrap_or_default();
    let mut failures = Vec::new();
    for (index, program) in programs.iter().enumerate().filter(|(_, program)| program.name().contains(&only)) {
        if program.jdks().is_empty() {
            eprintln!("{group}/{} needs a newer JDK than those installed", program.name());
            continue;
        }
        failures.extend(
            (index..index + rounds).filter_map(|turn| program.check(&programs, modes[turn % modes.len()], turn)),
        );
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn basic() {
    check_group("basic", &["", "-Xint", "-Xcomp", "-Xverify:all"]);
}

#[test]
fn jit() {
    check_group("jit", &["", "-XX:TieredStopAtLevel=1"]);
}

/// Each program prints the SSA form before and after one pass.
#[test]
fn listings() {
    check_group("listings", &[""]);
}

#[test]
fn gc() {
    check_group("gc", &[""]);
}

#[test]
fn library() {
    check_group("library", &["", "-Xint"]);
}

#[test]
fn loading() {
    check_group("loading", &["", "-Xint"]);
}

#[test]
fn threads() {
    check_group("threads", &[""]);
}
