//! `System`, `Runtime` and `Shutdown`.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use merapi_memory::Cause;
use merapi_runtime::{Handle, Obj, Result, Root, Thread};

use super::{array_copy, string_array};
use crate::binding::{Binding, NativeClass, class, full, ignored, leaf};
use crate::linux::system;
use crate::settings;

pub(super) const NATIVES: &[NativeClass] = &[
    class("java/lang/System", SYSTEM),
    class("java/lang/Runtime", RUNTIME),
    class("java/lang/Shutdown", &[ignored("beforeHalt"), full("halt0", halt)]),
    class("sun/rmi/transport/GC", &[leaf("maxObjectInspectionAge", max_inspection_age)]),
    class("jdk/internal/util/SystemProps$Raw", &[full("vmProperties", properties)]),
];

const SYSTEM: &[Binding] = &[
    ignored("registerNatives"),
    full("arraycopy", array_copy::copy).with_short_cut(array_copy::copy_if_valid),
    leaf("currentTimeMillis", |_: &Thread| system::wall_millis()),
    leaf("nanoTime", |_: &Thread| system::monotonic_nanos()),
    leaf("identityHashCode", |_: &Thread, object: Option<Obj<'_>>| object.map_or(0, Obj::identity_hash) as i32),
];

const RUNTIME: &[Binding] = &[
    leaf("availableProcessors", |_: &Thread, _: Obj<'_>| settings().processors as i32),
    full("freeMemory", free_memory),
    full("totalMemory", |thread: &mut Thread, _: &Root| Ok(thread.vm().heap().usage().committed as i64)),
    full("maxMemory", |thread: &mut Thread, _: &Root| {
        Ok(thread.vm().heap().usage().max.map_or(i64::MAX, |max| max as i64))
    }),
    full("gc", collect),
];

fn free_memory(thread: &mut Thread, _: &Root) -> Result<i64> {
    let usage = thread.vm().heap().usage();
    Ok(usage.committed.saturating_sub(usage.used) as i64)
}

fn collect(thread: &mut Thread, _: &Root) -> Result<()> {
    thread.collect(Cause::Explicit);
    LAST_COLLECTION_MILLIS.store(uptime_millis(thread), Relaxed);
    Ok(())
}

/// When the program last asked for a collection.
static LAST_COLLECTION_MILLIS: AtomicI64 = AtomicI64::new(0);

fn uptime_millis(thread: &Thread) -> i64 {
    thread.vm().started.elapsed().as_millis() as i64
}

/// No object has gone unexamined for longer. RMI asks for a collection when this passes its limit.
fn max_inspection_age(thread: &Thread) -> i64 {
    uptime_millis(thread) - LAST_COLLECTION_MILLIS.load(Relaxed)
}

fn halt(thread: &mut Thread, status: i32) -> Result<()> {
    thread.save_cache();
    thread.blocking(|| std::process::exit(status))
}

/// Keys and values alternate.
fn properties(thread: &mut Thread) -> Result<Handle> {
    let texts: Vec<_> = thread.vm().options.properties.iter().flat_map(|(key, value)| [key, value]).collect();
    string_array(thread, &texts)
}
