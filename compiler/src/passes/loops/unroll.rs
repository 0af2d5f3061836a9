//! Runs most rounds of a small, straight counted loop several to a test, before the loop itself does the rest.

use merapi_bytecode::{BinaryOp, Kind};

use super::Region;
use super::counter::Counter;
use crate::ir::{Args, Op, Renaming, Test, Value};

/// The most nodes in the unrolled loop, and the most rounds.
const MAX_NODES: usize = 48;
const MAX_ROUNDS: usize = 4;

impl Region<'_> {
    pub(super) fn unroll(&mut self, counter: Counter) {
        let header = self.found.header;
        let is_terminator = |value: Value| matches!(self.graph[value].op, Op::Jump | Op::Branch(_));
        let round: Vec<Value> = self.nodes().filter(|&value| !is_terminator(value)).collect();
        let is_light = |&value: &Value| {
            let op = self.graph[value].op;
            op.is_pure() || matches!(op, Op::Load(_) | Op::Store(_) | Op::Guard(..))
        };
        let rounds = (MAX_NODES / round.len().max(1)).min(MAX_ROUNDS) as i64;
        let is_straight = self.found.blocks.len() == 2 && self.graph[counter.body].successors[..] == [header];
        if rounds < 2 || !is_straight || !self.can_repeat_test(counter) || !round.iter().all(is_light) {
            return;
        }
        let ahead = counter.last_offset() + counter.step.signum() - (rounds - 1) * counter.step;
        let extreme = self.graph.constant(Kind::Int, if counter.step > 0 { i32::MIN } else { i32::MAX }.into());
        let limit = self.at_most(&self.term(counter.limit).plus_constant(ahead), extreme, -counter.step);

        let index = self.open_outer_loop().get(counter.phi);
        let (graph, main) = (&mut *self.graph, self.preheader);
        let rest = graph.gather_edges(&[main], header);
        let body = graph.new_block_like(counter.body);
        graph[main].frequency = graph[header].frequency;
        let branch = graph.terminator(main);
        (graph[branch].op, graph[branch].args) =
            (Op::Branch(Test::Compare(counter.strict())), Args::from_slice(&[index, limit]));
        graph.connect(main, body);
        graph[main].successors.reverse();
        // An edge from a branch carries no operands.
        for (phi, source) in graph[header].phis.clone().into_iter().zip(graph[main].phis.clone()) {
            graph[phi].args[0] = source;
        }
        graph[rest].phis.clear();

        let phis = graph[header].phis.clone();
        let mut values = graph[main].phis.clone();
        for number in 1..=rounds {
            let mut renaming: Renaming = phis.iter().copied().zip(values).collect();
            for &node in &round {
                let copy = renaming.twin(graph, node);
                renaming.apply(graph, copy);
                graph[body].body.push(copy);
                if node == graph[counter.phi].args[1] {
                    let stride = graph.constant(Kind::Int, number * counter.step);
                    (graph[copy].op, graph[copy].args) =
                        (Op::Binary(BinaryOp::Add), Args::from_slice(&[index, stride]));
                }
            }
            values = phis.iter().map(|&phi| renaming.get(graph[phi].args[1])).collect();
        }
        graph.jump(body, main);
        graph[main].phis.clone().into_iter().zip(values).for_each(|(phi, value)| graph[phi].args.push(value));
    }
}
