//! Finds JDKs, compiles Java and runs the VM.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use merapi_launcher::Jdk;

/// Only a hung VM takes this long.
const PATIENCE: Duration = Duration::from_secs(180);

/// The JDKs that `cargo xtask test` found, or else the default one; oldest first.
pub static JDKS: LazyLock<Vec<Jdk>> = LazyLock::new(|| {
    let mut jdks = match std::env::var_os("MERAPI_TEST_JDKS") {
        Some(homes) => std::env::split_paths(&homes).map(|home| Jdk::open(&home).unwrap()).collect(),
        None => vec![Jdk::find().unwrap()],
    };
    jdks.sort_by_key(|jdk| jdk.version);
    jdks
});

pub fn java_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/java")
}

pub fn java_files(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut sources: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|extension| extension == "java")).collect();
    sources.sort();
    sources
}

/// A new, empty folder that is removed when the value is dropped.
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn new() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("scratch-{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&folder).unwrap();
        Self(folder)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let file = self.0.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, contents).unwrap();
        file
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).unwrap();
    }
}

/// One of a JDK's own tools, which prepare the tests' input.
pub fn tool(jdk: &Jdk, name: &str) -> Command {
    let mut command = Command::new(jdk.home.join("bin").join(name));
    command.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]);
    command
}

/// The folder of the sources' classes, which is kept from one test run to the next.
pub fn compile(jdk: &Jdk, options: &[String], sources: &[PathBuf]) -> PathBuf {
    static COMPILING: Mutex<()> = Mutex::new(());
    let mut hasher = DefaultHasher::new();
    (&jdk.home, options, sources.iter().map(|source| fs::read(source).unwrap()).collect::<Vec<_>>()).hash(&mut hasher);
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("classes-{:016x}", hasher.finish()));
    let _one_at_a_time = COMPILING.lock();
    if !classes.exists() {
        let partial = classes.with_extension("partial");
        let mut javac = tool(jdk, "javac");
        javac.args(["-encoding", "UTF-8", "-XDignore.symbol.file", "-d"]).arg(&partial).args(options).args(sources);
        run(&mut javac).succeeded();
        fs::rename(partial, &classes).unwrap();
    }
    classes
}

/// The VM on `jdk`'s class library, unaffected by the user's Java settings.
pub fn merapi(jdk: &Jdk) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_merapi"));
    for variable in ["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"] {
        command.env_remove(variable);
    }
    command.env("JAVA_HOME", &jdk.home).env("LC_ALL", "C.UTF-8").env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended the process.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// The standard output of a run that must have succeeded.
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self.stdout
    }

    /// Asserts an orderly failure whose message has `cause` in it.
    #[track_caller]
    pub fn failed_with(self, cause: &str) {
        assert!(self.status == Some(1) && self.stderr.contains(cause), "expected \"{cause}\" from {self:#?}");
    }
}

pub fn run(command: &mut Command) -> Outcome {
    let scratch = Scratch::new();
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| scratch.0.join(name));
    command.stdin(Stdio::null()).stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
    let (mut child, start) = (command.spawn().unwrap(), Instant::now());
    while child.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    let read = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
    Outcome { status: child.wait().unwrap().code(), stdout: read(stdout), stderr: read(stderr) }
}

/// The JDK's own `java`.
pub fn hotspot(jdk: &Jdk) -> Command {
    Command::new(jdk.home.join("bin/java"))
}
