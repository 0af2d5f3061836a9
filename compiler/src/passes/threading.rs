//! Jump threading: copies a short merge for a predecessor whose values settle what the merge does.
//!
//! That is either its test, or its reads of an object that the predecessor has just made, which may then go.

use super::cleanup;
use super::duplicate::duplicate;
use crate::ir::{Args, BlockId, Graph, Op, Renaming, Structure, Value};

/// The most nodes in a block that is copied, and the most copies in one run.
const MAX_NODES: usize = 12;
const MAX_COPIES: usize = 16;
/// How often a predecessor must run, in a call of the method, to be worth a copy.
const LEAST_FREQUENCY: f32 = 0.1;

/// Says whether it copied anything.
pub(super) fn run(graph: &mut Graph) -> bool {
    let (structure, mut copies) = (Structure::new(graph), 0);
    for &block in &structure.order {
        let is_short_merge = !graph[block].phis.is_empty() && graph[block].body.len() <= MAX_NODES;
        if !is_short_merge || graph[block].body.iter().any(|&node| matches!(graph[node].op, Op::Poll | Op::Call(_))) {
            continue;
        }
        for from in graph[block].predecessors.clone() {
            let is_warm = !graph[from].is_cold && graph[from].frequency >= LEAST_FREQUENCY;
            let is_shared = graph[block].predecessors.len() > 1;
            if is_warm && is_shared && copies < MAX_COPIES && pays(graph, &structure, from, block) {
                let share = (graph[from].frequency / graph[block].frequency).min(1.0);
                let copy = duplicate(graph, &[block], from, share)[0];
                graph[block].frequency -= graph[copy].frequency;
                cleanup::join_successors(graph, from);
                copies += 1;
            }
        }
    }
    copies > 0
}

fn pays(graph: &Graph, structure: &Structure, from: BlockId, block: BlockId) -> bool {
    // A loop keeps its one header.
    let is_header = |&next: &BlockId| structure.loop_at(next).is_some();
    if graph[block].successors.iter().any(is_header) {
        return false;
    }
    let (renaming, last) = (Renaming::along_edge(graph, from, block), &graph[graph.terminator(block)]);
    let args: Args = last.args.iter().map(|&arg| renaming.get(arg)).collect();
    let is_read_when_new = |&node: &Value| {
        let object = graph[node].args.first().filter(|&&object| renaming.renames(object));
        let is_new = |&object| matches!(graph[renaming.get(object)].op, Op::New(_) | Op::Box(..));
        matches!(graph[node].op, Op::Load(_)) && object.is_some_and(is_new)
    };
    matches!(last.op, Op::Branch(test) if graph.decide(test, &args).is_some())
        || graph[block].body.iter().any(is_read_when_new)
}
