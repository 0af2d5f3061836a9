//! Checks the ways in which others build on Merapi: with fewer features, and from outside its workspace.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Result, cargo, jdk, run, target_folder, workspace};

pub(crate) fn check() -> Result<()> {
    check_smallest_build()?;
    check_outside_collector()
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    if output.status.success() { Ok(stdout) } else { Err(format!("{command:?} failed:\n{stdout}{stderr}")) }
}

/// A Serial, interpreter-only build compiles, and depends on nothing that it has dropped.
fn check_smallest_build() -> Result<()> {
    const SELECTION: [&str; 5] = ["--package", "merapi-launcher", "--no-default-features", "--features", "gc-serial"];
    const DROPPED: [&str; 7] =
        ["cranelift", "merapi-compiler", "merapi-services", "gc-parallel", "gc-cms", "gc-g1", "gc-train"];
    run(cargo("clippy")?.args(SELECTION).args(["--", "-D", "warnings"]))?;
    let mut tree = Command::new(env!("CARGO"));
    let tree = output_of(tree.current_dir(workspace()).args(["tree", "--edges", "normal"]).args(SELECTION))?;
    DROPPED
        .iter()
        .find(|name| tree.contains(*name))
        .map_or(Ok(()), |name| Err(format!("the smallest build needs {name}")))
}

/// The semispace example, depending on this tree by a git URL, passes its tests and runs `javac` compiled.
fn check_outside_collector() -> Result<()> {
    let folder = target_folder().join("outside");
    let (repository, project) = (folder.join("merapi.git"), folder.join("semispace"));
    let _ = fs::remove_dir_all(&folder);
    copy_example(&project, &repository).map_err(|error| format!("{}: {error}", project.display()))?;
    commit_working_tree(&repository)?;
    // Sharing the target folder and the lock file spares a second build of Cranelift.
    for subcommand in ["test", "build"] {
        let mut cargo = Command::new(env!("CARGO"));
        run(cargo.current_dir(&project).args([subcommand, "--release"]).env("CARGO_TARGET_DIR", target_folder()))?;
    }

    let mut javac = Command::new(target_folder().join("release/semispace"));
    javac.current_dir(&folder).env("JAVA_HOME", &jdk::find_or_install()?[0].home);
    javac.args(["-XX:+UseSemispaceGC", "-Xms16m", "-Xlog:gc", "-XX:+PrintCompilation"]);
    javac
        .args(["-m", "jdk.compiler/com.sun.tools.javac.Main", "-d", "classes"])
        .arg(workspace().join("examples/Tour.java"));
    let log = output_of(&mut javac)?;
    let has_run = ["Using Semispace", "Pause Full", "com.sun.tools.javac."].iter().all(|line| log.contains(line));
    match has_run && folder.join("classes/Tour.class").is_file() {
        true => Ok(()),
        false => Err(format!("javac did not run compiled under the semispace collector:\n{log}")),
    }
}

fn copy_example(project: &Path, repository: &Path) -> std::io::Result<()> {
    let example = workspace().join("examples/semispace");
    fs::create_dir_all(project.join("src"))?;
    for source in example.join("src").read_dir()? {
        let source = source?;
        fs::copy(source.path(), project.join("src").join(source.file_name()))?;
    }
    let url = format!("git = \"file://{}\"", repository.display());
    let manifest = fs::read_to_string(example.join("Cargo.toml"))?;
    let manifest = ["launcher", "gc-check"]
        .iter()
        .fold(manifest, |text, name| text.replace(&format!("path = \"../../{name}\""), &url));
    fs::write(project.join("Cargo.toml"), manifest)?;
    fs::copy(workspace().join("Cargo.lock"), project.join("Cargo.lock")).map(drop)
}

/// Makes a repository of the files as they are now. The same files give the same commit, so Cargo keeps its work.
fn commit_working_tree(repository: &Path) -> Result<()> {
    [&["init", "--quiet"][..], &["add", "--all"], &["commit", "--quiet", "--no-verify", "--message", "Merapi"]]
        .iter()
        .try_for_each(|arguments| {
            let mut git = Command::new("git");
            git.current_dir(workspace()).env("GIT_DIR", repository).env("GIT_WORK_TREE", workspace());
            for role in ["AUTHOR", "COMMITTER"] {
                let fields = [("NAME", "xtask"), ("EMAIL", ""), ("DATE", "2000-01-01T00:00:00Z")];
                git.envs(fields.map(|(field, value)| (format!("GIT_{role}_{field}"), value)));
            }
            run(git.args(["-c", "commit.gpgSign=false", "-c", "init.defaultBranch=main"]).args(*arguments))
        })
}
