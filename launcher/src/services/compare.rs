//! `--compare-collectors`: runs a program once under each collector.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use merapi_report::{Comparison, Pauses, Trial};

use super::child::{MemoryFile, wait_for};
use crate::error::refuse;
use crate::{LaunchError, Result};

/// Runs this executable with `arguments` after each of the `collectors`' options, prints the table and writes `page`.
pub(crate) fn compare_collectors(collectors: Vec<String>, arguments: &[OsString], page: &Path) -> Result<()> {
    let cannot_write = |error| LaunchError::new(format_args!("cannot write {}: {error}", page.display()));
    let mut file = File::create(page).map_err(cannot_write)?;
    let (count, mut trials) = (collectors.len(), Vec::new());
    for (number, options) in (1..).zip(collectors) {
        eprint!("[{number}/{count}] {options} ... ");
        let trial = run_trial(options, arguments)?;
        eprintln!("{}", trial.failure.clone().unwrap_or_else(|| format!("{:.2} s", trial.wall_time.as_secs_f64())));
        trials.push(trial);
    }
    // Properties may hold secrets, and a page is made to be passed on.
    let shown = arguments.iter().map(|argument| argument.to_string_lossy()).filter(|word| !word.starts_with("-D"));
    let comparison = Comparison { command: shown.collect::<Vec<_>>().join(" "), trials };
    file.write_all(comparison.page().as_bytes()).map_err(cannot_write)?;
    merapi_runtime::log_line!("{}", comparison.text().trim_end());
    eprintln!("The same is drawn in {}", page.display());
    match comparison.trials.iter().filter(|trial| trial.failure.is_some()).count() {
        0 => Ok(()),
        failures => refuse!("the program failed in {failures} of {count} runs"),
    }
}

fn run_trial(options: String, arguments: &[OsString]) -> io::Result<Trial> {
    let (log, errors) = (MemoryFile::new()?, MemoryFile::new()?);
    let mut command = Command::new(std::env::current_exe()?);
    // Otherwise the first run would warm the start-up cache for the others.
    command.args(options.split(' ')).arg("-Xshare:off");
    command.arg(format!("-Xlog:gc:file={}:none:filecount=0", log.path())).args(arguments);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(errors.path())?);
    let began = Instant::now();
    let (status, peak_bytes) = wait_for(command.spawn()?)?;
    let (wall_time, mut pauses) = (began.elapsed(), Pauses::default());

    let lines =
        |file: &MemoryFile| File::open(file.path()).map(|file| BufReader::new(file).lines().map_while(io::Result::ok));
    let mut is_logged = false;
    for line in lines(&log)? {
        is_logged = true;
        pause_in(&line).into_iter().for_each(|pause| pauses.record(pause));
    }
    let failure = if status.success() {
        (!is_logged).then(|| "its options turn the log of pauses off".to_owned())
    } else {
        // An exception is followed by its frames, which are indented.
        let complaint = lines(&errors)?.filter(|line| line.starts_with(|first: char| !first.is_whitespace())).last();
        Some(format!("failed ({status}) {}", complaint.unwrap_or_default()).trim_end().to_owned())
    };
    Ok(Trial { options, failure, wall_time, peak_bytes, pauses })
}

/// The length of the pause in a line such as `GC(3) Pause Young (Allocation Failure) 9M->2M(24M) 1.250ms`.
fn pause_in(line: &str) -> Option<Duration> {
    let millis: f64 = line.split_once(") Pause ")?.1.rsplit(' ').next()?.strip_suffix("ms")?.parse().ok()?;
    Duration::try_from_secs_f64(millis / 1e3).ok()
}
