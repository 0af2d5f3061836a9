//! Finds the counter of a loop.

use merapi_bytecode::{BinaryOp, Cond, Kind};

use super::Region;
use super::ranges::Sum;
use crate::ir::{BlockId, Op, Reason, Test, Value};

/// An `int` phi that steps by a constant towards an invariant limit, and leaves the loop there.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub phi: Value,
    pub step: i64,
    /// The loop goes on while the phi stands in this relation to the limit.
    pub cond: Cond,
    pub limit: Value,
    /// The block that ends with the test, and where it goes on and out.
    pub test: BlockId,
    pub body: BlockId,
    pub exit: BlockId,
}

impl Counter {
    /// How far the last value that the body can see is from the limit.
    pub fn last_offset(self) -> i64 {
        if matches!(self.cond, Cond::Le | Cond::Ge) { 0 } else { -self.step.signum() }
    }

    /// The test that excludes a limit.
    pub fn strict(self) -> Cond {
        if self.step > 0 { Cond::Lt } else { Cond::Gt }
    }
}

impl Region<'_> {
    pub(super) fn counter(&self) -> Option<Counter> {
        self.found.blocks.iter().filter(|&&block| self.runs_every_round(block)).find_map(|&test| {
            let branch = &self.graph[self.graph.terminator(test)];
            let (Op::Branch(Test::Compare(cond)), &[a, b]) = (branch.op, &branch.args[..]) else { return None };
            let successors = &self.graph[test].successors;
            let stays = successors.iter().position(|successor| self.found.blocks.contains(successor))?;
            let (body, exit) = (successors[stays], successors[1 - stays]);
            let cond = if stays == 0 { cond } else { cond.negated(Kind::Int) };
            let (phi, limit, cond) = if self.is_invariant(b) { (a, b, cond) } else { (b, a, cond.swapped()) };
            let step = self.step_of(phi).filter(|_| self.is_invariant(limit))?;
            let approaches = match cond {
                Cond::Lt | Cond::Le => step > 0,
                Cond::Gt | Cond::Ge => step < 0,
                _ => cond == Cond::Ne && step.abs() == 1,
            };
            let counter = Counter { phi, step, cond, limit, test, body, exit };
            (approaches && !self.found.blocks.contains(&exit)).then_some(counter)
        })
    }

    fn step_of(&self, phi: Value) -> Option<i64> {
        if !self.graph[self.found.header].phis.contains(&phi) || self.graph.kind(phi) != Kind::Int {
            return None;
        }
        let mut steps = self.graph[phi].args[1..].iter().map(|&next| {
            let next = &self.graph[next];
            (next.op == Op::Binary(BinaryOp::Add) && next.args[0] == phi).then(|| self.graph.bits(next.args[1]))?
        });
        steps.next()?.filter(|&step| step != 0 && steps.all(|other| other == Some(step)))
    }

    pub(super) fn start_of(&self, counter: Counter) -> Value {
        self.graph[counter.phi].args[0]
    }

    /// How far the counter has to go from its start to its limit.
    pub(super) fn distance(&self, counter: Counter) -> Sum {
        self.term(counter.limit).minus(&self.term(self.start_of(counter))).times(counter.step.signum())
    }

    /// Makes the loop's test say what `counter` says.
    pub(super) fn set_test(&mut self, counter: Counter) {
        let branch = self.graph.terminator(counter.test);
        self.graph[branch].op = Op::Branch(Test::Compare(counter.cond));
        self.graph[branch].args.copy_from_slice(&[counter.phi, counter.limit]);
        self.graph[counter.test].successors.copy_from_slice(&[counter.body, counter.exit]);
    }

    /// Makes sure that the counter gets to its limit without wrapping round.
    pub(super) fn make_finite(&mut self, counter: Counter) -> Option<Counter> {
        let hoisting = self.hoisting_for(self.found.header, Reason::Rare);
        if counter.cond == Cond::Ne {
            let counter = Counter { cond: counter.strict(), ..counter };
            self.require(&self.distance(counter), hoisting).then(|| self.set_test(counter))?;
            return Some(counter);
        }
        let beyond = self.term(counter.limit).plus_constant(counter.last_offset() + counter.step);
        let room = if counter.step > 0 { beyond.room_above() } else { beyond.room_below() };
        self.require(&room, hoisting).then_some(counter)
    }
}
