//! Looking at the whole heap, for dumps and histograms.
#![allow(unsafe_code)]

use merapi_classloader::ClassRef;
use merapi_memory::{Object, Slot, World};

use super::host::Pause;
use crate::{Obj, Stopped, Thread};

/// The heap and its roots, while the world is stopped.
pub struct Inspection<'a> {
    stopped: &'a Stopped<'a>,
    pause: Pause<'a>,
    reader: &'a Thread,
}

impl Thread {
    /// Stops the world and runs `action`.
    pub fn inspect_heap<R>(&mut self, action: impl FnOnce(&Inspection<'_>) -> R) -> R {
        self.stop_shared(|stopped| action(&Inspection { stopped, pause: Pause::new(self.vm(), stopped), reader: self }))
    }
}

impl Inspection<'_> {
    /// The inspecting thread, with which to read objects.
    pub fn reader(&self) -> &Thread {
        self.reader
    }

    /// Every thread.
    pub fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.stopped.threads()
    }

    /// Visits every object of a loaded class that has not been freed. A dead one's references may lead nowhere.
    pub fn for_each_object(&self, mut visit: impl FnMut(ClassRef, Object)) {
        let vm = self.reader.vm();
        vm.heap().collector().for_each_object(&self.pause, &mut |object| {
            vm.registry.class(object.shape()).into_iter().for_each(|class| visit(class, object));
        });
    }

    /// Visits the strong roots that belong to no thread.
    pub fn for_each_global_root(&self, visit: impl FnMut(Obj<'_>)) {
        self.for_each_root(Pause::GLOBAL_TASK, visit);
    }

    /// Visits the roots of one of the threads.
    pub fn for_each_root_of(&self, thread: &Thread, visit: impl FnMut(Obj<'_>)) {
        if let Some(index) = self.threads().position(|other| std::ptr::eq(other, thread)) {
            self.for_each_root(Pause::GLOBAL_TASK + 1 + index, visit);
        }
    }

    fn for_each_root(&self, task: usize, mut visit: impl FnMut(Obj<'_>)) {
        // SAFETY: the reference comes from a strong root, and nothing can collect meanwhile.
        let wrap = |reference| unsafe { self.reader.wrap(reference) };
        self.pause.visit_roots(task, &mut |slots| slots.iter().filter_map(Slot::get).map(wrap).for_each(&mut visit));
    }
}
