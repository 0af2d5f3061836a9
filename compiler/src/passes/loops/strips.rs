//! Takes the poll out of a counted loop, and still bounds the time to the next one.
//!
//! A loop that is known, or checked, to be short needs none. Any other runs in strips, with a poll between them.

use merapi_bytecode::{Conversion, Kind};

use super::Region;
use super::counter::Counter;
use super::ranges::Sum;
use crate::ir::{Args, Math, Op, Reason, Renaming, Test, Value};

/// The most rounds between two polls.
const STRIP_ROUNDS: i64 = 1 << 14;

impl Region<'_> {
    pub(super) fn remove_poll_if_short(&mut self, counter: Counter) {
        if !self.found.is_innermost || self.has_calls() || self.poll().is_none() {
            return;
        }
        let header = self.found.header;
        let guess = self.hoisting_for(header, Reason::Surprise).filter(|_| self.graph[header].rounds.are_few);
        if self.require(&self.distance(counter).times(-1).plus_constant(STRIP_ROUNDS * counter.step.abs()), guess) {
            self.graph[header].body.remove(0);
        }
    }

    /// Whether the header tests the counter and changes nothing, so that it may run twice for one round.
    pub(super) fn can_repeat_test(&self, counter: Counter) -> bool {
        let is_harmless = |&value: &Value| {
            let op = self.graph[value].op;
            op.is_pure() || matches!(op, Op::Load(_) | Op::Guard(..) | Op::Poll | Op::CountRound | Op::Branch(_))
        };
        counter.test == self.found.header && self.graph[counter.test].body.iter().all(is_harmless)
    }

    /// Computes before the loop the `int` that is `sum`, or `bound` if that comes first in the direction of `step`.
    pub(super) fn at_most(&mut self, sum: &Sum, bound: Value, step: i64) -> Value {
        let args = [self.evaluate(sum), self.evaluate(&self.term(bound))];
        let nearer = self.before_loop(Op::Math(if step > 0 { Math::Min } else { Math::Max }), &args, Kind::Long);
        self.before_loop(Op::Convert(Conversion::L2I), &[nearer], Kind::Int)
    }

    /// Puts a new loop before the header's way in, with a phi for each of the header's. It becomes the preheader.
    pub(super) fn open_outer_loop(&mut self) -> Renaming {
        let header = self.found.header;
        self.preheader = self.graph.gather_edges(&[self.preheader], header);
        self.graph[header].phis.iter().copied().zip(self.graph[self.preheader].phis.iter().copied()).collect()
    }

    /// Gives the counter of a loop that has no poll, if the loop is one or can be made one.
    pub(super) fn cut_into_strips(&mut self, counter: Counter) -> Option<Counter> {
        let (header, Some(poll)) = (self.found.header, self.poll()) else { return Some(counter) };
        if !self.can_repeat_test(counter) {
            return None;
        }
        let mut renaming = self.open_outer_loop();
        let outer = self.preheader;
        self.graph[header].body.remove(0);
        self.graph[outer].body.insert(0, poll);
        renaming.apply(self.graph, poll);
        let end = self.term(self.start_of(counter)).plus_constant(STRIP_ROUNDS * counter.step);
        let limit = self.at_most(&end, counter.limit, counter.step);

        let between = self.graph.gather_edges(&[header], counter.exit);
        let again = self.graph.new_block(0.0, true);
        let branch = self.graph.terminator(between);
        self.graph[branch].op = Op::Branch(Test::Compare(counter.cond));
        self.graph[branch].args = Args::from_slice(&[counter.phi, counter.limit]);
        self.graph.connect(between, again);
        self.graph[between].successors.reverse();
        self.graph.jump(again, outer);
        for (phi, inner) in self.graph[outer].phis.clone().into_iter().zip(self.graph[header].phis.clone()) {
            self.graph[phi].args.push(inner);
        }
        let counter = Counter { limit, exit: between, ..counter };
        self.set_test(counter);
        Some(counter)
    }
}
