//! A tracing worker's supply of work.

mod sharing;

use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

pub(crate) use self::sharing::WorkPool;
use crate::workers::back_off;

const PIPELINE_DEPTH: usize = 8;

/// A short queue between a worker's stack and its work, which gives each prefetch time to arrive.
pub(crate) struct Pipeline<T> {
    tasks: [T; PIPELINE_DEPTH],
    head: usize,
    tail: usize,
}

impl<T: Copy> Pipeline<T> {
    /// An empty queue, if there is any work on `stack` for it.
    #[inline(always)]
    pub(crate) fn over(stack: &[T]) -> Option<Self> {
        Some(Self { tasks: [*stack.first()?; PIPELINE_DEPTH], head: 0, tail: 0 })
    }

    /// Tops the queue up from `stack`, calling `prefetch` for each newcomer, and takes the oldest task.
    #[inline(always)]
    pub(crate) fn next(&mut self, stack: &mut Vec<T>, prefetch: impl Fn(T)) -> Option<T> {
        while let Some(task) = stack.pop() {
            prefetch(task);
            self.tasks[self.tail % PIPELINE_DEPTH] = task;
            self.tail += 1;
            if self.tail - self.head == PIPELINE_DEPTH {
                break;
            }
        }
        self.take()
    }

    #[inline(always)]
    pub(crate) fn take(&mut self) -> Option<T> {
        (self.head != self.tail).then(|| {
            self.head += 1;
            self.tasks[(self.head - 1) % PIPELINE_DEPTH]
        })
    }
}
