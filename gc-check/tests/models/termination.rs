//! Workers share a trace, and stop exactly when it is done.

#[path = "../../../gc-shared/src/work_pool/sharing.rs"]
mod sharing;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use shuttle::sync::atomic::AtomicBool;

use self::sharing::WorkPool;
use crate::{explore, race};

/// Shuttle's mutex, with the interface of the one that the pool is written for.
struct Mutex<T>(shuttle::sync::Mutex<T>);

impl<T> Mutex<T> {
    fn new(value: T) -> Self {
        Self(shuttle::sync::Mutex::new(value))
    }

    fn lock(&self) -> shuttle::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }

    fn into_inner(self) -> T {
        self.0.into_inner().unwrap()
    }
}

fn back_off(_waits: &mut u32) {
    shuttle::thread::yield_now();
}

/// Task `n` of a binary tree leads to `2n` and `2n + 1`.
const TASKS: u32 = 15;

/// Traces the tree on three workers, and returns the tasks that were done and those that were left.
fn trace(budget: usize) -> (Vec<u32>, Vec<u32>) {
    let shared = Arc::new((WorkPool::new(Vec::new()), AtomicBool::new(false)));
    let results = race(3, {
        let shared = Arc::clone(&shared);
        move |_| {
            let ((pool, root_is_claimed), mut done) = (&*shared, Vec::new());
            pool.join();
            let mut stack = Vec::from_iter((!root_is_claimed.swap(true, SeqCst)).then_some(1));
            while done.len() < budget && (!stack.is_empty() || pool.refill(&mut stack)) {
                let task = stack.pop().unwrap();
                stack.extend([2 * task, 2 * task + 1].into_iter().filter(|&next| next <= TASKS));
                done.push(task);
                pool.share(&mut stack);
            }
            if done.len() == budget {
                pool.leave();
            }
            (done, stack)
        }
    });
    let (done, left): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    (done.concat(), [left, Arc::into_inner(shared).unwrap().0.into_packets()].concat().concat())
}

#[test]
fn every_task_is_done_once_and_every_worker_stops() {
    explore(3000, || {
        let (mut done, left) = trace(usize::MAX);
        done.sort_unstable();
        assert_eq!((done, left), ((1..=TASKS).collect(), Vec::new()));
    });
}

#[test]
fn workers_that_run_out_of_budget_lose_no_task_and_strand_no_worker() {
    explore(3000, || {
        let (done, left) = trace(3);
        let mut found = [&done[..], &left].concat();
        found.sort_unstable();
        assert_eq!(found, (1..=TASKS).filter(|task| *task == 1 || done.contains(&(task / 2))).collect::<Vec<_>>());
    });
}
