//! The JDK's own `java` runs on Merapi.

use std::path::Path;
use std::process::{Command, Output};

use merapi_launcher::Jdk;

fn stock_java(arguments: &[&str]) -> Output {
    // Cargo puts the library beside the test.
    let folder = std::env::current_exe().unwrap().with_file_name("");
    let mut java = Command::new(Jdk::find().unwrap().home.join("bin/java"));
    java.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests"))
        .arg(format!("-XXaltjvm={}", folder.display()));
    java.args(arguments).output().unwrap()
}

#[test]
fn a_program_runs_to_the_end_of_its_threads_and_hooks() {
    let output = stock_java(&["-Xmx64m", "Farewell.java", "argument"]);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "Merapi argument\nlast thread\nhook\n", "{output:?}");
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn a_bad_option_is_named() {
    let output = stock_java(&["-Xwhat", "-version"]);
    assert!(
        !output.status.success() && String::from_utf8_lossy(&output.stderr).contains("Unrecognized option: -Xwhat")
    );
}
