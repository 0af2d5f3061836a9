//! What lets the JDK's tools see inside a VM: counters for `jps` and `jstat`, a socket for `jcmd` and its kin, and
//! dumps. Nothing here runs, and no file or thread exists, until the VM has lived for a moment or a tool asks.

mod arguments;
mod attach;
pub(crate) mod commands;
mod counter_file;
mod counters;
mod gc_report;
mod heap_dump;
mod histogram;
mod hprof;
mod out_of_memory;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

pub(crate) use heap_dump::dump_heap;
use merapi_runtime::{Result, Thread, Vm};

use self::counter_file::CounterFile;
use crate::management::print_thread_dump;

/// Where the JDK's tools look, whatever `java.io.tmpdir` says.
const MEETING_PLACE: &str = "/tmp";
/// A program that ends sooner never pays for its counters. They are refreshed as often.
const SAMPLING_INTERVAL: Duration = Duration::from_millis(100);

/// What the options say about tools. In a path or a command, `%p` stands for the process's id.
#[derive(Clone, Debug, Default)]
pub struct ToolOptions {
    /// The VM's options, as they were given.
    pub arguments: Vec<String>,
    /// Whether to publish counters.
    pub counters: bool,
    /// Whether tools may attach.
    pub attach: bool,
    /// Whether to listen for them before the first sends `SIGQUIT`.
    pub listen_unasked: bool,
    /// Whether they may load Java agents.
    pub attach_agents: bool,
    /// Shell commands to run when memory first runs out.
    pub command_on_out_of_memory: Option<String>,
    /// Whether to abort then.
    pub crash_on_out_of_memory: bool,
    /// The file for the report on collections, if one is wanted.
    pub gc_report: Option<String>,
}

#[derive(Default)]
struct Configured(OnceLock<ToolOptions>);

fn options(vm: &Vm) -> &'static ToolOptions {
    vm.extension::<Configured>().0.get_or_init(ToolOptions::default)
}

/// Prepares the dumps and the report that `options` ask for. The error names a file that cannot be written.
pub fn start(vm: &'static Vm, options: ToolOptions) -> std::result::Result<(), String> {
    let options = vm.extension::<Configured>().0.get_or_init(|| options);
    out_of_memory::prepare(vm, options);
    options.gc_report.as_deref().map_or(Ok(()), |file| gc_report::start(vm, expand_path(file)))
}

/// Keeps the counters up to date until the process ends, unless there are none. It takes a thread that has nothing
/// else to do, and that need not be the VM's.
pub fn watch(vm: &'static Vm) {
    std::thread::sleep(SAMPLING_INTERVAL);
    await_boot(vm);
    let options = options(vm);
    if options.attach && options.listen_unasked {
        attach::listen(vm);
    }
    // A read-only or full /tmp only hides the VM from `jps`.
    let Some(Ok(file)) = options.counters.then(CounterFile::create) else { return };
    let sampler = counters::Sampler::new(vm, &options.arguments.join(" "), options.attach);
    while file.write(&sampler.sample()).is_ok() {
        std::thread::sleep(SAMPLING_INTERVAL);
    }
}

/// Answers `SIGQUIT`: a tool that wants to attach sends it, and otherwise it asks for a thread dump.
pub fn on_quit(thread: &mut Thread) -> Result<()> {
    let vm = thread.vm();
    if options(vm).attach && thread.blocking(|| attach::is_requested() && attach::listen(vm)) {
        return Ok(());
    }
    print_thread_dump(thread)
}

fn await_boot(vm: &Vm) {
    while !vm.has_booted() {
        std::thread::sleep(SAMPLING_INTERVAL);
    }
}

fn expand(text: &str) -> String {
    text.replace("%p", &std::process::id().to_string())
}

fn expand_path(path: &str) -> PathBuf {
    expand(path).into()
}

/// The last value that the VM was given for a system property.
fn property<'v>(vm: &'v Vm, name: &str) -> &'v str {
    vm.options.properties.iter().rfind(|property| property.0 == name).map_or("", |property| &property.1)
}

/// Why a tool's request was not carried out.
pub(crate) enum Failure {
    /// With a message.
    Refused(String),
    /// With a pending exception.
    Thrown(merapi_runtime::Thrown),
}

/// The text for the tool.
pub(crate) type Answer = std::result::Result<String, Failure>;

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Refused(message)
    }
}

impl From<merapi_runtime::Thrown> for Failure {
    fn from(thrown: merapi_runtime::Thrown) -> Self {
        Self::Thrown(thrown)
    }
}
