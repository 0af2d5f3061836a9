//! Set-up and chores: `cargo xtask <task>`.

mod bench;
mod custom_builds;
mod dist;
mod jdk;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

type Result<T> = std::result::Result<T, String>;

const USAGE: &str = "\
Usage: cargo xtask <task>

  example [options]   build Merapi and run examples/Tour.java on it, with these VM options
  test [arguments]    run every test, on every supported JDK that is installed; the arguments go to `cargo test`
  custom-builds       check the smallest build, and a collector that depends on Merapi by a git URL
  soak <minutes>      run the stress programs under every collector, with forced rare paths and the heap verifier
  sanitize            run the tests of the memory and collector crates under AddressSanitizer
  bench [suites]      measure Merapi beside HotSpot: startup, interpreter, tier1, peak, features, scaling, gc, train
                      --large, --only <text>, --runs <n>, --seed <n>, --merapi <command>, and VM options for both
  dist                build the release archive, under target/dist
  install-jdks        install those of JDK 17, 21 and 25 that are missing, under target/jdk";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("example", options)) => example(options),
        Some(("test", arguments)) => test(arguments),
        Some(("custom-builds", [])) => custom_builds::check(),
        Some(("soak", [minutes])) => soak(minutes),
        Some(("sanitize", [])) => sanitize(),
        Some(("bench", arguments)) => bench::bench(arguments),
        Some(("dist", [])) => dist::dist(),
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

fn target_folder() -> PathBuf {
    workspace().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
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

fn soak(minutes: &str) -> Result<()> {
    minutes.parse::<u32>().map_err(|_| format!("{minutes} is no number of minutes"))?;
    let test = ["--package", "merapi-launcher", "--test", "end_to_end", "soak", "--", "--nocapture"];
    run(cargo("test")?.args(test).env("MERAPI_SOAK_MINUTES", minutes))
}

/// The sanitizers are unstable in rustc. Naming the target keeps them out of build scripts, and of the usual build.
fn sanitize() -> Result<()> {
    let crates = ["memory", "gc-shared", "gc-serial", "gc-parallel", "gc-cms", "gc-g1", "gc-train", "gc-check"];
    let mut test = cargo("test")?;
    test.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", "-Zsanitizer=address -Cdebug-assertions -Copt-level=1");
    test.args(crates.map(|name| format!("--package=merapi-{name}")));
    run(test.args(["--target", "x86_64-unknown-linux-gnu", "--lib", "--test", "kit"]))
}
