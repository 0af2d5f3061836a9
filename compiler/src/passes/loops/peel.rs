//! Copies the first rounds of a loop before it.
//!
//! A loop with a few, known rounds is copied until nothing is left of it. One round is enough where that makes the
//! loop's invariant checks repeats, or lets it start with an object that escape analysis can remove.

use super::Region;
use crate::ir::{BlockId, Graph, Hoisting, Loop, Op, Structure, Value};
use crate::passes::duplicate::duplicate;

/// The most rounds that are copied, the most nodes in them, and the size from which on a graph must not grow.
const MAX_ROUNDS: usize = 8;
const MAX_NODES: usize = 200;
const MAX_GRAPH: usize = 6000;

/// Says whether it copied anything.
pub(crate) fn run(graph: &mut Graph) -> bool {
    let (structure, mut changed) = (Structure::new(graph), false);
    for found in structure.loops.iter().filter(|found| found.is_innermost) {
        let is_worthwhile = graph[found.header].frequency >= 1.0 && graph.nodes.len() < MAX_GRAPH;
        let region = is_worthwhile.then(|| Region::new(graph, &structure, found)).flatten();
        let copies = region.map_or(0, |region| region.copies_wanted());
        (0..copies).for_each(|_| peel_once(graph, found));
        changed |= copies > 0;
    }
    changed
}

fn peel_once(graph: &mut Graph, found: &Loop) {
    let (header, preheader) = (found.header, graph[found.header].predecessors[0]);
    let share = (graph[preheader].frequency / graph[header].frequency).min(1.0);
    let copies = duplicate(graph, &found.blocks, preheader, share);
    let ways_in: Vec<BlockId> = graph[header].predecessors.iter().copied().filter(|it| copies.contains(it)).collect();
    graph.gather_edges(&ways_in, header);
    graph[header].rounds.is_peeled = true;
}

impl Region<'_> {
    fn copies_wanted(&self) -> usize {
        let (size, rounds) = (self.nodes().count(), self.graph[self.found.header].rounds);
        match self.known_rounds().filter(|count| count * size <= MAX_NODES) {
            // The last copy only finds that the loop has ended.
            Some(count) => count + 1,
            None if rounds.is_peeled || size > MAX_NODES => 0,
            None => (self.starts_with_other_object()
                || (rounds.hoisting == Hoisting::Nothing && self.has_invariant_check()))
            .into(),
        }
    }

    fn known_rounds(&self) -> Option<usize> {
        let counter = self.counter().filter(|_| !self.has_calls())?;
        let (start, limit) = (self.graph.bits(self.start_of(counter))?, self.graph.bits(counter.limit)?);
        let goes_on = |round: usize| counter.cond.holds((start + round as i64 * counter.step) as i32, limit as i32);
        (0..=MAX_ROUNDS).find(|&round| !goes_on(round))
    }

    fn has_invariant_check(&self) -> bool {
        let is_invariant_check = |node: Value| {
            matches!(self.graph[node].op, Op::Guard(..))
                && self.graph[node].args.iter().all(|&arg| self.is_invariant(arg))
        };
        self.nodes().any(is_invariant_check)
    }

    /// Whether a phi starts with some object, and then gets new ones that only their own fields are used of.
    fn starts_with_other_object(&self) -> bool {
        let graph = &*self.graph;
        let is_new = |&value: &Value| matches!(graph[value].op, Op::New(_) | Op::Box(..));
        let stays_local = |object: &Value| {
            self.nodes().all(|node| {
                let is_access = matches!(graph[node].op, Op::Load(_) | Op::Store(_) | Op::Guard(..));
                !graph[node].args[usize::from(is_access).min(graph[node].args.len())..].contains(object)
            })
        };
        graph[self.found.header].phis.iter().any(|phi| {
            let (first, later) = (&graph[*phi].args[0], &graph[*phi].args[1..]);
            !is_new(first) && later.iter().all(is_new) && later.iter().chain([phi]).all(stays_local)
        })
    }
}
