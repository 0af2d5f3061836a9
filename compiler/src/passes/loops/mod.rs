//! The passes over loops.
//!
//! A check that is moved before a loop runs even if the loop would not have reached it. If it fails, the interpreter
//! takes over before the loop, and the method is compiled again with less [`Hoisting`] for that loop.

mod collapse;
mod counter;
mod invariants;
mod peel;
mod ranges;
mod strips;
mod unroll;
mod vectorize;

pub(super) use collapse::run as collapse;
pub(super) use peel::run as peel;

use crate::ir::{BlockId, Graph, Hoisting, Loop, Op, Reason, Renaming, StateId, Structure, Value};

/// A reducible loop with one way in.
struct Region<'a> {
    graph: &'a mut Graph,
    structure: &'a Structure,
    found: &'a Loop,
    /// The block that leads in.
    preheader: BlockId,
    /// The state before the first round, once a check has needed it.
    entry_state: Option<StateId>,
    is_inside: Vec<bool>,
}

/// Moves invariant code and range checks out of each loop. Says whether there is any loop.
pub(super) fn hoist(graph: &mut Graph) -> bool {
    let structure = Structure::new(graph);
    for found in &structure.loops {
        let Some(mut region) = Region::new(graph, &structure, found) else { continue };
        region.hoist_invariants();
        if let Some(counter) = region.counter().and_then(|counter| region.make_finite(counter)) {
            region.graph[found.header].rounds.are_counted = true;
            region.remove_range_checks(counter);
            region.remove_poll_if_short(counter);
        }
    }
    !structure.loops.is_empty()
}

/// Gives each innermost counted loop its final form: in strips between polls, and on vectors or unrolled.
pub(super) fn reshape(graph: &mut Graph, may_vectorize: bool, may_unroll: bool) {
    let structure = Structure::new(graph);
    for found in structure.loops.iter().filter(|found| found.is_innermost) {
        let rounds = graph[found.header].rounds;
        let region = rounds.are_counted.then(|| Region::new(graph, &structure, found)).flatten();
        let Some(mut region) = region.filter(|region| !region.has_calls()) else { continue };
        let Some(counter) = region.counter().and_then(|counter| region.cut_into_strips(counter)) else { continue };
        let is_vectorized = may_vectorize && region.vectorize(counter).is_some();
        if may_unroll && !is_vectorized && !rounds.are_few {
            region.unroll(counter);
        }
    }
}

impl<'a> Region<'a> {
    fn new(graph: &'a mut Graph, structure: &'a Structure, found: &'a Loop) -> Option<Region<'a>> {
        let (&preheader, latches) = graph[found.header].predecessors.split_first()?;
        let is_member = |block: &BlockId| found.blocks.contains(block);
        if !found.is_reducible || is_member(&preheader) || !latches.iter().all(is_member) {
            return None;
        }
        let mut is_inside = vec![false; graph.nodes.len()];
        for block in found.blocks.iter().map(|&block| &graph[block]) {
            block.phis.iter().chain(&block.body).for_each(|value| is_inside[value.index()] = true);
        }
        Some(Region { graph, structure, found, preheader, entry_state: None, is_inside })
    }

    fn nodes(&self) -> impl Iterator<Item = Value> {
        self.found.blocks.iter().flat_map(|&block| &self.graph[block].body).copied()
    }

    fn is_invariant(&self, value: Value) -> bool {
        !self.is_inside.get(value.index()).is_some_and(|&inside| inside)
    }

    fn runs_every_round(&self, block: BlockId) -> bool {
        let latches = &self.graph[self.found.header].predecessors[1..];
        latches.iter().all(|&latch| self.structure.dominates(block, latch))
    }

    fn has_calls(&self) -> bool {
        let warm = self.found.blocks.iter().map(|&block| &self.graph[block]).filter(|block| !block.is_cold);
        warm.flat_map(|block| &block.body).any(|&value| matches!(self.graph[value].op, Op::Call(_)))
    }

    fn poll(&self) -> Option<Value> {
        Some(self.graph[self.found.header].body[0]).filter(|&first| self.graph[first].op == Op::Poll)
    }

    /// The least hoisting that allows a check of `block` to be made before the loop, if this loop has that much.
    fn hoisting_for(&self, block: BlockId, reason: Reason) -> Option<Hoisting> {
        /// The share of the rounds that a likely check runs in.
        const LIKELY: f32 = 0.04;
        let (own, header) = (&self.graph[block], &self.graph[self.found.header]);
        let is_guess = matches!(reason, Reason::Unreached | Reason::Surprise | Reason::HoistedCheck(Hoisting::Likely));
        let needed = match self.runs_every_round(block) {
            true if !is_guess => Hoisting::Certain,
            false if own.is_cold || own.frequency < LIKELY * header.frequency => return None,
            _ => Hoisting::Likely,
        };
        (needed <= header.rounds.hoisting && self.poll().is_some()).then_some(needed)
    }

    /// Gives a guard in the preheader its reason and state.
    fn mark_hoisted(&mut self, guard: Value, hoisting: Hoisting) {
        if self.entry_state.is_none() {
            let mut renaming = Renaming::along_edge(self.graph, self.preheader, self.found.header);
            let state = self.poll().and_then(|poll| self.graph[poll].state);
            self.entry_state = state.map(|state| renaming.state(self.graph, state));
        }
        if let Op::Guard(.., reason) = &mut self.graph[guard].op {
            *reason = Reason::HoistedCheck(hoisting);
        }
        self.graph[guard].state = self.entry_state;
    }
}
