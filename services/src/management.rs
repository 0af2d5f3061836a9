//! The native methods behind `java.lang.management` and `com.sun.management`.

mod deadlocks;
mod diagnostic_commands;
mod memory;
mod notifications;
mod snapshot;
mod statistics;
mod thread_dump;
mod threads;
mod vm;
mod vm_flags;

use merapi_natives::binding::NativeClass;
use merapi_runtime::{Handle, Result, Thread, Vm};

pub(crate) use self::statistics::{pools, totals};
pub(crate) use self::thread_dump::{print_thread_dump, thread_dump};
pub use self::vm_flags::VmFlag;
pub(crate) use self::vm_flags::{DUMP_PATH, DUMP_SWITCH, set_vm_flag, vm_flag, vm_flags};

/// The tables to give to [`JdkNatives::new`](merapi_natives::JdkNatives::new).
pub const NATIVES: &[&[NativeClass]] = &[
    diagnostic_commands::NATIVES,
    memory::NATIVES,
    notifications::NATIVES,
    threads::NATIVES,
    vm::NATIVES,
    vm_flags::NATIVES,
];

/// Starts counting `vm`'s collections. `flags` lists the flags, if a program ever asks for them.
pub fn start(vm: &'static Vm, flags: impl Fn() -> Vec<VmFlag> + Send + Sync + 'static) {
    statistics::Statistics::start(vm);
    vm.extension::<vm_flags::FlagSource>().0.get_or_init(|| Box::new(flags));
}

fn string_array<'a>(thread: &mut Thread, texts: impl ExactSizeIterator<Item = &'a str>) -> Result<Handle> {
    let class = thread.boot_class("java/lang/String")?;
    thread.new_array_with(class, texts, |thread, text| thread.new_string(text).map(Some))
}

fn unsupported<T>(thread: &mut Thread, what: &str) -> Result<T> {
    Err(thread.throw("java/lang/UnsupportedOperationException", format!("Merapi cannot {what}")))
}
