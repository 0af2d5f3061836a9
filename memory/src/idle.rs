//! Collects once when the program falls idle, so that a heap which has grown can shrink.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::{Cause, Collector, Events, HeapContext, Host};

/// A program that allocates less than this in a whole period is idle.
const QUIET_BYTES: usize = 1 << 20;

/// The thread that watches for idleness. It starts once the heap has been collected, so short programs never have it.
#[derive(Default)]
pub(crate) struct IdleWatch {
    has_started: AtomicBool,
}

impl IdleWatch {
    pub(crate) fn start_if_due(&self, host: &dyn Host, context: &HeapContext, collector: &Arc<dyn Collector>) {
        let config = &context.config;
        let Some(period) = config.idle_period.filter(|_| config.starting_bytes() < config.max_bytes) else { return };
        if context.events.count() > 0 && !self.has_started.load(Relaxed) && !self.has_started.swap(true, Relaxed) {
            let (events, collector, floor) =
                (context.events.clone(), Arc::downgrade(collector), config.starting_bytes());
            host.spawn_background("Idle GC", Box::new(move |host| _ = watch(host, &events, &collector, period, floor)));
        }
    }
}

/// Runs until the heap is dropped. It leaves one alone that is no larger than `floor`.
fn watch(host: &dyn Host, events: &Events, heap: &Weak<dyn Collector>, period: Duration, floor: usize) -> Option<()> {
    let look = || {
        let usages = heap.upgrade()?.pools().into_iter().map(|pool| pool.usage);
        let (used, committed) = usages.fold((0, 0), |sum, usage| (sum.0 + usage.used, sum.1 + usage.committed));
        Some((events.count(), used, committed))
    };
    // The count of collections when the heap was last tidied. Only the program's own make it worth doing again.
    let mut tidied_at = None;
    loop {
        let (count, used, _) = look()?;
        std::thread::sleep(period);
        let (new_count, new_used, committed) = look()?;
        if new_count == count && new_used < used + QUIET_BYTES && committed > floor && tidied_at != Some(count) {
            heap.upgrade()?.collect(host, Cause::IDLE);
            tidied_at = Some(events.count());
        }
    }
}
