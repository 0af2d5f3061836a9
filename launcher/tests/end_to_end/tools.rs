//! The JDK's own tools, against a running Merapi.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use merapi_launcher::Jdk;

use crate::harness::{JDKS, Scratch, compile, hotspot, java_files, java_folder, merapi, run, tool};
use crate::heap_dumps::check_dump_of_patient;
use crate::programs::PAIRS;

pub fn classes() -> PathBuf {
    compile(&JDKS[0], &[], &java_files(&java_folder().join("tools")))
}

/// A running `Patient`, in a folder of its own.
pub struct Patient {
    process: Child,
    output: BufReader<ChildStdout>,
    pub pid: String,
    pub folder: Scratch,
}

impl Patient {
    pub fn start(jdk: &Jdk, options: &str) -> Self {
        let (mut command, folder) = (merapi(jdk), Scratch::new());
        command.current_dir(&folder.0).args(options.split_whitespace()).arg("-Djava.rmi.server.hostname=127.0.0.1");
        command.arg("-cp").arg(classes()).args(["Patient", "argument"]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (pid, output) = (process.id().to_string(), BufReader::new(process.stdout.take().unwrap()));
        let mut patient = Self { process, output, pid, folder };
        assert_eq!(patient.read_line(), "before\n");
        patient
    }

    fn read_line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line
    }

    fn ask_word(&mut self) -> String {
        self.process.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
        self.read_line()
    }

    /// Runs a tool, with `PID` among its arguments standing for this process.
    pub fn examine(&self, mut tool: Command, arguments: &str) -> String {
        run(tool.current_dir(&self.folder.0).args(arguments.replace("PID", &self.pid).split(' '))).succeeded()
    }

    fn open_files(&self) -> impl Iterator<Item = PathBuf> {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", self.pid)).unwrap();
        descriptors.filter_map(|entry| entry.ok()?.path().read_link().ok())
    }

    /// The file of counters, which appears once the VM has lived for a moment.
    pub fn await_counters(&self) -> PathBuf {
        let is_filled = |file: &PathBuf| file.ends_with(&self.pid) && file.metadata().is_ok_and(|file| file.len() > 0);
        eventually(|| self.open_files().find(is_filled))
    }

    fn socket(&self) -> PathBuf {
        format!("/tmp/.java_pid{}", self.pid).into()
    }

    fn end(&mut self) {
        self.process.stdin.take();
        assert!(self.process.wait().unwrap().success());
    }
}

impl Drop for Patient {
    fn drop(&mut self) {
        if std::thread::panicking() { self.process.kill().unwrap() } else { self.end() }
    }
}

fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let mut attempts = (0..6000).map(|_| attempt().ok_or_else(|| std::thread::sleep(Duration::from_millis(10))));
    attempts.find_map(Result::ok).expect("it never happened")
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    assert_eq!(parts.iter().find(|part| !text.contains(**part)), None, "is missing from:\n{text}");
}

#[track_caller]
pub fn assert_private(file: &Path) {
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
}

/// One figure of what `jstat` printed.
fn column<'t>(table: &'t str, heading: &str) -> &'t str {
    let (headings, figures) = table.split_once('\n').unwrap();
    headings.split_whitespace().zip(figures.split_whitespace()).find(|column| column.0 == heading).unwrap().1
}

#[test]
fn the_command_line_tools_see_inside() {
    for (jdk, (_, pair)) in JDKS.iter().zip(&PAIRS[1..]) {
        let mut patient = Patient::start(jdk, &format!("-Xmx64m {pair}"));
        let (counters, examine) =
            (patient.await_counters(), |name, arguments| patient.examine(tool(jdk, name), arguments));
        assert!(!patient.open_files().any(|file| file.to_string_lossy().starts_with("socket:")));
        assert_has(&examine("jps", "-mv"), &[&format!("{} Patient argument -Xmx64m {pair}", patient.pid)]);

        let threads = examine("jstack", "-l PID");
        assert_has(
            &threads,
            &["\"main\" #", "at Patient.main(Patient.java:", "BLOCKED (on object monitor)", "- locked <0x"],
        );
        assert_has(&threads, &["which is held by \"first\"", "which is held by \"second\"", "Found 1 deadlock."]);
        assert_has(&threads, &["Locked ownable synchronizers:\n\t- <0x"]);
        assert_has(&examine("jcmd", "PID Thread.print"), &["\"second\" #", "daemon prio=5", "Found 1 deadlock."]);

        let specimens = |table: String| {
            let row = table.lines().find(|row| row.ends_with(" Patient$Specimen")).unwrap();
            row.split_whitespace().skip(1).take(2).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(specimens(examine("jmap", "-histo PID")), "2468 59232");
        assert_eq!(specimens(examine("jcmd", "PID GC.class_histogram")), "1234 29616");
        examine("jcmd", "PID GC.run");
        let table = eventually(|| Some(examine("jstat", "-gcutil PID")).filter(|table| column(table, "FGC") == "2"));
        assert!(column(&table, "YGC") == "0" && column(&table, "O").parse::<f64>().unwrap() > 0.0, "{table}");

        assert_has(&examine("jcmd", "PID GC.heap_info"), &["Eden Space", "Metaspace", "used "]);
        assert_has(&examine("jcmd", "PID VM.flags"), &["-XX:MaxHeapSize=67108864 ", pair]);
        assert_eq!(examine("jinfo", "-flag MaxHeapSize PID").trim(), "-XX:MaxHeapSize=67108864");
        examine("jinfo", "-flag +HeapDumpOnOutOfMemoryError PID");
        examine("jcmd", "PID VM.set_flag HeapDumpPath dumps");
        assert_has(&examine("jcmd", "PID VM.flags"), &["-XX:+HeapDumpOnOutOfMemoryError ", "-XX:HeapDumpPath=dumps "]);
        let refusal = run(tool(jdk, "jcmd").args([&patient.pid, "JFR.start"]));
        refusal.failed_with("Unknown diagnostic command JFR.start");

        assert_private(&counters);
        assert_private(&patient.socket());
        patient.end();
        assert!(!counters.exists() && !patient.socket().exists());
    }
}

#[test]
fn a_console_connects_and_an_agent_changes_running_code() {
    let scratch = Scratch::new();
    let manifest = scratch.write("manifest", "Agent-Class: LateAgent\nCan-Retransform-Classes: true\n");
    let jar = scratch.0.join("agent.jar");
    run(tool(&JDKS[0], "jar").arg("-cfm").arg(&jar).arg(manifest).arg("-C").arg(classes()).arg("LateAgent.class"))
        .succeeded();
    for (jdk, mode) in JDKS.iter().cycle().zip(["-Xbatch", "-Xint", "-Xrs"]) {
        let mut patient = Patient::start(jdk, mode);
        patient.await_counters();
        let mut console = hotspot(jdk);
        console.arg("-XX:TieredStopAtLevel=1").arg("-cp").arg(classes()).args(["Console", &patient.pid]).arg(&jar);
        assert_eq!(run(&mut console).succeeded(), include_str!("../java/tools/Console.out"), "{mode}");
        assert_eq!(patient.ask_word(), "after\n", "{mode}");
        check_dump_of_patient(&patient.folder.0.join("bean.hprof"));
    }
}

#[test]
fn attaching_can_be_turned_off() {
    let patient = Patient::start(&JDKS[0], "-XX:+DisableAttachMechanism -XX:+StartAttachListener");
    patient.await_counters();
    run(tool(&JDKS[0], "jcmd").args([&patient.pid, "VM.version"])).failed_with("does not support the attach mechanism");
    assert!(!patient.socket().exists());

    let patient = Patient::start(&JDKS[0], "-XX:-EnableDynamicAgentLoading");
    run(tool(&JDKS[0], "jcmd").args([&patient.pid, "JVMTI.agent_load", "agent.jar"])).failed_with("is not enabled");
}
