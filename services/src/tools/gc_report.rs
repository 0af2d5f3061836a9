//! `-XX:GCReport`: recording a VM's collections, and writing the page.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use merapi_memory::{Event, Listener};
use merapi_report::{History, Subject};
use merapi_runtime::Vm;
use parking_lot::Mutex;

use super::{options, property};
use crate::linux;

struct Recorder {
    file: PathBuf,
    history: Mutex<History>,
}

impl Listener for Recorder {
    fn notify(&self, event: Event<'_>) {
        self.history.lock().record(event, Instant::now());
    }
}

impl Recorder {
    fn save(&self, page: &str) -> Result<(), String> {
        std::fs::write(&self.file, page)
            .map_err(|error| format!("Cannot write the GC report {}: {error}", self.file.display()))
    }
}

#[derive(Default)]
struct Installed(OnceLock<Arc<Recorder>>);

/// The file is made now, so that a wrong path is found before the program has run.
pub(super) fn start(vm: &'static Vm, file: PathBuf) -> Result<(), String> {
    let recorder = Arc::new(Recorder { file, history: Mutex::new(History::new(vm.started)) });
    recorder.save("<!DOCTYPE html>\nThe program is still running, or was killed. <code>jcmd PID GC.report</code> fills this page.\n")?;
    vm.heap().events().subscribe(vm.extension::<Installed>().0.get_or_init(|| recorder).clone());
    linux::at_exit(|| _ = write(vm).inspect_err(|error| eprintln!("Merapi warning: {error}")));
    Ok(())
}

/// Writes the page as of now, and says where.
pub(super) fn write(vm: &Vm) -> Result<String, String> {
    let recorder =
        vm.extension::<Installed>().0.get().ok_or("Nothing is recorded: start the VM with -XX:GCReport=<file>")?;
    // Other options, such as properties, may hold secrets, and a page is made to be passed on.
    let is_about_heap =
        |option: &&str| option.starts_with("-Xm") || option.starts_with("-XX:") && !option.contains("GCReport");
    let command: Vec<&str> = options(vm)
        .arguments
        .iter()
        .map(String::as_str)
        .filter(is_about_heap)
        .chain([property(vm, "sun.java.command")])
        .collect();
    let (description, pools) = (vm.heap().description(), vm.heap().collector().pools());
    let history = recorder.history.lock();
    let page = history.page(&Subject {
        command: &command.join(" "),
        collector: description.name,
        max_bytes: description.max_bytes,
        now: Instant::now(),
        pools: &pools,
    });
    drop(history);
    recorder.save(&page).map(|()| format!("Wrote {}\n", recorder.file.display()))
}
