//! Unified logging: `-Xlog`, in HotSpot's syntax and format.

mod clock;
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

const GC: TagSet = &["gc"];
const GC_AGE: TagSet = &["gc", "age"];
const GC_HEAP: TagSet = &["gc", "heap"];
const GC_INIT: TagSet = &["gc", "init"];
const GC_MARKING: TagSet = &["gc", "marking"];
const GC_PHASES: TagSet = &["gc", "phases"];
const GC_START: TagSet = &["gc", "start"];
const SAFEPOINT: TagSet = &["safepoint"];
const TAG_SETS: [TagSet; 8] = [GC, GC_AGE, GC_HEAP, GC_INIT, GC_MARKING, GC_PHASES, GC_START, SAFEPOINT];

/// The open outputs of a VM's log.
struct Log {
    outputs: Vec<Mutex<Output>>,
    started: Instant,
}

impl Log {
    /// Writes a message about something that happened at `moment`, to the outputs that select it.
    fn write(&self, level: Level, tags: TagSet, moment: Instant, message: std::fmt::Arguments<'_>) {
        for output in &self.outputs {
            output.lock().write(level, tags, moment.saturating_duration_since(self.started), message);
        }
    }
}

/// Opens the outputs that `config` names, and starts logging what `vm` does. With none it costs nothing.
pub fn start(config: &LogConfig, vm: &Vm) -> Result<(), String> {
    config.unmatched().for_each(|selection| eprintln!("Merapi warning: nothing is logged with the tags {selection}"));
    let outputs = config.outputs().map(|output| Output::open(output).map(Mutex::new)).collect::<Result<Vec<_>, _>>()?;
    if !outputs.is_empty() {
        let log = Arc::new(Log { outputs, started: vm.started });
        gc::log_collections(&log, vm.heap());
        if config.selects(Level::Info, SAFEPOINT) {
            gc::log_safepoints(log, vm);
        }
    }
    Ok(())
}
