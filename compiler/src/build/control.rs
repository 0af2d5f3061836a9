//! Control flow: runs, merges and loops.

use merapi_bytecode::{Index, Instr, Kind};

use super::flow::Run;
use super::{Builder, Ended, Frame, Step};
use crate::ir::{Args, BlockId, Op, Reason, Stamp, Test, Value};

/// How many rounds a loop is taken to run.
pub(super) const ROUNDS_PER_LOOP: f32 = 8.0;

/// Counting code leaves at one round of its loops in this many, so that none can keep a thread from tier 2 for long.
const ROUNDS_PER_SAMPLE: i64 = 1 << 22;

impl Builder<'_> {
    pub(super) fn current_run(&self) -> &Run {
        &self.scope().flow.runs[self.scope().run.unwrap_or(0)]
    }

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
            if matches!(self.scope().code.instrs()[usize::from(run.end) - 1], Instr::Throw { .. })
                && !self.unit.facts.catches
            {
                self.unit.graph[self.block].is_cold = true;
            }
            if (run.start..run.end).try_for_each(|at| self.read_instr(at)).is_ok() {
                self.go_to(run.end);
            }
        }
    }

    /// Goes on in a block that all of `blocks` lead to.
    fn merge_blocks(&mut self, blocks: &[BlockId]) {
        if let [only] = blocks {
            self.block = *only;
            return;
        }
        let is_cold = blocks.iter().all(|&block| self.unit.graph[block].is_cold);
        let frequency = blocks.iter().map(|&block| self.unit.graph[block].frequency).sum();
        self.block = self.unit.graph.new_block(frequency, is_cold);
        blocks.iter().for_each(|&block| self.unit.graph.jump(block, self.block));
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
        self.move_to(self.scope().at);
        // A loop may run for long, however rarely it is entered.
        let header = self.unit.graph.new_block(self.unit.graph[self.block].frequency * ROUNDS_PER_LOOP, false);
        self.unit.graph[header].rounds.hoisting = self.scope().site.hoisting;
        self.unit.graph.jump(self.block, header);
        self.block = header;
        let mut slots = Vec::new();
        for (slot, kind) in self.scope().liveness.before(self.scope().at) {
            if varying[usize::from(slot)] {
                let phi = self.append(Op::Phi, &[self.get(slot)], Some(kind));
                self.set(slot, phi);
                slots.push(slot);
            }
        }
        let state = self.state();
        self.append_with(Op::Poll, &[], None, state);
        if self.counts() && self.options.loop_threshold.is_some() {
            let (rounds, most) = (self.append(Op::CountRound, &[], Some(Kind::Int)), self.int(ROUNDS_PER_SAMPLE));
            self.append_with(Op::Guard(Test::Below, true, Reason::ManyRounds), &[rounds, most], None, state);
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
        let Some((header, slots)) = header else {
            // A second way into a loop whose first was left out.
            let state = self.state_at(target);
            self.append_with(Op::Exit(Reason::Unreached), &[], None, state);
            return Ended;
        };
        for (index, slot) in slots.into_iter().enumerate() {
            let (phi, value) = (self.unit.graph[header].phis[index], self.get(slot));
            self.unit.graph[phi].args.push(value);
        }
        self.unit.graph.jump(self.block, header);
        Ended
    }

    /// Adds a successor to the current block.
    pub(super) fn new_successor(&mut self) -> BlockId {
        let successor = self.unit.graph.new_block_like(self.block);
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
        let (frame, at) = (self.scope().frame.clone(), self.scope().at);
        self.block = block;
        let result = action(self);
        self.scope_mut().frame = frame;
        if self.scope().at != at {
            self.move_to(at);
        }
        result
    }

    /// Gives the result of `on_side`, which is called with each answer that a test can have.
    pub(super) fn choose(
        &mut self,
        test: Test,
        args: &[Value],
        mut on_side: impl FnMut(&mut Self, bool) -> Step<Option<Value>>,
    ) -> Step<Option<Value>> {
        let (mut paths, frequency) = (Vec::new(), self.unit.graph[self.block].frequency);
        for (block, side) in self.split(test, args).into_iter().zip([false, true]).rev() {
            if let Some(Ok(result)) = block.map(|block| self.on_own_path(block, |this| on_side(this, side))) {
                paths.push((self.block, result));
            }
        }
        self.merge_results(&paths).inspect(|_| self.unit.graph[self.block].frequency = frequency)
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
