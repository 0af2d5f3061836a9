//! Branches and switches, with how often each way is taken.

use merapi_bytecode::{Cond, Index, SwitchTable};

use super::control::ROUNDS_PER_LOOP;
use super::{Builder, Ended};
use crate::Share;
use crate::ir::{Args, Op, Reason, Test, Value};

/// A rare side is cold if it runs less often than this in a call of the method.
const COLD_FREQUENCY: f32 = 0.2;

/// One way on from a branch.
#[derive(Clone, Copy)]
struct Side {
    is_taken: bool,
    target: Index,
    share: Share,
    loops_left: usize,
}

impl Builder<'_> {
    pub(super) fn branch(&mut self, cond: Cond, a: Value, b: Value, target: Index) -> Ended {
        let graph = &self.unit.graph;
        let (test, args, taken_if) = match (graph[a].op, cond, graph.bits(b)) {
            (Op::Flag(test), Cond::Eq | Cond::Ne, Some(0)) => (test, graph[a].args.clone(), cond == Cond::Ne),
            _ => (Test::Compare(cond), Args::from_slice(&[a, b]), true),
        };
        let sides = [false, true].map(|answer| self.side(answer == taken_if, target));
        let is_open = graph.decide(test, &args).is_none();
        // A loop's way out stays a branch, by which the loop is known as a counted one.
        let is_left_out = |side: &Side| is_open && side.loops_left == 0 && self.leaves_out(side);
        if let Some(expected) = sides.iter().position(is_left_out).map(|position| position == 0) {
            let guarded = self.guard(test, expected, &args, Reason::Unreached);
            return guarded.map_or(Ended, |()| self.go_to(sides[usize::from(expected)].target));
        }
        for (block, answer) in self.split(test, &args).into_iter().zip([false, true]) {
            let (side, other) = (sides[usize::from(answer)], sides[usize::from(!answer)]);
            if let Some(block) = block {
                self.on_own_path(block, |this| {
                    if is_open {
                        this.weigh(side, other);
                    }
                    if is_open && this.has_allocated {
                        let state = this.state_at(side.target);
                        this.append_with(Op::Checkpoint, &[], None, state);
                    }
                    this.learn(test, &args, answer);
                    this.go_to(side.target)
                });
            }
        }
        Ended
    }

    fn side(&self, is_taken: bool, taken_target: Index) -> Side {
        let scope = self.scope();
        let target = if is_taken { taken_target } else { scope.at + 1 };
        let stays_in = &scope.flow.run_at(target).nest;
        let loops_left = self.current_run().nest.iter().filter(|name| !stays_in.contains(name)).count();
        Side { is_taken, target, share: scope.site.sides[usize::from(is_taken)], loops_left }
    }

    /// Whether a side becomes an exit. Quick code keeps what it can, so that it need not be compiled again.
    fn leaves_out(&self, side: &Side) -> bool {
        let scope = self.scope();
        let would_exit = || {
            let mut run = side.target..scope.flow.run_at(side.target).end;
            run.any(|at| self.profile.site(scope.method, at).is_unreached)
        };
        side.share == Share::Never && self.trusts_coverage() && (self.is_optimizing() || would_exit())
    }

    /// Marks the loops that `side` leaves as short, if it is taken often.
    fn note_way_out(&mut self, side: Side) {
        let scope = self.scopes.last().expect("a method is being read");
        let (nest, stays_in) = (&scope.flow.runs[scope.run.unwrap_or(0)].nest, &scope.flow.run_at(side.target).nest);
        for &(position, level) in nest.iter().filter(|name| !stays_in.contains(name)) {
            if let Some(&(header, _)) = scope.headers[usize::from(position)].get(usize::from(level)) {
                self.unit.graph[header].rounds.are_few |= side.share > Share::Rare && side.share != Share::Unknown;
            }
        }
    }

    /// Notes how often the current block, which is one side of a branch, runs.
    fn weigh(&mut self, side: Side, other: Side) {
        let block = &mut self.unit.graph[self.block];
        if side.loops_left > 0 {
            // However long a loop runs, it is left about as often as it is entered.
            block.frequency /= ROUNDS_PER_LOOP.powi(side.loops_left as i32);
            return self.note_way_out(side);
        }
        if other.loops_left == 0 || side.share < Share::Unknown {
            block.frequency *= side.share.fraction();
        }
        if side.share <= Share::Rare {
            block.is_cold |= block.frequency < COLD_FREQUENCY;
            let counter = self.profile.side_counter(self.scope().method, self.scope().at, side.is_taken);
            counter.filter(|_| self.counts()).into_iter().for_each(|counter| self.count(counter, 1));
        }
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
        // Cases are not counted, and a few of them take most runs of even a large switch.
        let share = (targets.len() as f32).sqrt().recip();
        let successors: Vec<_> = targets.iter().map(|_| self.new_successor()).collect();
        for (block, target) in successors.into_iter().zip(targets) {
            self.block = block;
            self.unit.graph[block].frequency *= share;
            self.go_to(target);
        }
        Ended
    }
}
