//! `ScopedMemoryAccess`: closing memory that several threads share.

use merapi_classloader::Annotation;
use merapi_runtime::{Result, Root, Thread};

use crate::binding::{Binding, NativeClass, class, full, ignored};

pub(super) const NATIVES: &[NativeClass] = &[class("jdk/internal/misc/ScopedMemoryAccess", ACCESS)];

const ACCESS: &[Binding] = &[
    ignored("registerNatives"),
    full("closeScope0", |thread: &mut Thread, _: &Root, _scope: &Root| await_accesses(thread).map(|()| true)),
    full("closeScope0", |thread: &mut Thread, _: &Root, _scope: &Root, _error: &Root| {
        await_accesses(thread).map(|()| true)
    }),
    full("closeScope0", |thread: &mut Thread, _: &Root, _scope: &Root, _error: &Root| await_accesses(thread)),
];

/// The scope is already marked, so no new access passes its check. Waits for those that may have passed it.
fn await_accesses(thread: &mut Thread) -> Result<()> {
    let is_accessing =
        |other: &&Thread| other.find_frame(|frame| frame.method.has(Annotation::Scoped).then_some(())).is_some();
    let accessing = |thread: &mut Thread| -> Vec<i32> {
        thread.stop_the_world(|stopped| stopped.threads().filter(is_accessing).map(Thread::os_id).collect())
    };
    let mut awaited = accessing(thread);
    while !awaited.is_empty() {
        thread.blocking(std::thread::yield_now);
        let still = accessing(thread);
        awaited.retain(|id| still.contains(id));
    }
    Ok(())
}
