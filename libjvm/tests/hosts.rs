//! The JDK's own `java`, and a C program, run on the library.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use merapi_launcher::Jdk;

/// Cargo puts the library beside the test.
fn library_folder() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("")
}

fn stock_java(arguments: &[&str]) -> Output {
    let mut java = Command::new(Jdk::find().unwrap().home.join("bin/java"));
    java.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests"))
        .arg(format!("-XXaltjvm={}", library_folder().display()));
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

#[test]
fn a_c_host_creates_a_vm() {
    let (jdk, folder) = (Jdk::find().unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")));
    let mut cc = Command::new("cc");
    cc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/host.c")).args(["-pthread", "-o"]).arg(folder.join("c-host"));
    cc.arg("-I").arg(jdk.home.join("include")).arg("-I").arg(jdk.home.join("include/linux"));
    assert!(cc.arg("-L").arg(library_folder()).arg("-ljvm").status().unwrap().success());
    let mut host = Command::new(folder.join("c-host"));
    let output = host.env("LD_LIBRARY_PATH", library_folder()).env("XDG_CACHE_HOME", folder).output().unwrap();
    let expected = "Merapi\nfrom C\n1 created, the same: 1\na second is refused: 1\n";
    assert!(output.status.success() && output.stdout == expected.as_bytes(), "{output:?}");
}
