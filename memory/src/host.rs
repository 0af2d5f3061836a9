//! What a collector asks of the program that it serves.
#![allow(unsafe_code)]

use crate::{Mutator, Ref, Slot};

/// Receives root slots, a run at a time. Pass a lone slot with [`std::slice::from_ref`]. Null slots are skipped.
pub type RootVisitor<'a> = dyn FnMut(&[Slot]) + 'a;

/// The body of a collector's background thread.
pub type BackgroundTask = Box<dyn FnOnce(&dyn Host) + Send>;

/// The program, as the calling thread sees it. Collections run on the thread that asks for them.
///
/// # Safety
/// While the operation of [`Self::stop_the_world`] runs, no other operation does and no mutator touches the heap,
/// and its [`World`] reports every reference that the program holds.
pub unsafe trait Host {
    /// Stops all other mutators, runs `operation` once on this thread, and resumes them. `name` is for logs.
    ///
    /// Waiting for the right to stop the world is a safe region: other operations may run first.
    fn stop_the_world(&self, name: &'static str, operation: &mut dyn FnMut(&dyn World));

    /// Runs `wait`, which blocks and touches no object, in a safe region.
    fn blocking(&self, wait: &mut dyn FnMut());

    /// Starts a daemon thread that runs `task` with a host of its own, and says whether it did.
    ///
    /// That thread is no mutator: it has no roots and no pause waits for it. A host that starts none calls
    /// [`Heap::concurrent_step`](crate::Heap::concurrent_step) itself, or leaves the collector to its pauses.
    fn spawn_background(&self, name: &'static str, task: BackgroundTask) -> bool;
}

/// The stopped program. A collector may enumerate the roots several times in one pause, from any of its threads.
///
/// Each enumeration must report a slot exactly once, as either strong or weak: a sliding collector that saw one twice
/// would move it twice. A slot stays where it is until the pause ends.
pub trait World: Sync {
    /// Visits every attached mutator.
    fn for_each_mutator(&self, visit: &mut dyn FnMut(&Mutator));

    /// Into how many tasks the strong roots divide, such as one per thread and one per global table.
    fn root_tasks(&self) -> usize;

    /// Visits the strong roots of one task. Different tasks may be visited at once.
    fn visit_roots(&self, task: usize, visit: &mut RootVisitor<'_>);

    /// Visits the weak roots. The collector updates each, or clears it if its object is dead even to finalizers.
    fn visit_weak_roots(&self, visit: &mut RootVisitor<'_>);

    /// Makes `head` the start of the list of pending references, and returns the previous start, which the collector
    /// appends. The list is linked through `discovered`, and its start is one of the strong roots.
    fn swap_pending_references(&self, head: Ref) -> Option<Ref>;

    /// The clock that soft references are stamped from, in milliseconds. The host advances it after each pause.
    fn soft_reference_clock(&self) -> i64;
}
