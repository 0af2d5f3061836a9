//! Compiles a benchmark, and runs it once.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use crate::{Result, run, target_folder};

/// A compiled benchmark.
#[derive(Clone)]
pub(super) struct Program {
    main_class: String,
    /// Holds its classes, and its native library if it has one.
    folder: PathBuf,
}

pub(super) fn empty_folder(name: &str) -> Result<PathBuf> {
    let folder = target_folder().join(format!("bench/{name}"));
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    Ok(folder)
}

impl Program {
    /// Compiles `source`, the support classes that it uses, and the C file that is named after its folder, if it has
    /// native methods.
    pub(super) fn compile(source: &Path, jdk: &Path) -> Result<Self> {
        let (folder, group) = (empty_folder("classes")?, source.with_file_name(""));
        let mut javac = Command::new(jdk.join("bin/javac"));
        javac.args(["-J-XX:TieredStopAtLevel=1", "-nowarn", "-encoding", "UTF-8", "-d"]).arg(&folder);
        run(javac.arg("-sourcepath").arg(group.join("../support")).arg(source))?;
        if fs::read_to_string(source).is_ok_and(|text| text.contains("System.loadLibrary")) {
            let library = group.file_name().unwrap_or_default().display();
            let mut cc = Command::new("cc");
            cc.args(["-O2", "-shared", "-fPIC", "-o"]).arg(folder.join(format!("lib{library}.so")));
            cc.arg("-I").arg(jdk.join("include")).arg("-I").arg(jdk.join("include/linux"));
            run(cc.arg(group.join(format!("{library}.c"))))?;
        }
        Ok(Self { main_class: source.file_stem().unwrap_or_default().display().to_string(), folder })
    }
}

/// One of the two VMs, ready to run one program.
pub(super) struct Side {
    pub(super) name: &'static str,
    pub(super) is_jdk_8: bool,
    /// Its working directory.
    pub(super) scratch: PathBuf,
    java: PathBuf,
    library: PathBuf,
    options: Vec<String>,
    program: Program,
}

/// What a run printed and took.
pub(super) struct Outcome {
    pub(super) output: String,
    pub(super) wall_millis: f64,
    pub(super) peak_mib: f64,
}

impl Outcome {
    /// What follows `key` on the line that starts with it.
    pub(super) fn text(&self, key: &str) -> Result<&str> {
        self.output.lines().find_map(|line| line.strip_prefix(key)).map(str::trim).ok_or(format!("printed no {key}"))
    }

    /// The same, for a number of nanoseconds.
    pub(super) fn millis(&self, key: &str) -> Result<f64> {
        self.text(key)?.parse::<f64>().map(|nanos| nanos / 1e6).map_err(|error| format!("{key}: {error}"))
    }
}

impl Side {
    pub(super) fn new(
        name: &'static str,
        java: PathBuf,
        library: &Path,
        options: Vec<String>,
        program: &Program,
    ) -> Result<Self> {
        let (scratch, library, program) = (empty_folder(name)?, library.to_owned(), program.clone());
        Ok(Self { name, is_jdk_8: false, scratch, java, library, options, program })
    }

    /// Runs the program with more VM options, and with these arguments.
    pub(super) fn run(&self, options: &[String], arguments: &[String]) -> Result<Outcome> {
        self.try_run(options, arguments).map_err(|error| error.to_string())
    }

    fn try_run(&self, options: &[String], arguments: &[String]) -> std::io::Result<Outcome> {
        let [output, errors] = ["output", "errors"].map(|name| self.scratch.join(name));
        let mut command = Command::new(&self.java);
        command.args(&self.options).args(options).arg("-cp").arg(&self.program.folder);
        command.arg(&self.program.main_class).args(arguments).current_dir(&self.scratch);
        command.env("JAVA_HOME", &self.library).env("LD_LIBRARY_PATH", &self.program.folder);
        command.stdout(File::create(&output)?).stderr(File::create(&errors)?);
        let start = Instant::now();
        let (status, peak_kib) = wait_for(command.spawn()?.id())?;
        let wall_millis = start.elapsed().as_secs_f64() * 1e3;
        if status != 0 {
            return Err(std::io::Error::other(format!("wait status {status}: {}", fs::read_to_string(errors)?.trim())));
        }
        Ok(Outcome { output: fs::read_to_string(output)?, wall_millis, peak_mib: peak_kib as f64 / 1024.0 })
    }
}

/// Waits for a child, and returns its status and its peak resident memory in KiB.
#[allow(unsafe_code)]
fn wait_for(child: u32) -> std::io::Result<(i32, i64)> {
    // SAFETY: zero is a valid `rusage`, and both pointers are to locals.
    let (outcome, status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        (libc::wait4(child.cast_signed(), &mut status, 0, &mut usage), status, usage)
    };
    if outcome < 0 { Err(std::io::Error::last_os_error()) } else { Ok((status, usage.ru_maxrss)) }
}
