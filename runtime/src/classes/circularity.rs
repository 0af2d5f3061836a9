//! Finding a class that is its own supertype, even when two threads each load a part of the cycle.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use merapi_classloader::{ClassRef, LoaderRef, names};
use parking_lot::Mutex;

use crate::{Result, Thread};

/// A thread is loading `supertype` for the class that `loader` defines as `name`.
#[derive(Clone, PartialEq)]
struct Derivation {
    thread: i32,
    loader: LoaderRef,
    name: Box<[u8]>,
    supertype: Box<[u8]>,
}

#[derive(Default)]
pub(crate) struct Derivations {
    open: Mutex<Vec<Derivation>>,
    count: AtomicUsize,
}

impl Thread {
    /// Loads a direct supertype of the class that `loader` is defining as `name`.
    pub(super) fn load_supertype(&mut self, loader: LoaderRef, name: &[u8], supertype: &[u8]) -> Result<ClassRef> {
        if let Some(class) = loader.find(supertype) {
            return Ok(class);
        }
        let Derivations { open, count } = &self.vm().derivations;
        let own = Derivation { thread: self.os_id(), loader, name: name.into(), supertype: supertype.into() };
        if open.lock().contains(&own) {
            return Err(self.throw("java/lang/ClassCircularityError", names::text(name)));
        }
        open.lock().push(own.clone());
        count.fetch_add(1, Relaxed);
        let loaded = self.load_class(loader, supertype);
        count.fetch_sub(1, Relaxed);
        open.lock().retain(|other| *other != own);
        loaded
    }

    /// If some thread is loading a supertype for `name`, loads that too. Around a cycle this comes back to the same
    /// class and throws, where asking the loader would wait for a lock that the other thread never releases.
    pub(super) fn follow_derivation(&mut self, loader: LoaderRef, name: &[u8]) -> Result<()> {
        let Derivations { open, count } = &self.vm().derivations;
        let find = || open.lock().iter().find(|other| other.loader == loader && *other.name == *name).cloned();
        match (count.load(Relaxed) != 0).then(find).flatten() {
            Some(other) => {
                // A loader that is not parallel-capable lets a second thread in only by waiting on itself.
                self.loader_object(loader).map(|object| self.notify(object, true));
                self.load_supertype(loader, &other.name, &other.supertype).map(drop)
            }
            None => Ok(()),
        }
    }
}
