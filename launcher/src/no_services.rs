//! What stands for `services.rs` in a build without the `services` feature. It refuses what would need them.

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
    options.log_config().map(drop)
}

pub(crate) fn print_thread_dump(_: &mut Thread) -> merapi_runtime::Result<()> {
    eprintln!("Cannot print a thread dump: {MISSING}");
    Ok(())
}

/// There is no log.
pub(crate) fn cache_log(_: &Vm, _: &VmOptions) -> Result<Option<merapi_archive::Log>> {
    Ok(None)
}
