//! The VM's own protocols between threads, run under shuttle's schedulers.
//!
//! Shuttle explores interleavings of sequentially consistent operations. It does not explore weaker orderings.

mod header;
mod safepoint;
mod termination;

use shuttle::Runner;
use shuttle::scheduler::RandomScheduler;

/// Runs a model that is too large to exhaust under this many seeded schedules.
fn explore(schedules: usize, model: impl Fn() + Send + Sync + 'static) {
    Runner::new(RandomScheduler::new_from_seed(1, schedules), shuttle::Config::default()).run(model);
}

/// Runs `count` threads, and returns their results.
fn race<R: Send + 'static>(count: usize, body: impl Fn(usize) -> R + Clone + Send + 'static) -> Vec<R> {
    let spawn = |index| {
        let body = body.clone();
        shuttle::thread::spawn(move || body(index))
    };
    (0..count).map(spawn).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
}
