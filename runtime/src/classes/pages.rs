//! Giving back the pages of the runtime image and of the start-up cache, most of which are read only once.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Vm;

/// A program with fewer classes has touched too little to pay for reading some of it again.
const FEWEST_CLASSES: u64 = 900;
const CLASSES_PER_RELEASE: u64 = 100;

/// How many classes had been loaded at the last release.
#[derive(Default)]
struct LastRelease(AtomicU64);

impl Vm {
    /// Does so if many classes have been loaded since the last time.
    pub(crate) fn release_class_pages(&'static self) {
        let ((loaded, _), LastRelease(last)) = (self.registry.counts(), self.extension());
        if loaded >= FEWEST_CLASSES.max(last.load(Relaxed) + CLASSES_PER_RELEASE) {
            last.store(loaded, Relaxed);
            self.parts.sources.image.release_pages();
            self.cache().inspect(|cache| cache.release_pages());
        }
    }
}
