//! The VM as a collector sees it.
#![allow(unsafe_code)]

use std::ops::ControlFlow;
use std::slice;
use std::time::Instant;

use merapi_memory::{BackgroundTask, Host, Mutator, Ref, RootVisitor, Slot, World};

use crate::{Stopped, Thread, Vm};

/// The host of one thread: a mutator, or a collector's own.
pub(crate) struct ThreadHost<'t> {
    vm: &'static Vm,
    thread: Option<&'t Thread>,
}

impl<'t> ThreadHost<'t> {
    /// The caller must have the thread exclusively, as using the host may collect.
    pub(super) fn mutator(thread: &'t Thread) -> Self {
        ThreadHost { vm: thread.vm(), thread: Some(thread) }
    }
}

// SAFETY: a stop leaves every other thread in a safe region, and `Pause` reports all their roots and the VM's.
unsafe impl Host for ThreadHost<'_> {
    fn stop_the_world(&self, name: &'static str, operation: &mut dyn FnMut(&dyn World)) {
        let vm = self.vm;
        let run = |stopped: &Stopped<'_>| {
            let began = Instant::now();
            operation(&Pause::new(vm, stopped));
            vm.unload_dead_classes(stopped);
            vm.pending_references.after_pause(vm, stopped);
            if let Some(listener) = vm.stop_listener.get() {
                listener(name, stopped, began.elapsed());
            }
        };
        match self.thread {
            Some(thread) => thread.stop_shared(run),
            None => vm.safepoints.stop(None, run),
        }
        vm.release_class_pages();
    }

    fn blocking(&self, wait: &mut dyn FnMut()) {
        // SAFETY: whoever made this host has the thread exclusively, and `wait` touches no object.
        unsafe {
            self.thread.inspect(|thread| thread.enter_safe_region());
            wait();
            self.thread.inspect(|thread| thread.leave_safe_region());
        }
    }

    fn spawn_background(&self, name: &'static str, task: BackgroundTask) -> bool {
        let vm = self.vm;
        std::thread::Builder::new().name(name.to_owned()).spawn(move || task(&ThreadHost { vm, thread: None })).is_ok()
    }
}

pub(super) struct Pause<'a> {
    vm: &'static Vm,
    threads: Vec<&'a Thread>,
    /// Copies of the mirrors of the classes that have frames and could otherwise be unloaded.
    running_classes: Vec<Slot>,
}

// SAFETY: the threads are stopped, and each task visits another one.
unsafe impl Sync for Pause<'_> {}

impl<'a> Pause<'a> {
    /// The task of the roots that belong to no thread. One for each thread follows.
    pub(super) const GLOBAL_TASK: usize = 0;

    pub(super) fn new(vm: &'static Vm, stopped: &'a Stopped<'_>) -> Self {
        let threads: Vec<&Thread> = stopped.threads().collect();
        let mut running_classes: Vec<Slot> = Vec::new();
        for thread in &threads {
            let _ = thread.walk_frames(|frame| {
                let class = frame.method.class;
                let mirror = class.mirror.get().filter(|_| !class.arena.is_permanent()).and_then(Slot::get);
                if mirror.is_some() && running_classes.last().is_none_or(|last| last.get() != mirror) {
                    running_classes.push(Slot::new(mirror));
                }
                ControlFlow::Continue(())
            });
        }
        Pause { vm, threads, running_classes }
    }
}

impl World for Pause<'_> {
    fn for_each_mutator(&self, visit: &mut dyn FnMut(&Mutator)) {
        self.threads.iter().for_each(|thread| visit(thread.mutator()));
    }

    fn root_tasks(&self) -> usize {
        1 + self.threads.len()
    }

    fn visit_roots(&self, task: usize, visit: &mut RootVisitor<'_>) {
        let Some(thread) = task.checked_sub(1).map(|index| self.threads[index]) else {
            self.vm.strong_roots.visit(visit);
            visit(&self.running_classes);
            return visit(slice::from_ref(&self.vm.pending_references.head));
        };
        let peer = thread.peer;
        for slot in [
            &thread.exception,
            &thread.current,
            &thread.scoped_value_cache,
            &thread.stop_exception,
            &peer.object,
            &peer.awaited,
        ] {
            visit(slice::from_ref(slot));
        }
        thread.handles.visit(visit);
        thread.locks.with_entries(|entries| entries.iter().for_each(|entry| visit(slice::from_ref(&entry.object))));
        thread.visit_frame_roots(visit);
    }

    fn visit_weak_roots(&self, visit: &mut RootVisitor<'_>) {
        self.vm.weak_roots.visit(visit);
    }

    fn swap_pending_references(&self, head: Ref) -> Option<Ref> {
        self.vm.pending_references.head.swap(Some(head))
    }

    fn soft_reference_clock(&self) -> i64 {
        self.vm.pending_references.clock()
    }
}
