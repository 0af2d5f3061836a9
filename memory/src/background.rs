//! The thread that takes a collector's concurrent steps. It starts when there is first something to do.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Condvar, Mutex};

use crate::{Collector, Host, Step};

#[derive(Default)]
struct State {
    started: bool,
    closed: bool,
}

#[derive(Default)]
pub(crate) struct Background {
    /// Set from a wake-up until the thread next looks for work, so that most wake-ups take no lock.
    woken: AtomicBool,
    state: Mutex<State>,
    changed: Condvar,
}

impl Background {
    pub(crate) fn wake(self: &Arc<Self>, host: &dyn Host, collector: &Arc<dyn Collector>) {
        if self.woken.load(Ordering::SeqCst) || self.woken.swap(true, Ordering::SeqCst) {
            return;
        }
        if std::mem::replace(&mut self.state.lock().started, true) {
            self.changed.notify_one();
        } else {
            let (this, collector) = (Arc::clone(self), Arc::downgrade(collector));
            host.spawn_background("Concurrent GC", Box::new(move |host| this.run(host, &collector)));
        }
    }

    pub(crate) fn close(&self) {
        self.state.lock().closed = true;
        self.changed.notify_one();
    }

    fn run(&self, host: &dyn Host, collector: &Weak<dyn Collector>) {
        while self.wait_for_work() {
            while let Some(step) = collector.upgrade().map(|collector| collector.concurrent_step(host)) {
                match step {
                    Step::Idle => break,
                    Step::More => {}
                    Step::Rest(duration) => std::thread::sleep(duration),
                }
            }
        }
    }

    fn wait_for_work(&self) -> bool {
        let mut state = self.state.lock();
        while !state.closed && !self.woken.swap(false, Ordering::SeqCst) {
            self.changed.wait(&mut state);
        }
        !state.closed
    }
}
