//! Jumps, conditional branches and switches. `c` is the distance to the target.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use merapi_bytecode::SwitchTable;

use super::arithmetic::Ordered;
use super::values::Source;
use crate::op::{Chain, Dispatch, Exit, Op, Registers, Step};

/// Goes on with `Next` at the target of a backward branch, which uses fuel.
#[inline(always)]
fn loop_back<Next: Chain>(at_target: Registers) -> Exit {
    if at_target.burn() { at_target.leave::<{ Exit::LoopedLast as u32 }>() } else { Next::go(at_target) }
}

/// Takes a branch whose direction is known only from its distance.
#[inline(always)]
fn jump_either_way(r: Registers, distance: u32) -> Exit {
    if distance as i32 > 0 { Dispatch::go(r.jumped(distance)) } else { loop_back::<Dispatch>(r.jumped(distance)) }
}

/// A forward jump. What follows it statically is its target.
pub(crate) struct Jump;

impl Step for Jump {
    #[inline(always)]
    fn run<Next: Chain>(r: Registers) -> Exit {
        Next::go(r.jumped(r.c()))
    }
}

/// A backward jump. What follows it statically is its target.
pub(crate) struct Loop;

impl Step for Loop {
    #[inline(always)]
    fn run<Next: Chain>(r: Registers) -> Exit {
        loop_back::<Next>(r.jumped(r.c()))
    }
}

pub(crate) trait Test {
    fn holds(r: Registers) -> bool;
}

macro_rules! tests {
    ($($(#[$doc:meta])* $name:ident |$r:ident| $holds:expr;)*) => {$(
        $(#[$doc])*
        pub(crate) struct $name;

        impl Test for $name {
            #[inline(always)]
            fn holds($r: Registers) -> bool {
                $holds
            }
        }
    )*};
}

tests! {
    Equal |r| r.get::<i32>(r.a()) == r.get::<i32>(r.b());
    Unequal |r| r.get::<i32>(r.a()) != r.get::<i32>(r.b());
    Less |r| r.get::<i32>(r.a()) < r.get::<i32>(r.b());
    NotLess |r| r.get::<i32>(r.a()) >= r.get::<i32>(r.b());
    /// Every comparison with a constant: the low half of `wide` starts a range, which may wrap round, and the high half
    /// is its length.
    InRange |r| r.get::<u32>(r.a()).wrapping_sub(r.wide() as u32) < (r.wide() >> 32) as u32;
}

/// Compares `long`s, `float`s or `double`s. The top of `wide` has a bit for each outcome that takes the branch, and the
/// low half is an immediate.
pub(crate) struct Outcome<T, S>(PhantomData<(T, S)>);

/// The place in `wide` of the bit for "less". "Equal", "greater" and "unordered" follow.
pub(crate) const OUTCOME_SHIFT: u32 = 60;

impl<T: Ordered, S: Source> Test for Outcome<T, S> {
    #[inline(always)]
    fn holds(r: Registers) -> bool {
        let right = S::read_narrow::<T>(r, r.b().into());
        let outcome = r.get::<T>(r.a()).partial_cmp(&right).map_or(3, |order| (order as i32 + 1) as u32);
        r.wide() >> (OUTCOME_SHIFT + outcome) & 1 != 0
    }
}

/// A branch that is known to go forward, or that may go either way.
pub(crate) struct Branch<T, const FORWARD: bool>(PhantomData<T>);

impl<T: Test, const FORWARD: bool> Step for Branch<T, FORWARD> {
    #[inline(always)]
    fn run<Next: Chain>(r: Registers) -> Exit {
        if !T::holds(r) {
            return Next::go(r.advanced());
        }
        // SAFETY: emits nothing. It keeps the optimiser from choosing `ip` with a conditional move, which would make
        // every later instruction wait for the comparison.
        unsafe { std::arch::asm!("", options(nomem, nostack, preserves_flags)) };
        if FORWARD { Dispatch::go(r.jumped(r.c())) } else { jump_either_way(r, r.c()) }
    }
}

/// `wide` is the table, and `c` the instruction's own index.
pub(crate) struct Switch;

impl Step for Switch {
    #[inline(always)]
    fn run<Next: Chain>(r: Registers) -> Exit {
        // SAFETY: the table belongs to the register form, which lasts as long as the threaded code.
        let target = unsafe { &*(r.wide() as *const SwitchTable) }.target(r.get(r.b()));
        jump_either_way(r, u32::from(target).wrapping_sub(r.c()).wrapping_mul(size_of::<Op>() as u32))
    }
}
