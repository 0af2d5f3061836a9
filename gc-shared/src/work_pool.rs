//! A tracing worker's supply of work.

mod sharing;

use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

pub(crate) use self::sharing::WorkPool;
use crate::workers::back_off;

/// A short queue between a worker's stack and its work, which gives each prefetch time to arrive.
pub(crate) struct Pipeline<T> {
    tasks: [Option<T>; PIPELINE_DEPTH],
    head: usize,
    tail: usize,
}

const PIPELINE_DEPTH: usize = 8;

impl<T: Copy> Pipeline<T> {
    pub(crate) fn new() -> Self {
        Self { tasks: [None; PIPELINE_DEPTH], head: 0, tail: 0 }
    }

    /// Tops the queue up from `stack`, calling `prefetch` for each newcomer, and takes the oldest task.
    #[inline(always)]
    pub(crate) fn next(&mut self, stack: &mut Vec<T>, prefetch: impl Fn(T)) -> Option<T> {
        while self.tail - self.head < PIPELINE_DEPTH {
            let Some(task) = stack.pop() else { break };
            prefetch(task);
            self.tasks[self.tail % PIPELINE_DEPTH] = Some(task);
            self.tail += 1;
        }
        self.take()
    }

    #[inline(always)]
    pub(crate) fn take(&mut self) -> Option<T> {
        if self.head == self.tail {
            return None;
        }
        self.head += 1;
        self.tasks[(self.head - 1) % PIPELINE_DEPTH]
    }
}
