//! A tracing worker's supply of work.
#![allow(unsafe_code)]

mod sharing;

use std::sync::atomic::AtomicBool;

use merapi_memory::{Object, Shape, Slot};
use parking_lot::Mutex;

pub(crate) use self::sharing::WorkPool;
use crate::workers::back_off;

/// Pushes a task for some of an object's near fields, with no branch on their values to mispredict.
/// `judge` gives the task and says whether it is wanted.
#[inline(always)]
pub(crate) fn push_near_fields<T: Copy>(
    stack: &mut Vec<T>,
    object: Object,
    shape: Shape,
    judge: impl Fn(&'static Slot) -> (T, bool),
) {
    stack.reserve(u64::BITS as usize);
    let (tasks, mut length) = (stack.as_mut_ptr(), stack.len());
    // SAFETY: the shape is the object's. It has fewer than 64 near fields, so there is room for each task, which is
    // written before it is counted.
    unsafe {
        for offset in shape.near_fields() {
            let (task, is_wanted) = judge(object.slot(offset));
            tasks.add(length).write(task);
            length += usize::from(is_wanted);
        }
        stack.set_len(length);
    }
}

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
