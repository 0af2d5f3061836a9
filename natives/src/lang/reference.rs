//! `java.lang.ref`.

use merapi_runtime::{Obj, Result, Thread};

use crate::binding::{Binding, NativeClass, class, full, ignored, leaf};

pub(super) const NATIVES: &[NativeClass] = &[
    class("java/lang/ref/Reference", REFERENT),
    class("java/lang/ref/Reference", PENDING_LIST),
    class("java/lang/ref/PhantomReference", REFERENT),
    class("java/lang/ref/Finalizer", FINALIZER),
];

const REFERENT: &[Binding] = &[leaf("refersTo0", refers_to), leaf("clear0", clear)];

const PENDING_LIST: &[Binding] = &[
    leaf("getAndClearReferencePendingList", Thread::take_pending_references),
    leaf("hasReferencePendingList", Thread::has_pending_references),
    full("waitForReferencePendingList", await_pending),
];

const FINALIZER: &[Binding] =
    &[leaf("isFinalizationEnabled", |thread: &Thread| thread.vm().options.finalization), ignored("reportComplete")];

/// Compares without keeping the referent alive.
fn refers_to(thread: &Thread, reference: Obj<'_>, object: Option<Obj<'_>>) -> bool {
    thread.mutator().load(reference.slot(thread.known().referent)) == object.map(Obj::reference)
}

fn clear(thread: &Thread, reference: Obj<'_>) {
    thread.mutator().clear_referent(reference.slot(thread.known().referent));
}

fn await_pending(thread: &mut Thread) -> Result<()> {
    thread.await_pending_references();
    Ok(())
}
