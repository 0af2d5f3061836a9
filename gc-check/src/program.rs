//! The kit as a collector's host: threads, their roots, and a safepoint protocol made of one reader-writer lock.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use merapi_memory::{BackgroundTask, Heap, Host, Mutator, Ref, RootVisitor, Slot, World, verify_heap};
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::kinds::Shapes;
use crate::model::ALL_ROOTS;
use crate::script::{MUTATORS, ROOTS};

/// The soft reference clock, which stands still.
pub(crate) const NOW: i64 = 1 << 40;

/// What one script has to itself.
pub(crate) struct Tenant {
    pub(crate) mutators: [Mutator; MUTATORS as usize],
    pub(crate) roots: [Slot; ALL_ROOTS],
    pub(crate) weak_roots: [Slot; ROOTS as usize],
}

/// A heap and everything that uses it.
pub(crate) struct Program {
    pub(crate) heap: Heap,
    pub(crate) shapes: Shapes,
    pub(crate) tenants: Vec<Tenant>,
    pub(crate) pending: Slot,
    pub(crate) pauses: AtomicU64,
    /// The first fault that any thread found. The others stop when they see it.
    pub(crate) fault: Mutex<Option<String>>,
    /// Held for reading by every running thread, and for writing by a pause.
    running: RwLock<()>,
    /// Itself, if concurrent steps are to run on a thread of their own.
    background: Option<Weak<Self>>,
}

impl Program {
    /// With more than one tenant, each runs on its own thread, and so do concurrent steps.
    pub(crate) fn new(heap: Heap, tenants: usize) -> Arc<Self> {
        let tenant = |_| Tenant {
            mutators: std::array::from_fn(|_| heap.new_mutator()),
            roots: Default::default(),
            weak_roots: Default::default(),
        };
        let tenants: Vec<_> = (0..tenants).map(tenant).collect();
        tenants.iter().flat_map(|tenant| &tenant.mutators).for_each(|mutator| heap.attach(mutator));
        Arc::new_cyclic(|this| Self {
            shapes: Shapes::new(heap.shapes()),
            heap,
            background: (tenants.len() > 1).then(|| this.clone()),
            tenants,
            pending: Slot::default(),
            pauses: AtomicU64::new(0),
            fault: Mutex::default(),
            running: RwLock::default(),
        })
    }

    pub(crate) fn is_threaded(&self) -> bool {
        self.background.is_some()
    }

    /// Unwinds if the heap is corrupt, as the collector must not go on to trace it.
    fn verify(&self, when: &str) {
        let known = self.fault.lock().clone();
        let found = || {
            verify_heap(self.heap.collector(), self.heap.shapes(), self)
                .err()
                .map(|fault| format!("{when} a pause, {fault}"))
        };
        if let Some(fault) = known.or_else(found) {
            self.fault.lock().get_or_insert_with(|| fault.clone());
            std::panic::resume_unwind(Box::new(fault));
        }
    }

    fn stop(&self, operation: &mut dyn FnMut(&dyn World)) -> RwLockWriteGuard<'_, ()> {
        let stopped = self.running.write();
        self.verify("before");
        operation(self);
        self.verify("after");
        self.pauses.fetch_add(1, Ordering::Relaxed);
        stopped
    }

    fn spawn(&self, task: BackgroundTask) -> bool {
        let host = self.background.clone().map(BackgroundHost);
        host.map(|host| std::thread::spawn(move || task(&host))).is_some()
    }
}

impl World for Program {
    fn for_each_mutator(&self, visit: &mut dyn FnMut(&Mutator)) {
        self.tenants.iter().flat_map(|tenant| &tenant.mutators).for_each(visit);
    }

    fn root_tasks(&self) -> usize {
        2 * self.tenants.len() + 1
    }

    fn visit_roots(&self, task: usize, visit: &mut RootVisitor<'_>) {
        match self.tenants.get(task / 2) {
            Some(tenant) => visit(&tenant.roots[task % 2 * ALL_ROOTS / 2..][..ALL_ROOTS / 2]),
            None => visit(std::slice::from_ref(&self.pending)),
        }
    }

    fn visit_weak_roots(&self, visit: &mut RootVisitor<'_>) {
        self.tenants.iter().for_each(|tenant| visit(&tenant.weak_roots));
    }

    fn swap_pending_references(&self, head: Ref) -> Option<Ref> {
        self.pending.swap(Some(head))
    }

    fn soft_reference_clock(&self) -> i64 {
        NOW
    }
}

/// A running thread.
pub(crate) struct ThreadHost<'a> {
    program: &'a Program,
    running: RefCell<Option<RwLockReadGuard<'a, ()>>>,
}

impl<'a> ThreadHost<'a> {
    pub(crate) fn new(program: &'a Program) -> Self {
        Self { program, running: RefCell::new(Some(program.running.read())) }
    }

    /// A safepoint: lets a pause that is waiting run.
    pub(crate) fn poll(&self) {
        self.running.borrow_mut().iter_mut().for_each(RwLockReadGuard::bump);
    }
}

// SAFETY: a pause holds the lock for writing, which no thread that touches the heap allows.
unsafe impl Host for ThreadHost<'_> {
    fn stop_the_world(&self, _name: &'static str, operation: &mut dyn FnMut(&dyn World)) {
        self.running.take();
        self.running.replace(Some(RwLockWriteGuard::downgrade(self.program.stop(operation))));
    }

    fn blocking(&self, wait: &mut dyn FnMut()) {
        self.running.take();
        wait();
        self.running.replace(Some(self.program.running.read()));
    }

    fn spawn_background(&self, _name: &'static str, task: BackgroundTask) -> bool {
        self.program.spawn(task)
    }
}

struct BackgroundHost(Weak<Program>);

// SAFETY: as for `ThreadHost`.
unsafe impl Host for BackgroundHost {
    fn stop_the_world(&self, _name: &'static str, operation: &mut dyn FnMut(&dyn World)) {
        match self.0.upgrade() {
            Some(program) => drop(program.stop(operation)),
            // The program has ended, and this thread has nothing left to do.
            None => std::panic::resume_unwind(Box::new(())),
        }
    }

    fn blocking(&self, wait: &mut dyn FnMut()) {
        wait();
    }

    fn spawn_background(&self, _name: &'static str, task: BackgroundTask) -> bool {
        self.0.upgrade().is_some_and(|program| program.spawn(task))
    }
}
