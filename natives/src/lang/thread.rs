//! `Thread`. The VM has no continuations, so the library gives each virtual thread a platform thread.

use std::sync::atomic::AtomicI64;
use std::time::Duration;

use merapi_runtime::{Handle, Obj, Result, Root, Thread};

use crate::StackTrace;
use crate::binding::{Binding, NativeClass, class, full, ignored, leaf};
use crate::linux::system;

pub(super) const NATIVES: &[NativeClass] = &[
    class("java/lang/Thread", THREAD),
    class("java/lang/VirtualThread", &[ignored("registerNatives")]),
    class("jdk/internal/vm/Continuation", &[ignored("registerNatives"), ignored("pin"), ignored("unpin")]),
    class("jdk/internal/vm/ContinuationSupport", &[leaf("isSupported0", |_: &Thread| false)]),
];

const THREAD: &[Binding] = &[
    ignored("registerNatives"),
    leaf("currentThread", Thread::current_thread),
    leaf("currentCarrierThread", Thread::carrier_thread),
    leaf("setCurrentThread", |thread: &Thread, _: Obj<'_>, current: Obj<'_>| thread.set_current_thread(current)),
    full("start0", Thread::start_thread),
    leaf("isAlive", |thread: &Thread, other: Obj<'_>| other.get::<i64>(thread.known().thread_peer) != 0),
    full("yield", yield_now),
    full("yield0", yield_now),
    full("sleep", sleep::<1_000_000>),
    full("sleep0", sleep::<1>),
    full("sleepNanos0", sleep::<1>),
    leaf("interrupt0", Thread::interrupt),
    // The library's own field is all the state that an interrupt has.
    ignored("clearInterruptEvent"),
    leaf("holdsLock", Thread::holds_lock),
    full("stop0", stop),
    full("suspend0", set_suspended::<true>),
    full("resume0", set_suspended::<false>),
    // Linux gives ordinary threads no priorities.
    ignored("setPriority0"),
    leaf("setNativeName", set_native_name),
    full("getThreads", all_threads),
    full("getAllThreads", all_threads),
    full("dumpThreads", dump_threads),
    full("getStackTrace0", stack_trace),
    leaf("scopedValueCache", Thread::scoped_value_cache),
    leaf("setScopedValueCache", Thread::set_scoped_value_cache),
    ignored("ensureMaterializedForStackWalk"),
    leaf("getNextThreadIdOffset", |_: &Thread| NEXT_ID.as_ptr() as i64),
];

/// The library counts here, above the id that it gives the main thread.
static NEXT_ID: AtomicI64 = AtomicI64::new(4);

pub(super) fn check_timeout(thread: &mut Thread, timeout: i64) -> Result<u64> {
    timeout.try_into().map_err(|_| thread.throw("java/lang/IllegalArgumentException", "timeout value is negative"))
}

fn yield_now(thread: &mut Thread) -> Result<()> {
    thread.blocking(std::thread::yield_now);
    Ok(())
}

fn sleep<const NANOS_PER_UNIT: u32>(thread: &mut Thread, units: i64) -> Result<()> {
    let units = check_timeout(thread, units)?;
    thread.sleep(Duration::from_nanos(units).saturating_mul(NANOS_PER_UNIT))
}

fn set_suspended<const SUSPENDED: bool>(thread: &mut Thread, target: &Root) -> Result<()> {
    thread.set_suspended(target, SUSPENDED);
    Ok(())
}

fn stop(thread: &mut Thread, target: &Root, exception: &Root) -> Result<()> {
    thread.stop_thread(target, exception);
    Ok(())
}

fn set_native_name(thread: &Thread, target: Obj<'_>, name: String) {
    if thread.carrier_thread() == Some(target) {
        system::name_thread(&name);
    }
}

fn all_threads(thread: &mut Thread) -> Result<Handle> {
    let threads = thread.all_java_threads();
    thread.new_array_with(thread.known().thread, threads, |_, object| Ok(Some(object)))
}

/// The frames of each `java.lang.Thread`, all at one moment; `None` for one that is not running.
fn traces_of(thread: &mut Thread, targets: &[Option<Handle>]) -> Vec<Option<StackTrace>> {
    let limit = thread.vm().options.max_trace_depth;
    thread.stop_the_world(|stopped| {
        let trace_of = |target: &Root| stopped.thread_of(target).map(|running| StackTrace::of(running, limit));
        targets.iter().map(|target| trace_of(target.as_deref()?)).collect()
    })
}

fn dump_threads(thread: &mut Thread, targets: &Root) -> Result<Handle> {
    let targets = thread.get(targets);
    let targets: Vec<_> = (0..targets.length()).map(|index| targets.element(index).map(Obj::handle)).collect();
    let (traces, class) = (traces_of(thread, &targets), thread.boot_class("[Ljava/lang/StackTraceElement;")?);
    thread.new_array_with(class, traces, |thread, trace| trace.map(|trace| trace.to_array(thread)).transpose())
}

fn stack_trace(thread: &mut Thread, target: &Root) -> Result<Option<Handle>> {
    let target = Some(thread.get(target).handle());
    traces_of(thread, &[target]).pop().flatten().map(|trace| trace.to_array(thread)).transpose()
}
