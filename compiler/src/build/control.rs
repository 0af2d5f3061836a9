//! Control flow: runs, merges, loops and branches.

use merapi_bytecode::{Cond, Index, Instr, Kind, SwitchTable};

use super::{Builder, Ended, Frame, Step};
use crate::ir::{Args, BlockId, Op, Reason, Stamp, Test, Value};

impl Builder<'_> {
    /// Reads the newest scope's method from instruction `start`.
    pub(super) fn read_scope(&mut self, start: Index) {
        let flow = self.scope().flow;
        self.scope_mut().arrivals.resize_with(flow.runs.len(), Vec::new);
        self.scope_mut().headers.resize(flow.runs.len(), Vec::new());
        self.go_to(start);
        for (position, run) in flow.runs.iter().enumerate() {
            let arrivals = std::mem::take(&mut self.scope_mut().arrivals[position]);
            if arrivals.is_empty() {
                continue;
            }
            (self.scope_mut().run, self.scope_mut().at) = (Some(position), run.start);
            self.merge_frames(arrivals);
            run.loops.iter().for_each(|shape| self.open_loop(position, &shape.varying));
            if matches!(self.scope().code.instrs()[usize::from(run.end) - 1], Instr::Throw { .. }) && !self.catches {
                self.unit.graph[self.block].is_cold = true;
            }
            if (run.start..run.end).try_for_each(|at| self.read_instr(at)).is_ok() {
                self.go_to(run.end);
            }
        }
    }

    fn jump(&mut self, from: BlockId, to: BlockId) {
        self.unit.graph.append(from, Op::Jump, &[], None);
        self.unit.graph.connect(from, to);
    }

    /// Goes on in a block that all of `blocks` lead to.
    fn merge_blocks(&mut self, blocks: &[BlockId]) {
        if let [only] = blocks {
            self.block = *only;
            return;
        }
        let is_cold = blocks.iter().all(|&block| self.unit.graph[block].is_cold);
        self.block = self.unit.graph.new_block(is_cold);
        blocks.iter().for_each(|&block| self.jump(block, self.block));
    }

    /// The value that is each of `values` on the way from the current block's corresponding predecessor.
    fn merge_values(&mut self, values: &[Value], kind: Kind) -> Value {
        if values.iter().all(|&value| value == values[0]) {
            return values[0];
        }
        let graph = &self.unit.graph;
        let objects = values.iter().filter(|&&value| graph.bits(value).is_none());
        let mut stamp = objects.map(|&value| graph[value].stamp).reduce(Stamp::either).unwrap_or_default();
        stamp.is_non_null &= values.iter().all(|&value| graph.bits(value).is_none());
        let first = graph.unrefined(values[0]);
        let merged = if values.iter().all(|&value| graph.unrefined(value) == first) {
            self.append(Op::Refine, &[first], Some(kind))
        } else {
            self.append(Op::Phi, values, Some(kind))
        };
        self.stamped(merged, stamp)
    }

    fn merge_frames(&mut self, mut arrivals: Vec<(BlockId, Frame)>) {
        self.merge_blocks(&arrivals.iter().map(|arrival| arrival.0).collect::<Vec<_>>());
        if arrivals.len() > 1 {
            for (slot, kind) in self.scope().liveness.before(self.scope().at) {
                let values: Args = arrivals.iter().map(|arrival| arrival.1[usize::from(slot)]).collect();
                arrivals[0].1[usize::from(slot)] = self.merge_values(&values, kind);
            }
        }
        self.scope_mut().frame = arrivals.swap_remove(0).1;
    }

    /// Joins paths within one instruction, each with its result.
    pub(super) fn merge_results(&mut self, paths: &[(BlockId, Option<Value>)]) -> Step<Option<Value>> {
        let first = paths.first().ok_or(Ended)?.1;
        self.merge_blocks(&paths.iter().map(|path| path.0).collect::<Vec<_>>());
        let values: Args = paths.iter().filter_map(|path| path.1).collect();
        Ok(first.map(|first| self.merge_values(&values, self.unit.graph.kind(first))))
    }

    fn open_loop(&mut self, position: usize, varying: &[bool]) {
        let state = self.state();
        self.append_with(Op::LoopEntry, &[], None, state);
        let header = self.new_block();
        self.jump(self.block, header);
        self.block = header;
        let mut slots = Vec::new();
        for (slot, kind) in self.scope().liveness.before(self.scope().at) {
            if varying[usize::from(slot)] {
                let phi = self.append(Op::Phi, &[self.get(slot)], Some(kind));
                self.set(slot, phi);
                slots.push(slot);
            }
        }
        self.scope_mut().headers[position].push((header, slots));
    }

    /// Ends the current block by going to instruction `target`.
    pub(super) fn go_to(&mut self, target: Index) -> Ended {
        let (block, scope) = (self.block, self.scope_mut());
        let position = usize::from(scope.flow.positions[usize::from(target)]);
        if scope.run.is_none_or(|run| run < position) {
            scope.arrivals[position].push((block, scope.frame.clone()));
            return Ended;
        }
        let from = scope.flow.runs[scope.run.unwrap_or(0)].start;
        let level = scope.flow.runs[position].loops.iter().rposition(|shape| shape.starts.contains(&from));
        let header = level.and_then(|level| scope.headers[position].get(level)).cloned();
        let at = std::mem::replace(&mut scope.at, target);
        let state = self.state();
        self.scope_mut().at = at;
        let Some((header, slots)) = header else {
            // A second way into a loop whose first was left out.
            self.append_with(Op::Exit(Reason::Unreached), &[], None, state);
            return Ended;
        };
        self.append_with(Op::Poll, &[], None, state);
        for (index, slot) in slots.into_iter().enumerate() {
            let (phi, value) = (self.unit.graph[header].phis[index], self.get(slot));
            self.unit.graph[phi].args.push(value);
        }
        self.jump(self.block, header);
        Ended
    }

    /// A block that is as cold as the current one.
    fn new_block(&mut self) -> BlockId {
        let is_cold = self.unit.graph[self.block].is_cold;
        self.unit.graph.new_block(is_cold)
    }

    /// Adds a successor to the current block.
    pub(super) fn new_successor(&mut self) -> BlockId {
        let successor = self.new_block();
        self.unit.graph.connect(self.block, successor);
        successor
    }

    /// Splits the current block, and gives the blocks for a test's failure and success, of those that can happen.
    pub(super) fn split(&mut self, test: Test, args: &[Value]) -> [Option<BlockId>; 2] {
        match self.unit.graph.decide(test, args) {
            Some(answer) => [false, true].map(|side| (side == answer).then_some(self.block)),
            None => {
                self.append(Op::Branch(test), args, None);
                let passed = self.new_successor();
                [Some(self.new_successor()), Some(passed)]
            }
        }
    }

    /// Runs `action`, and then forgets what it learnt about the values in the frame.
    pub(super) fn on_own_path<R>(&mut self, block: BlockId, action: impl FnOnce(&mut Self) -> R) -> R {
        let frame = self.scope().frame.clone();
        self.block = block;
        let result = action(self);
        self.scope_mut().frame = frame;
        result
    }

    /// Gives the result of `on_side`, which is called with each answer that a test can have.
    pub(super) fn choose(
        &mut self,
        test: Test,
        args: &[Value],
        mut on_side: impl FnMut(&mut Self, bool) -> Step<Option<Value>>,
    ) -> Step<Option<Value>> {
        let mut paths = Vec::new();
        for (block, side) in self.split(test, args).into_iter().zip([false, true]).rev() {
            if let Some(Ok(result)) = block.map(|block| self.on_own_path(block, |this| on_side(this, side))) {
                paths.push((self.block, result));
            }
        }
        self.merge_results(&paths)
    }

    pub(super) fn branch(&mut self, cond: Cond, a: Value, b: Value, target: Index) -> Ended {
        let graph = &self.unit.graph;
        let (test, args, taken_if) = match (graph[a].op, cond, graph.bits(b)) {
            (Op::Flag(test), Cond::Eq | Cond::Ne, Some(0)) => (test, graph[a].args.clone(), cond == Cond::Ne),
            _ => (Test::Compare(cond), Args::from_slice(&[a, b]), true),
        };
        let next = self.scope().at + 1;
        for (block, side) in self.split(test, &args).into_iter().zip([false, true]) {
            if let Some(block) = block {
                self.on_own_path(block, |this| {
                    this.learn(test, &args, side);
                    this.go_to(if side == taken_if { target } else { next })
                });
            }
        }
        Ended
    }

    pub(super) fn switch(&mut self, key: Value, table: &SwitchTable) -> Ended {
        if let Some(key) = self.unit.graph.bits(key) {
            return self.go_to(table.target(key as i32));
        }
        let mut targets = vec![table.default];
        let cases = table.cases().filter(|case| case.1 != table.default).map(|(key, target)| {
            let position = targets.iter().position(|&known| known == target).unwrap_or_else(|| {
                targets.push(target);
                targets.len() - 1
            });
            (key, position as u32)
        });
        self.unit.graph.switches.push(cases.collect());
        self.append(Op::Switch(self.unit.graph.switches.len() as u32 - 1), &[key], None);
        let successors: Vec<_> = targets.iter().map(|_| self.new_successor()).collect();
        for (block, target) in successors.into_iter().zip(targets) {
            self.block = block;
            self.go_to(target);
        }
        Ended
    }

    pub(super) fn return_with(&mut self, value: Option<Value>) -> Ended {
        if self.scopes.len() == 1 {
            self.append(Op::Return, value.as_slice(), None);
        } else {
            let block = self.block;
            self.scope_mut().returns.push((block, value));
        }
        Ended
    }
}
