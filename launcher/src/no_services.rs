//! What stands for `services.rs` in a build without the `services` feature. It refuses what would need them.

use std::ffi::OsString;
use std::path::Path;

use merapi_natives::binding::NativeClass;
use merapi_runtime::{Thread, Vm};

use crate::error::refuse;
use crate::flags::Flags;
use crate::{Result, VmOptions};

const MISSING: &str = "this build of Merapi lacks the `services` feature";

pub(crate) const NATIVES: &[&[NativeClass]] = &[];

/// Nothing can be logged.
#[derive(Clone, Debug, Default)]
pub struct LogConfig {}

pub(crate) fn apply_log(_: &mut LogConfig, text: &str) -> Result<()> {
    refuse!("Cannot log {text}: {MISSING}")
}

pub(crate) fn start(_: &'static Vm, options: &VmOptions, _: Flags) -> Result<()> {
    let tools = &options.flags.tools;
    let acts_on_out_of_memory =
        tools.heap_dump_on_out_of_memory || tools.crash_on_out_of_memory || !tools.on_out_of_memory.is_empty();
    if acts_on_out_of_memory || !tools.gc_report.is_empty() {
        refuse!("Cannot write a GC report, or act on an OutOfMemoryError: {MISSING}");
    }
    options.log_config().map(drop)
}

/// There is nothing for tools to see.
pub fn serve_tools(_: &'static Vm) {}

pub(crate) fn compare_collectors(_: Vec<String>, _: &[OsString], _: &Path) -> Result<()> {
    refuse!("Cannot compare collectors: {MISSING}")
}

pub(crate) fn on_quit(_: &mut Thread) -> merapi_runtime::Result<()> {
    eprintln!("Cannot print a thread dump: {MISSING}");
    Ok(())
}

/// There is no log.
pub(crate) fn cache_log(_: &Vm, _: &VmOptions) -> Result<Option<merapi_archive::Log>> {
    Ok(None)
}
