//! Set-up and chores: `cargo xtask <task>`.

mod jdk;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

type Result<T> = std::result::Result<T, String>;

const USAGE: &str = "\
Usage: cargo xtask <task>

  example [options]   build Merapi and run examples/Tour.java on it, with these VM options
  test [arguments]    run every test, on every supported JDK that is installed; the arguments go to `cargo test`
  install-jdks        install those of JDK 17, 21 and 25 that are missing, under target/jdk";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("example", options)) => example(options),
        Some(("test", arguments)) => test(arguments),
        Some(("install-jdks", [])) => jdk::install_missing(),
        _ => Err(USAGE.to_owned()),
    };
    outcome.map(|()| ExitCode::SUCCESS).unwrap_or_else(|message| {
        eprintln!("{message}");
        ExitCode::FAILURE
    })
}

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

fn run(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{name} failed ({status})")),
        Err(error) => Err(format!("cannot run {name}: {error}")),
    }
}

/// Cargo, with the first JDK in `JAVA_HOME` and all of them in `MERAPI_TEST_JDKS`.
fn cargo(subcommand: &str) -> Result<Command> {
    let homes: Vec<PathBuf> = jdk::find_or_install()?.into_iter().map(|jdk| jdk.home).collect();
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(workspace()).args([subcommand, "--release", "--locked"]).env("JAVA_HOME", &homes[0]);
    command.env("MERAPI_TEST_JDKS", std::env::join_paths(&homes).map_err(|error| error.to_string())?);
    Ok(command)
}

fn example(options: &[String]) -> Result<()> {
    run(cargo("run")?.args(["--bin", "merapi", "--"]).args(options).arg("examples/Tour.java"))
}

fn test(arguments: &[String]) -> Result<()> {
    run(cargo("test")?.args(["--workspace", "--no-fail-fast"]).args(arguments))
}
