//! The ways to start a program, and what a mistake in starting one says.

use std::path::PathBuf;

use crate::harness::{JDKS, Outcome, Scratch, compile, hotspot, java_files, java_folder, merapi, run, tool};

fn classes() -> PathBuf {
    compile(&JDKS[0], &[], &java_files(&java_folder().join("command_line")))
}

/// Runs a command line in the folder of compiled classes.
fn launch(line: &str) -> Outcome {
    run(merapi(&JDKS[0]).current_dir(classes()).args(line.split(' ')))
}

fn make_jar(scratch: &Scratch, name: &str, options: &[&str]) -> PathBuf {
    let jar = scratch.0.join(name);
    run(tool(&JDKS[0], "jar").arg("-cf").arg(&jar).args(options).arg("-C").arg(classes()).arg(".")).succeeded();
    jar
}

#[test]
fn hotspot_is_never_mapped_even_when_the_library_path_leads_to_it() {
    for jdk in JDKS.iter() {
        let mut command = merapi(jdk);
        command.env("LD_LIBRARY_PATH", jdk.home.join("lib/server")).arg("-cp").arg(classes()).arg("Mappings");
        let output = run(&mut command).succeeded();
        assert!(output.contains("refused to load HotSpot") && output.contains("/libzip.so"), "{output}");
        assert!(!output.contains("server/libjvm.so"), "{output}");
    }
}

#[test]
fn arguments_properties_and_assertions_reach_the_program() {
    assert_eq!(launch("Echo").succeeded(), "[] null false\n");
    assert_eq!(launch("-ea -Dgreeting=héllo Echo -Dnot=mine wörld").succeeded(), "[-Dnot=mine, wörld] héllo true\n");
    assert_eq!(launch("-ea -da:Echo Echo").succeeded(), "[] null false\n");
}

#[test]
fn options_come_from_files_and_variables() {
    let scratch = Scratch::new();
    make_jar(&scratch, "app.jar", &[]);
    scratch.write("options", "-cp * # every jar here\nEcho 'two words'");
    let mut command = merapi(&JDKS[0]);
    command.current_dir(&scratch.0).env("JAVA_TOOL_OPTIONS", "-Dgreeting=tool").env("JDK_JAVA_OPTIONS", "-ea");
    assert_eq!(run(command.arg("@options")).succeeded(), "[two words] tool true\n");
}

#[test]
fn files_from_windows_and_paths_with_spaces_and_accents_work() {
    let scratch = Scratch::new();
    scratch.write("les données/Echo.class", std::fs::read(classes().join("Echo.class")).unwrap());
    scratch.write("für die VM", "-ea\r\n");
    scratch.write(
        "mes options",
        "\u{FEFF}-cp \"les données\"\r\n'-XX:VMOptionsFile=für die VM'\r\n-Dgreeting=é\r\nEcho\r\n",
    );
    let launch = |argument| run(merapi(&JDKS[0]).current_dir(&scratch.0).arg(argument));
    assert_eq!(launch("@mes options").succeeded(), "[] é true\n");
    scratch.write("wide", b"\xFF\xFEE\0c\0h\0o\0");
    launch("@wide").failed_with("Save it as UTF-8");
}

#[test]
fn a_jar_runs_and_serves_the_boot_loader() {
    let scratch = Scratch::new();
    let jar = make_jar(&scratch, "app.jar", &[]);
    run(merapi(&JDKS[0]).arg("-jar").arg(&jar)).failed_with("no main manifest attribute");
    let boot_path = format!("-Xbootclasspath/a:{}", jar.display());
    assert_eq!(run(merapi(&JDKS[0]).args([&boot_path, "Echo"])).succeeded(), "[] null false\n");
    run(tool(&JDKS[0], "jar").arg("-ufe").arg(&jar).arg("Echo")).succeeded();
    assert_eq!(run(merapi(&JDKS[0]).arg("-jar").arg(&jar).arg("x")).succeeded(), "[x] null false\n");
}

#[test]
fn a_module_runs_and_can_be_patched() {
    let scratch = Scratch::new();
    let main = |text: &str| {
        format!(
            "package p; public class Main {{ public static void main(String[] a) {{ System.out.print({text}); }} }}"
        )
    };
    let sources = [
        scratch.write("module-info.java", "module app {}"),
        scratch.write("p/Main.java", main("Main.class.getModule()")),
    ];
    let module = compile(&JDKS[0], &[], &sources);
    assert_eq!(run(merapi(&JDKS[0]).arg("-p").arg(&module).args(["-m", "app/p.Main"])).succeeded(), "module app");
    let patch =
        format!("--patch-module=app={}", compile(&JDKS[0], &[], &[scratch.write("p/Main.java", main("1"))]).display());
    assert_eq!(run(merapi(&JDKS[0]).arg("-p").arg(&module).args([&patch, "-m", "app/p.Main"])).succeeded(), "1");
}

#[test]
fn a_source_file_runs_on_every_jdk() {
    for jdk in JDKS.iter() {
        let source = java_folder().join("command_line/Echo.java");
        assert_eq!(run(merapi(jdk).arg(source).arg("x")).succeeded(), "[x] null false\n");
    }
}

#[test]
fn a_compressed_runtime_image_boots() {
    for level in ["1", "2"] {
        let scratch = Scratch::new();
        let home = scratch.0.join("image");
        run(tool(&JDKS[0], "jlink").args(["--add-modules", "java.base", "--compress", level, "--output"]).arg(&home))
            .succeeded();
        assert_eq!(
            run(merapi(&JDKS[0]).env("JAVA_HOME", home).arg("-cp").arg(classes()).arg("Echo")).succeeded(),
            "[] null false\n"
        );
    }
}

#[test]
fn reports_go_to_the_stream_that_their_spelling_asks_for() {
    assert!(launch("--version").succeeded().contains("Merapi"));
    assert!(launch("-version").stderr.contains("Merapi"));
    assert!(launch("--help").succeeded().starts_with("Usage: merapi"));
    assert!(launch("--list-modules").succeeded().contains("java.base@"));
    assert!(launch("-XX:+PrintFlagsFinal -version").succeeded().contains("MaxHeapSize"));
    assert_eq!(launch("--dry-run Echo").succeeded(), "");
}

#[test]
fn what_scripts_ask_of_java_gets_its_answer() {
    for (jdk, option) in JDKS.iter().flat_map(|jdk| [(jdk, "-fullversion"), (jdk, "--full-version")]) {
        let [own, theirs] = [merapi(jdk), hotspot(jdk)].map(|mut command| run(command.arg(option)));
        assert_eq!((own.status, own.stdout, own.stderr), (theirs.status, theirs.stdout, theirs.stderr));
    }
    assert_eq!(launch("-Xshare:dump").succeeded(), "");
}

#[test]
fn a_mistake_on_the_command_line_is_named() {
    let mistakes = [
        ("Absent", "Could not find or load main class Absent"),
        ("java.lang.Object", "Main method not found in class java.lang.Object"),
        ("-jar absent.jar", "Unable to access jarfile absent.jar"),
        ("-jar Echo.class", "Invalid or corrupt jarfile Echo.class"),
        ("-Xbootclasspath/a:Echo.class Echo", "Echo.class is corrupt"),
        ("-cp", "-cp requires a value"),
        ("@absent", "could not open the argument file absent"),
        ("-Xwhat Echo", "Unrecognized option: -Xwhat"),
        ("-XX:+UseSerialGc Echo", "Did you mean 'UseSerialGC'?"),
        ("-XX:+UseCompresedOops Echo", "Did you mean 'UseCompressedOops'?"),
        ("--add-module=java.sql Echo", "Did you mean '--add-modules'?"),
        ("-XX:+UseZGC Echo", "Merapi has no Z collector"),
        ("-XX:StartFlightRecording:filename=a.jfr Echo", "Merapi has no Flight Recorder"),
        ("-Xmx12q Echo", "Invalid size in -Xmx12q"),
        ("-Xmx0 Echo", "Invalid size in -Xmx0"),
        ("-Xmx1k Echo", "heap"),
        ("-Xmx999t Echo", "heap"),
        ("-Xms64m -Xmx32m Echo", "heap"),
        ("-Xss1k Echo", "Invalid thread stack size"),
        ("-agentlib:jdwp Echo", "needs JVMTI"),
        ("-ea", "Usage: merapi"),
    ];
    mistakes.into_iter().for_each(|(line, cause)| launch(line).failed_with(cause));
}

#[test]
fn a_missing_or_unsupported_jdk_is_named() {
    let scratch = Scratch::new();
    let with_home = || run(merapi(&JDKS[0]).env("JAVA_HOME", &scratch.0).arg("-version"));
    run(merapi(&JDKS[0]).env_remove("JAVA_HOME").env("PATH", &scratch.0).arg("-version")).failed_with("no JDK found");
    with_home().failed_with("is not a JDK");
    scratch.write("jre/lib/rt.jar", "");
    with_home().failed_with("JDK 8 or older");
    scratch.write("lib/modules", "not an image");
    with_home().failed_with("lib/modules is corrupt");
}

#[test]
fn running_out_of_memory_ends_the_process_only_on_request() {
    assert_eq!(launch("-Xmx16m Mishaps memory").succeeded(), "survived\n");
    assert_eq!(launch("-Xmx16m -XX:+ExitOnOutOfMemoryError Mishaps memory").status, Some(3));
}

#[test]
fn sigquit_prints_the_threads_and_the_program_goes_on() {
    let dump = launch("Mishaps quit").succeeded();
    assert!(dump.contains("\"main\"") && dump.contains("at Mishaps.main") && dump.contains("- locked"), "{dump}");
}

#[test]
fn a_fault_is_reported() {
    let outcome = launch("Mishaps fault");
    assert!(outcome.status.is_none() && outcome.stderr.contains("SIGSEGV at address 0x8"), "{outcome:?}");
}

#[test]
fn a_log_that_cannot_be_written_does_not_end_the_program() {
    let mut command = merapi(&JDKS[0]);
    command.current_dir(classes()).args(["-verbose:class", "-Xlog:gc", "-XX:+PrintCompilation", "Echo"]);
    assert!(command.stdout(std::fs::File::create("/dev/full").unwrap()).status().unwrap().success());
}
