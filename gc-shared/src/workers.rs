//! A heap's helper threads, which start on first use.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use rayon::{ThreadPool, ThreadPoolBuilder};

type Job<'a> = &'a (dyn Fn() + Sync);

/// Lends a job to helpers, and takes it back once those that started it have finished.
struct Loan(Arc<RwLock<Option<Job<'static>>>>);

impl Drop for Loan {
    fn drop(&mut self) {
        let mut waits = 0;
        while self.0.try_write().map(|mut job| *job = None).is_none() {
            back_off(&mut waits);
        }
    }
}

/// Waits a moment: spinning at first, as the other side is usually about to finish, and then leaving it the CPU.
pub(crate) fn back_off(waits: &mut u32) {
    *waits = waits.saturating_add(1);
    if *waits < 200 { std::hint::spin_loop() } else { std::thread::yield_now() }
}

/// The calling thread and a pool of helpers.
pub struct Workers {
    name: &'static str,
    count: usize,
    pool: OnceLock<Option<ThreadPool>>,
}

impl Workers {
    /// A team of `count`, the caller included. Its threads are named `name#1` and so on.
    pub fn new(name: &'static str, count: usize) -> Self {
        Self { name, count, pool: OnceLock::new() }
    }

    /// The size of the team.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The helpers, unless the system refuses to start them, in which case the caller does all the work.
    fn pool(&self) -> Option<&ThreadPool> {
        let name = self.name;
        let builder =
            || ThreadPoolBuilder::new().num_threads(self.count - 1).thread_name(move |n| format!("{name}#{}", n + 1));
        self.pool.get_or_init(|| builder().build().ok()).as_ref()
    }

    /// Runs `job` on this thread and on up to `workers - 1` helpers.
    ///
    /// A helper that wakes after this thread has finished does not run it, and nobody waits for that helper. So the job
    /// must claim its work as it goes.
    pub fn run(&self, workers: usize, job: Job<'_>) {
        let helpers = workers.min(self.count).saturating_sub(1);
        let Some(pool) = (helpers > 0).then(|| self.pool()).flatten() else { return job() };
        // SAFETY: helpers use the job only under the read lock, and dropping the loan removes it under the write lock
        // before this function returns or unwinds.
        let loan = Loan(Arc::new(RwLock::new(Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) }))));
        for _ in 0..helpers {
            let lent = Arc::clone(&loan.0);
            pool.spawn(move || {
                // The others would wait for ever for a helper that died with work in hand.
                if lent.read().is_some_and(|job| catch_unwind(AssertUnwindSafe(job)).is_err()) {
                    std::process::abort();
                }
            });
        }
        job();
    }

    /// Runs `task` for each number below `tasks`. They are started in order.
    pub fn for_each(&self, workers: usize, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        let claims = Claims::new(tasks);
        self.run(workers.min(tasks), &|| std::iter::from_fn(|| claims.next()).for_each(task));
    }
}

/// Hands out the numbers below a limit, each once.
pub(crate) struct Claims {
    next: AtomicUsize,
    limit: usize,
}

impl Claims {
    pub(crate) fn new(limit: usize) -> Self {
        Self { next: AtomicUsize::new(0), limit }
    }

    pub(crate) fn next(&self) -> Option<usize> {
        Some(self.next.fetch_add(1, Ordering::Relaxed)).filter(|&claim| claim < self.limit)
    }
}
