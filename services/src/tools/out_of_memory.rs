//! What the options ask for when memory first runs out.

use std::process::Command;

use merapi_runtime::{Thread, Vm, log_line};

use super::{ToolOptions, dump_heap, expand, expand_path};
use crate::management::{DUMP_PATH, DUMP_SWITCH, vm_flag};

pub(super) fn prepare(vm: &Vm, options: &'static ToolOptions) {
    vm.on_out_of_memory(|thread, message| {
        // A tool may have set these since the start.
        let [switch, path] = [DUMP_SWITCH, DUMP_PATH].map(|name| vm_flag(thread.vm(), name).map(|flag| flag.value));
        let (dump, command) =
            (path.filter(|_| switch.is_some_and(|on| on == "true")), &options.command_on_out_of_memory);
        if dump.is_some() || command.is_some() || options.crash_on_out_of_memory {
            log_line!("java.lang.OutOfMemoryError: {message}");
        }
        dump.iter().for_each(|path| dump_to(thread, path));
        command.iter().for_each(|command| thread.blocking(|| run(&expand(command))));
        if options.crash_on_out_of_memory {
            log_line!("Aborting due to java.lang.OutOfMemoryError: {message}");
            std::process::abort();
        }
    });
}

/// A folder gets a file with the process's id in its name.
fn dump_to(thread: &mut Thread, path: &str) {
    let mut path = expand_path(path);
    if path.as_os_str().is_empty() || path.is_dir() {
        path.push(expand("java_pid%p.hprof"));
    }
    // The heap has just been collected.
    let (Ok(outcome) | Err(outcome)) = dump_heap(thread, &path, false);
    log_line!("{}", outcome.trim_end());
}

fn run(command: &str) {
    log_line!("Executing /bin/sh -c \"{command}\"...");
    if let Err(error) = Command::new("/bin/sh").args(["-c", command]).status() {
        log_line!("Cannot run /bin/sh: {error}");
    }
}
