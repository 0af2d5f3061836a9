//! Removes a counted loop that does nothing but count, and computes what it would have counted.

use merapi_bytecode::{BinaryOp, Conversion, Kind};

use super::Region;
use super::counter::Counter;
use crate::ir::{BlockId, Graph, Math, Op, Structure, Value};

/// Says whether it removed any.
pub(crate) fn run(graph: &mut Graph) -> bool {
    let (structure, mut changed) = (Structure::new(graph), false);
    for found in structure.loops.iter().filter(|found| found.is_innermost) {
        changed |= Region::new(graph, &structure, found).and_then(|mut region| region.collapse()).is_some();
    }
    changed
}

impl Region<'_> {
    /// Whether the loop changes no memory, and can be left only by the test that is all there is in its header.
    fn only_computes(&self, counter: Counter) -> bool {
        let (graph, header) = (&*self.graph, self.found.header);
        let is_idle = |&node: &Value| graph[node].op.is_pure() || matches!(graph[node].op, Op::Jump | Op::Branch(_));
        let stays_idle = |&block: &BlockId| {
            let block = &graph[block];
            block.body.iter().all(is_idle) && block.successors.iter().all(|next| self.found.blocks.contains(next))
        };
        counter.test == header
            && graph[header].body.len() == 1 + usize::from(self.poll().is_some())
            && self.found.blocks[1..].iter().all(stays_idle)
    }

    fn is_used_afterwards(&self, phi: Value) -> bool {
        let outside = self.structure.order.iter().filter(|block| !self.found.blocks.contains(block));
        let mut is_used = false;
        for &node in outside.flat_map(|&block| self.graph[block].phis.iter().chain(&self.graph[block].body)) {
            self.graph.for_each_input(node, |input| is_used |= input == phi);
        }
        is_used
    }

    /// The invariant that every round adds to an integer phi.
    fn stride_of(&self, phi: Value) -> Option<Value> {
        let (next, others) = self.graph[phi].args[1..].split_first()?;
        let (Op::Binary(BinaryOp::Add), &[a, b]) = (self.graph[*next].op, &self.graph[*next].args[..]) else {
            return None;
        };
        let is_regular = others.iter().all(|other| other == next) && !self.graph.kind(phi).is_floating();
        [(a, b), (b, a)]
            .into_iter()
            .find(|&(own, stride)| is_regular && own == phi && self.is_invariant(stride))
            .map(|it| it.1)
    }

    fn collapse(&mut self) -> Option<()> {
        let counter = self.counter().filter(|&counter| self.only_computes(counter))?;
        let used = self.graph[self.found.header].phis.iter().filter(|&&phi| self.is_used_afterwards(phi));
        let strides: Vec<(Value, Value)> = used.map(|&phi| Some((phi, self.stride_of(phi)?))).collect::<Option<_>>()?;
        let counter = self.make_finite(counter)?;
        let size = counter.step.abs();
        let reach = self.evaluate(&self.distance(counter).plus_constant(size - counter.last_offset().abs()));
        let [zero, size] = [0, size].map(|bits| self.graph.constant(Kind::Long, bits));
        let reach = self.before_loop(Op::Math(Math::Max), &[reach, zero], Kind::Long);
        let rounds = self.before_loop(Op::Binary(BinaryOp::Div), &[reach, size], Kind::Long);
        let low_half = self.before_loop(Op::Convert(Conversion::L2I), &[rounds], Kind::Int);
        for (phi, stride) in strides {
            let (start, kind) = (self.graph[phi].args[0], self.graph.kind(phi));
            let rounds = if kind == Kind::Int { low_half } else { rounds };
            let gain = self.before_loop(Op::Binary(BinaryOp::Mul), &[rounds, stride], kind);
            self.graph[phi].args[0] = self.before_loop(Op::Binary(BinaryOp::Add), &[start, gain], kind);
        }
        let branch = self.graph.terminator(counter.test);
        self.graph[branch].op = Op::Jump;
        self.graph[branch].args.clear();
        self.graph.disconnect(counter.test, counter.body);
        Some(())
    }
}
