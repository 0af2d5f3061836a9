//! Moves invariant code and range checks out of loops, and takes the polls out of short counted loops.
//!
//! A check that is moved runs even if the loop would not have reached it. If it fails, the interpreter takes over
//! before the loop, and the method is compiled again with that loop's checks left in place.

use merapi_bytecode::{BinaryOp, Cond, Conversion, Kind};

use super::effects::{Effects, is_tracked};
use super::vectorize;
use crate::ir::{BlockId, Graph, Loop, Op, Reason, StateId, Structure, Test, Value};

/// A phi that steps by a constant towards an invariant limit, and leaves the loop there.
#[derive(Clone, Copy)]
struct Counter {
    phi: Value,
    step: i64,
    limit: Value,
    reaches_limit: bool,
    /// The block from which on the phi is known to be within its limit.
    body: BlockId,
}

struct Optimizer<'a> {
    graph: &'a mut Graph,
    structure: &'a Structure,
    found: &'a Loop,
    preheader: BlockId,
    /// The state before the loop, if checks may be moved there.
    entry_state: Option<StateId>,
    is_inside: Vec<bool>,
}

pub(super) fn run(graph: &mut Graph, may_vectorize: bool) {
    let structure = Structure::new(graph);
    for found in structure.loops.iter().filter(|found| found.is_reducible) {
        let preheader = graph[found.header].predecessors[0];
        let entry = graph[preheader].body.iter().rev().find(|&&value| matches!(graph[value].op, Op::LoopEntry(_)));
        let has_one_way_in = graph[found.header].predecessors[1..].iter().all(|&b| structure.retreats(b, found.header));
        let Some(&entry) = entry.filter(|_| has_one_way_in) else { continue };
        let mut is_inside = vec![false; graph.nodes.len()];
        for block in found.blocks.iter().map(|&block| &graph[block]) {
            block.phis.iter().chain(&block.body).for_each(|value| is_inside[value.index()] = true);
        }
        let entry_state = graph[entry].state.filter(|_| graph[entry].op == Op::LoopEntry(true));
        let jump = graph[preheader].body.pop();
        let mut optimizer = Optimizer { graph, structure: &structure, found, preheader, entry_state, is_inside };
        optimizer.hoist();
        if let Some(counter) = optimizer.counter().filter(|&counter| optimizer.cannot_wrap(counter)) {
            optimizer.remove_range_checks(counter);
            optimizer.remove_polls();
            if may_vectorize && counter.step == 1 && !counter.reaches_limit {
                vectorize::run(graph, found, preheader, counter.phi, counter.limit);
            }
        }
        graph[preheader].body.extend(jump);
    }
}

impl Optimizer<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        !self.is_inside.get(value.index()).is_some_and(|&inside| inside)
    }

    fn runs_every_round(&self, block: BlockId) -> bool {
        let latches = &self.graph[self.found.header].predecessors[1..];
        latches.iter().all(|&latch| self.structure.dominates(block, latch))
    }

    fn hoist(&mut self) {
        let effects = Effects::of_blocks(self.graph, &self.found.blocks);
        let has_calls = self.has_calls();
        // What is tested inside the loop may be safe to use only after that test.
        let mut tested: Vec<Value> = Vec::new();
        for &block in &self.found.blocks {
            let is_certain = self.runs_every_round(block);
            let is_likely = !self.graph[block].is_cold && !has_calls;
            for value in std::mem::take(&mut self.graph[block].body) {
                let node = &self.graph[value];
                let is_untested = || node.args.iter().all(|arg| !tested.contains(arg));
                let moves = node.args.iter().all(|&arg| self.is_invariant(arg))
                    && match node.op {
                        Op::Guard(test, ..) => {
                            let is_null_check =
                                test == Test::Compare(Cond::Eq) && self.graph.kind(node.args[0]) == Kind::Ref;
                            self.entry_state.is_some() && (is_certain || is_likely && is_null_check) && is_untested()
                        }
                        Op::Load(access) => {
                            is_likely && is_tracked(access) && !effects.affects(access) && is_untested()
                        }
                        Op::Length => !self.graph[block].is_cold && is_untested(),
                        op => op.is_pure() && is_likely && is_untested(),
                    };
                if moves {
                    if let Op::Guard(test, expected, _) = node.op {
                        self.graph[value].op = Op::Guard(test, expected, Reason::HoistedCheck);
                        self.graph[value].state = self.entry_state;
                    }
                    self.is_inside[value.index()] = false;
                } else if let Op::Guard(test, ..) | Op::Branch(test) = node.op {
                    let depends_on_round = node.args.iter().any(|&arg| !self.is_invariant(arg));
                    if !depends_on_round || !matches!(test, Test::Below | Test::Compare(_) | Test::CanHold) {
                        // The subject counts even if it is a constant: an index, a divisor or null.
                        tested.extend(node.args.first());
                        tested.extend(node.args.iter().skip(1).filter(|&&arg| self.graph.bits(arg).is_none()));
                    }
                }
                self.graph[if moves { self.preheader } else { block }].body.push(value);
            }
        }
    }

    fn has_calls(&self) -> bool {
        let warm = self.found.blocks.iter().map(|&block| &self.graph[block]).filter(|block| !block.is_cold);
        warm.flat_map(|block| &block.body).any(|&value| matches!(self.graph[value].op, Op::Call(_)))
    }

    fn counter(&self) -> Option<Counter> {
        self.found.blocks.iter().filter(|&&block| self.runs_every_round(block)).find_map(|&block| {
            let branch = &self.graph[self.graph.terminator(block)];
            let (Op::Branch(Test::Compare(cond)), &[a, b]) = (branch.op, &branch.args[..]) else { return None };
            let successors = &self.graph[block].successors;
            let stays = successors.iter().position(|successor| self.found.blocks.contains(successor))?;
            let cond = if stays == 0 { cond } else { cond.negated(Kind::Int) };
            let (phi, limit, cond) = if self.is_invariant(b) { (a, b, cond) } else { (b, a, cond.swapped()) };
            let step = self.step_of(phi).filter(|_| self.is_invariant(limit))?;
            let approaches = if step > 0 { [Cond::Lt, Cond::Le] } else { [Cond::Gt, Cond::Ge] };
            (approaches.contains(&cond) && !self.found.blocks.contains(&successors[1 - stays])).then_some(Counter {
                phi,
                step,
                limit,
                reaches_limit: cond == approaches[1],
                body: successors[stays],
            })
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

    fn compute(&mut self, op: Op, args: &[Value]) -> Value {
        let folded = self.graph.fold(op, args, Kind::Long);
        folded.unwrap_or_else(|| self.graph.append(self.preheader, op, args, Some(Kind::Long)))
    }

    /// The sum of some `int`s and a constant, as a `long` that is computed before the loop.
    fn sum(&mut self, terms: &[Value], constant: i64) -> Value {
        let constant = self.graph.constant(Kind::Long, constant);
        terms.iter().fold(constant, |sum, &term| {
            let wide = self.compute(Op::Convert(Conversion::I2L), &[term]);
            self.compute(Op::Binary(BinaryOp::Add), &[wide, sum])
        })
    }

    /// Makes sure before the loop that the sum of `terms` and `constant` compares with `bound` as `cond` says.
    fn require(&mut self, terms: &[Value], constant: i64, cond: Cond, bound: Value, may_check: bool) -> bool {
        let ranges = terms.iter().map(|&term| self.graph.range(term));
        let (low, high) = ranges.fold((constant, constant), |sum, range| (sum.0 + range.0, sum.1 + range.1));
        let bounds = self.graph.range(bound);
        let is_proven =
            (terms == [bound] && cond.holds(constant, 0)) || (cond.holds(low, bounds.1) && cond.holds(high, bounds.0));
        if is_proven || !may_check || self.entry_state.is_none() {
            return is_proven;
        }
        let args = [self.sum(terms, constant), self.sum(&[bound], 0)];
        let guard =
            self.graph.append(self.preheader, Op::Guard(Test::Compare(cond), true, Reason::HoistedCheck), &args, None);
        self.graph[guard].state = self.entry_state;
        true
    }

    /// How far the counter's last value in the body can be from its limit.
    fn last_offset(counter: Counter) -> i64 {
        if counter.reaches_limit { 0 } else { -counter.step.signum() }
    }

    fn cannot_wrap(&mut self, counter: Counter) -> bool {
        let (cond, extreme) = if counter.step > 0 { (Cond::Le, i32::MAX) } else { (Cond::Ge, i32::MIN) };
        let extreme = self.graph.constant(Kind::Int, extreme.into());
        self.require(&[counter.limit], Self::last_offset(counter) + counter.step, cond, extreme, true)
    }

    /// Writes an index as the counter plus invariant terms plus a constant.
    fn decompose(&self, index: Value, phi: Value) -> Option<(Vec<Value>, i64)> {
        if index == phi {
            return Some((Vec::new(), 0));
        }
        let (Op::Binary(BinaryOp::Add), &[a, b]) = (self.graph[index].op, &self.graph[index].args[..]) else {
            return None;
        };
        let (varying, fixed) = if self.is_invariant(b) { (a, b) } else { (b, a) };
        if !self.is_invariant(fixed) || self.is_invariant(varying) {
            return None;
        }
        let (mut terms, constant) = self.decompose(varying, phi)?;
        let bits = self.graph.bits(fixed);
        terms.extend(bits.is_none().then_some(fixed));
        Some((terms, constant + bits.unwrap_or(0)))
    }

    fn remove_range_checks(&mut self, counter: Counter) {
        let zero = self.graph.constant(Kind::Int, 0);
        let mut ends = [(self.graph[counter.phi].args[0], 0), (counter.limit, Self::last_offset(counter))];
        if counter.step < 0 {
            ends.reverse();
        }
        for &block in self.found.blocks.iter().filter(|&&block| self.structure.dominates(counter.body, block)) {
            let mut body = std::mem::take(&mut self.graph[block].body);
            body.retain(|&value| {
                let node = &self.graph[value];
                let (Op::Guard(Test::Below, true, _), &[index, length]) = (node.op, &node.args[..]) else {
                    return true;
                };
                let parts = self.decompose(index, counter.phi).filter(|_| self.is_invariant(length));
                let Some((terms, constant)) = parts else { return true };
                let may_check = self.runs_every_round(block) || (index == counter.phi && !self.graph[block].is_cold);
                !ends.into_iter().zip([(Cond::Ge, zero), (Cond::Lt, length)]).all(|((end, offset), (cond, bound))| {
                    self.require(&[&terms[..], &[end]].concat(), constant + offset, cond, bound, may_check)
                })
            });
            self.graph[block].body = body;
        }
    }

    fn remove_polls(&mut self) {
        if self.found.is_innermost && !self.has_calls() {
            let Graph { blocks, nodes, .. } = self.graph;
            for block in &self.found.blocks {
                blocks[block.index()].body.retain(|value| nodes[value.index()].op != Op::Poll);
            }
        }
    }
}
