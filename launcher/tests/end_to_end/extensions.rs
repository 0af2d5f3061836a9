//! What programs plug into the VM: JNI libraries and Java agents.

use std::process::Command;

use crate::harness::{JDKS, Scratch, compile, java_files, java_folder, merapi, run, tool};

/// Runs a program of `java/native` in each mode, with its C library.
fn check_with_library(program: &str, library: &str, modes: &[&str]) {
    let (folder, scratch, jdk) = (java_folder().join("native"), Scratch::new(), &JDKS[0]);
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-pthread", "-o"]).arg(scratch.0.join(format!("lib{library}.so")));
    cc.arg(folder.join(format!("{library}.c")));
    run(cc.arg("-I").arg(jdk.home.join("include")).arg("-I").arg(jdk.home.join("include/linux"))).succeeded();
    let classes = compile(jdk, &[], &java_files(&folder));
    let expected = std::fs::read_to_string(folder.join(format!("{program}.out"))).unwrap();
    for (jdk, mode) in JDKS.iter().cycle().zip(modes) {
        let mut command = merapi(jdk);
        command.env("LD_LIBRARY_PATH", &scratch.0).args(mode.split(' ')).args(["-Xmx64m", "-cp"]).arg(&classes);
        assert_eq!(run(command.current_dir(&scratch.0).arg(program)).succeeded(), expected, "{command:?}");
    }
}

#[test]
fn a_jni_library_works() {
    check_with_library("Jni", "jni", &["-Xint", "-XX:+UseG1GC", "-Xcomp"]);
}

#[test]
fn compiled_code_calls_c() {
    let modes = ["-Xint", "-Xbatch -XX:TieredStopAtLevel=1 -XX:+UseG1GC", "-Xbatch -XX:-TieredCompilation"];
    check_with_library("HotCalls", "hot_calls", &modes);
}

#[test]
fn an_agent_transforms_retransforms_and_redefines() {
    let (scratch, classes) = (Scratch::new(), compile(&JDKS[0], &[], &java_files(&java_folder().join("agent"))));
    let manifest = "Premain-Class: Agent\nCan-Redefine-Classes: true\nCan-Retransform-Classes: true\n";
    let (jar, manifest) = (scratch.0.join("agent.jar"), scratch.write("manifest", manifest));
    run(tool(&JDKS[0], "jar").arg("-cfm").arg(&jar).arg(manifest).arg("-C").arg(classes).arg(".")).succeeded();
    // A second run finds every version of the class in the start-up cache.
    for jdk in JDKS.iter().chain(JDKS.iter()) {
        let outcome = run(merapi(jdk).current_dir(&scratch.0).args(["-javaagent:agent.jar=bravo", "Agent"]));
        assert_eq!(outcome.succeeded(), include_str!("../java/agent/Agent.out"));
    }
    run(merapi(&JDKS[0]).args(["-javaagent:absent.jar", "Agent"])).failed_with("absent.jar");
}
