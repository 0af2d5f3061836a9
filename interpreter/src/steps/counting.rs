//! Steps that count what their instruction is about to do. A warm method's handlers have them in front.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use merapi_bytecode::Index;
use merapi_runtime::Counts;

use super::branches::{Branch, Test};
use crate::op::{Chain, Exit, Registers, Step};
use crate::threading::Threaded;

/// The counters of the running method, and the instruction's index.
#[inline(always)]
fn counts_at(r: Registers) -> Option<(&'static Counts, Index)> {
    // SAFETY: `top` is the record of the running method, and only a method that has threaded code runs.
    let threaded = unsafe { Threaded::of_running((*r.top).method?) }?;
    Some((threaded.counts()?, threaded.index_of(r.ip.cast())))
}

/// Counts the side that the branch `B` takes.
pub(crate) struct CountSide<B>(PhantomData<B>);

impl<T: Test, const FORWARD: bool> Step for CountSide<Branch<T, FORWARD>> {
    #[inline(always)]
    fn run<Next: Chain>(r: Registers) -> Exit {
        if let Some(counts) = counts_at(r).and_then(|(counts, at)| counts.branch(at)) {
            counts.note(T::holds(r));
        }
        Next::go(r)
    }
}

/// Counts the class of the object in slot `b`.
pub(crate) struct CountClass;

impl Step for CountClass {
    #[inline(always)]
    fn run<Next: Chain>(r: Registers) -> Exit {
        if let Some((counts, object)) = counts_at(r).and_then(|(counts, at)| counts.classes(at)).zip(r.object(r.b())) {
            counts.note(object.shape());
        }
        Next::go(r)
    }
}
