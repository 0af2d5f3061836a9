//! `VMManagementImpl`: the counters behind the runtime, class loading and thread beans.

use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use merapi_natives::binding::{Binding, NativeClass, class, full};
use merapi_natives::settings;
use merapi_runtime::{Handle, Result, Root, Thread};

use super::threads::Measuring;
use super::{string_array, unsupported};
use crate::log::Verbosity;

const CLASS_NAME: &str = "sun/management/VMManagementImpl";

pub(super) const NATIVES: &[NativeClass] = &[
    class(CLASS_NAME, VM_MANAGEMENT),
    class("sun/management/ClassLoadingImpl", &[full("setVerboseClass", set_verbose_class)]),
    class("sun/management/MemoryImpl", &[full("setVerboseGC", set_verbose_gc)]),
];

macro_rules! getter {
    ($name:literal, |$vm:pat_param| $value:expr) => {
        full($name, |thread: &mut Thread, _: &Root| {
            let $vm = thread.vm();
            Ok($value)
        })
    };
}

const VM_MANAGEMENT: &[Binding] = &[
    full("getVersion0", |thread: &mut Thread| thread.new_string("3.0")),
    full("initOptionalSupportFields", declare_support),
    full("getVmArguments0", arguments),
    full("isThreadContentionMonitoringEnabled", |thread: &mut Thread, _: &Root| Ok(thread.times_stalls())),
    getter!("isThreadCpuTimeEnabled", |vm| !vm.extension::<Measuring>().cpu_time_is_off.load(Relaxed)),
    getter!("isThreadAllocatedMemoryEnabled", |vm| !vm.extension::<Measuring>().allocation_is_off.load(Relaxed)),
    getter!("getTotalClassCount", |vm| vm.registry.counts().0 as i64),
    getter!("getUnloadedClassCount", |vm| vm.registry.counts().1 as i64),
    getter!("getVerboseClass", |vm| vm.options.log_classes),
    getter!("getVerboseGC", |vm| vm.extension::<Verbosity>().is_on()),
    getter!("getTotalCompileTime", |vm| vm.code_cache().map_or(0, |code| code.time_spent().as_millis() as i64)),
    getter!("getProcessId", |_| std::process::id() as i32),
    getter!("getUptime0", |vm| vm.started.elapsed().as_millis() as i64),
    getter!("getStartupTime", |vm| SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .saturating_sub(vm.started.elapsed())
        .as_millis() as i64),
    getter!("getTotalThreadCount", |vm| vm.thread_counts().started as i64),
    getter!("getLiveThreadCount", |vm| vm.thread_counts().live as i32),
    getter!("getPeakThreadCount", |vm| vm.thread_counts().peak as i32),
    getter!("getDaemonThreadCount", |vm| vm.thread_counts().daemons as i32),
];

const SUPPORTED: [&str; 9] = [
    "compTimeMonitoringSupport",
    "remoteDiagnosticCommandsSupport",
    "threadContentionMonitoringSupport",
    "currentThreadCpuTimeSupport",
    "otherThreadCpuTimeSupport",
    "objectMonitorUsageSupport",
    "synchronizerUsageSupport",
    "threadAllocatedMemorySupport",
    "gcNotificationSupport",
];

fn declare_support(thread: &mut Thread) -> Result<()> {
    let class = thread.boot_class(CLASS_NAME)?;
    SUPPORTED.iter().filter_map(|name| class.field(name)).for_each(|field| thread.mirror(class).set(field, true));
    Ok(())
}

fn arguments(thread: &mut Thread, _: &Root) -> Result<Handle> {
    string_array(thread, settings().arguments.iter().map(String::as_str))
}

fn set_verbose_class(thread: &mut Thread, on: bool) -> Result<()> {
    if on == thread.vm().options.log_classes {
        Ok(())
    } else {
        unsupported(thread, "change -verbose:class while it runs")
    }
}

fn set_verbose_gc(thread: &mut Thread, _: &Root, on: bool) -> Result<()> {
    thread.vm().extension::<Verbosity>().set(thread.vm(), on);
    Ok(())
}
