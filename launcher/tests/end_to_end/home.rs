//! `--make-home`, and the flags of well-known start scripts: what putting Merapi in place of `java` takes.

use std::fs;
use std::path::Path;
use std::process::Command;

use merapi_launcher::VmOptions;

use crate::harness::{JDKS, Scratch, hotspot, java_folder, merapi, run};
use crate::tools::{Patient, assert_has};

#[test]
fn every_command_of_a_home_runs_on_merapi() {
    for jdk in JDKS.iter() {
        let (scratch, work) = (Scratch::new(), Scratch::new());
        let home = scratch.0.join("chez Zoé");
        assert_has(&run(merapi(jdk).arg("--make-home").arg(&home)).succeeded(), &["export JAVA_HOME='"]);
        run(merapi(jdk).arg("--make-home").arg(&home)).failed_with("is not empty");
        let command = |name: &str| {
            let mut command = Command::new(home.join("bin").join(name));
            command.current_dir(&work.0).env_clear().env("LC_ALL", "C.UTF-8").env("XDG_CACHE_HOME", &scratch.0);
            command
        };
        fs::copy(java_folder().join("command_line/Fork.java"), work.0.join("Fork.java")).unwrap();
        work.write("sources", "--release 17\r\nFork.java\r\n");
        assert_has(&run(command("javac").args(["-J-showversion", "@sources"])).stderr, &["Merapi"]);
        assert_eq!(run(command("java").arg("Fork")).succeeded(), "Merapi\nMerapi\n");
        run(command("jar").args(["-cf", "fork.jar", "Fork.class"])).succeeded();
        fs::remove_file(work.0.join("Fork.class")).unwrap();
        assert_has(&run(command("javap").args(["-cp", "*", "Fork"])).succeeded(), &["public class Fork"]);

        let patient = Patient::start(jdk, "");
        patient.await_counters();
        assert_has(&patient.examine(command("jstat"), "-gccause PID"), &["No GC"]);
        assert_has(&patient.examine(command("jstack"), "PID"), &["Found 1 deadlock."]);
        assert!(fs::read_dir(home.join("lib")).unwrap().all(|entry| {
            let library = entry.unwrap().path().join("libjvm.so");
            library.canonicalize().ok().is_none_or(|real| !real.starts_with(&jdk.home))
        }));
    }
}

#[test]
fn every_flag_that_hotspot_lists_is_known() {
    for jdk in JDKS.iter() {
        let table = run(hotspot(jdk).args(["-XX:+PrintFlagsFinal", "-version"])).succeeded();
        let rows = table.lines().skip(1).map(|row| row.split_whitespace().collect::<Vec<_>>());
        let options = rows.map(|row| match row[0] {
            "bool" => format!("-XX:-{}", row[1]),
            _ => format!("-XX:{}=1", row[1]),
        });
        let is_unknown = |option: &String| {
            VmOptions::parse([option]).is_err_and(|error| error.to_string().starts_with("Unrecognized"))
        };
        let (unknown, known): (Vec<_>, Vec<_>) = options.partition(is_unknown);
        assert!(unknown.is_empty() && known.len() > 400, "{unknown:?}");
    }
}

#[test]
fn the_flags_of_start_scripts_start_the_vm() {
    let scripts = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/launch_scripts")).unwrap();
    for (script, jdk) in scripts.map(|entry| entry.unwrap().path()).zip(JDKS.iter().cycle()) {
        let scratch = Scratch::new();
        let outcome = run(merapi(jdk).current_dir(&scratch.0).arg(format!("@{}", script.display())).arg("--version"));
        assert!(outcome.status == Some(0) && outcome.stdout.contains("Merapi"), "{script:?}: {outcome:?}");
        assert_has(&fs::read_to_string(scratch.0.join("gc.log")).unwrap(), &["Using "]);
    }
}
