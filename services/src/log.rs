//! Unified logging: `-Xlog`, in HotSpot's syntax and format.

mod config;
mod gc;
mod output;

use std::sync::Arc;
use std::time::Instant;

pub use config::LogConfig;
use merapi_runtime::Vm;
use parking_lot::Mutex;

use self::config::Level;
use self::output::Output;

/// The tags of one kind of message.
type TagSet = &'static [&'static str];

const CACHE: TagSet = &["cache"];
const GC: TagSet = &["gc"];
const GC_AGE: TagSet = &["gc", "age"];
const GC_HEAP: TagSet = &["gc", "heap"];
const GC_INIT: TagSet = &["gc", "init"];
const GC_MARKING: TagSet = &["gc", "marking"];
const GC_PHASES: TagSet = &["gc", "phases"];
const GC_START: TagSet = &["gc", "start"];
const SAFEPOINT: TagSet = &["safepoint"];
const TAG_SETS: [TagSet; 9] = [CACHE, GC, GC_AGE, GC_HEAP, GC_INIT, GC_MARKING, GC_PHASES, GC_START, SAFEPOINT];

/// The open outputs of a VM's log.
struct Log {
    outputs: Mutex<Vec<Output>>,
    started: Instant,
}

impl Log {
    fn attach(outputs: Vec<Output>, vm: &Vm) -> Arc<Self> {
        let log = Arc::new(Self { outputs: Mutex::new(outputs), started: vm.started });
        gc::log_collections(&log, vm.heap());
        log
    }

    /// Writes a message about something that happened at `moment`, to the outputs that select it.
    fn write(&self, level: Level, tags: TagSet, moment: Instant, message: std::fmt::Arguments<'_>) {
        for output in self.outputs.lock().iter_mut() {
            output.write(level, tags, moment.saturating_duration_since(self.started), message);
        }
    }
}

/// The log of a VM, which `MemoryMXBean.setVerbose` can change.
#[derive(Default)]
pub(crate) struct Verbosity(Mutex<Option<Arc<Log>>>);

impl Verbosity {
    /// Whether collections are logged on standard output.
    pub(crate) fn is_on(&self) -> bool {
        self.0.lock().as_ref().is_some_and(|log| log.outputs.lock().iter().any(Output::prints_collections))
    }

    pub(crate) fn set(&self, vm: &Vm, on: bool) {
        let log = self.0.lock().get_or_insert_with(|| Log::attach(Vec::new(), vm)).clone();
        Output::set_prints_collections(&mut log.outputs.lock(), on);
    }
}

/// Opens the outputs that `config` names, and starts logging what `vm` does. With none it costs nothing.
pub fn start(config: &LogConfig, vm: &Vm) -> Result<(), String> {
    config.unmatched().for_each(|selection| eprintln!("Merapi warning: nothing is logged with the tags {selection}"));
    let outputs = config.outputs().map(Output::open).collect::<Result<Vec<_>, _>>()?;
    if !outputs.is_empty() {
        let log = Log::attach(outputs, vm);
        *vm.extension::<Verbosity>().0.lock() = Some(Arc::clone(&log));
        if config.selects(Level::Info, SAFEPOINT) {
            gc::log_safepoints(log, vm);
        }
    }
    Ok(())
}

/// What writes the start-up cache's lines, if `config`, which `vm`'s log was started with, selects them.
pub fn cache_log(config: &LogConfig, vm: &Vm) -> Option<impl Fn(std::fmt::Arguments<'_>) + use<>> {
    let log = vm.extension::<Verbosity>().0.lock().clone().filter(|_| config.selects(Level::Info, CACHE))?;
    Some(move |line: std::fmt::Arguments<'_>| log.write(Level::Info, CACHE, Instant::now(), line))
}
