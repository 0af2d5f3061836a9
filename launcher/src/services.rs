//! Wires in the services: logs, management beans and tools. A build without them has `no_services.rs` instead.

mod child;
mod compare;

use merapi_runtime::Vm;
pub use merapi_services::log::LogConfig;
pub(crate) use merapi_services::management::NATIVES;
use merapi_services::management::{self, VmFlag};
pub(crate) use merapi_services::tools::on_quit;
pub use merapi_services::tools::watch as serve_tools;
use merapi_services::tools::{self, ToolOptions};

pub(crate) use self::compare::compare_collectors;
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
    tools::start(vm, tool_options(options)).map_err(LaunchError::new)
}

fn tool_options(options: &VmOptions) -> ToolOptions {
    let (flags, if_given) = (&options.flags.tools, |text: &String| (!text.is_empty()).then(|| text.clone()));
    ToolOptions {
        arguments: options.arguments.clone(),
        counters: flags.use_perf_data && !flags.disable_shared_counters,
        attach: !flags.disable_attach,
        // Without a handler, a tool's SIGQUIT would end the process.
        listen_unasked: flags.start_attach_listener || options.flags.runtime.reduce_signal_usage,
        attach_agents: flags.dynamic_agent_loading,
        command_on_out_of_memory: if_given(&flags.on_out_of_memory),
        crash_on_out_of_memory: flags.crash_on_out_of_memory,
        gc_report: if_given(&flags.gc_report),
    }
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
