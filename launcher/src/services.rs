//! Wires in the services: logs, management beans and tools. A build without them has `no_services.rs` instead.

use merapi_runtime::Vm;
pub use merapi_services::log::LogConfig;
use merapi_services::management::{self, VmFlag};
pub(crate) use merapi_services::management::{NATIVES, print_thread_dump};

use crate::error::refuse;
use crate::flags::{FlagInfo, Flags};
use crate::{LaunchError, Result, VmOptions};

/// Applies `-Xlog`, given what follows the colon.
pub(crate) fn apply_log(log: &mut LogConfig, text: &str) -> Result<()> {
    if let Err(mistake) = log.apply(text) {
        refuse!("Invalid option -Xlog:{text}: {mistake}. The syntax is -Xlog:gc*=info:file=gc.log:uptime:filecount=5");
    }
    Ok(())
}

/// Starts the services of a new VM, whose flags have been `settled`.
pub(crate) fn start(vm: &'static Vm, options: &VmOptions, settled: Flags) -> Result<()> {
    merapi_services::log::start(&options.log_config()?, vm).map_err(LaunchError::new)?;
    let given = options.flags.clone();
    management::start(vm, move || with_origins(&settled, &given));
    Ok(())
}

/// Every flag for management, with who chose its value. `given` is what the options alone made of the flags.
fn with_origins(settled: &Flags, given: &Flags) -> Vec<VmFlag> {
    let flags = settled.describe().into_iter().zip(given.describe()).zip(Flags::default().describe());
    let with_origin = |((flag, given), default): ((FlagInfo, FlagInfo), FlagInfo)| {
        let origin = match () {
            () if given.value != default.value => "VM_CREATION",
            () if flag.value != default.value => "ERGONOMIC",
            () => "DEFAULT",
        };
        VmFlag { name: flag.name, value: flag.value, origin }
    };
    flags.map(with_origin).collect()
}

/// Where `-Xlog:cache` goes.
pub(crate) fn cache_log(vm: &Vm, options: &VmOptions) -> Result<Option<merapi_archive::Log>> {
    Ok(merapi_services::log::cache_log(&options.log_config()?, vm).map(|log| Box::new(log) as _))
}
