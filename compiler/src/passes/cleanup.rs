//! Removes what other passes leave behind: replaced values, needless phis, unreachable blocks and dead nodes.

use crate::ir::{BlockId, Graph, Op, Structure, Value};

/// Turns a node into an alias of another value, which [`simplify`] then removes.
pub(super) fn replace(graph: &mut Graph, old: Value, new: Value) {
    let node = &mut graph[old];
    (node.op, node.state) = (Op::Refine, None);
    node.args.clear();
    node.args.push(new);
}

/// Makes a node's operands skip aliases.
pub(super) fn resolve_args(graph: &mut Graph, node: Value) {
    for index in 0..graph[node].args.len() {
        graph[node].args[index] = graph.unrefined(graph[node].args[index]);
    }
}

/// Removes unreachable blocks, phis with only one value, aliases and needless jumps.
pub(super) fn simplify(graph: &mut Graph) {
    let structure = Structure::new(graph);
    for block in (0..graph.blocks.len() as u32).map(BlockId).filter(|&block| !structure.is_reached(block)) {
        while let Some(&successor) = graph[block].successors.last() {
            graph.disconnect(block, successor);
        }
        graph[block].phis.clear();
        graph[block].body.clear();
    }
    let phis: Vec<Value> = graph.blocks.iter().flat_map(|block| &block.phis).copied().collect();
    while phis.iter().filter(|&&phi| remove_if_trivial(graph, phi)).count() > 0 {}

    let resolved: Vec<Value> = (0..graph.nodes.len() as u32).map(|value| graph.unrefined(Value(value))).collect();
    let resolve = |value: &mut Value| *value = resolved[value.index()];
    graph.nodes.iter_mut().flat_map(|node| &mut node.args).for_each(resolve);
    for state in &mut graph.states {
        state.slots.iter_mut().map(|slot| &mut slot.1).for_each(resolve);
        state.virtuals.iter_mut().flat_map(|object| &mut object.1).map(|field| &mut field.1).for_each(resolve);
    }
    retain(graph, |value| resolved[value.index()] == value);
    structure.order.iter().for_each(|&block| join_successors(graph, block));
}

/// Makes one block of `block` and those that only its jump leads to.
pub(super) fn join_successors(graph: &mut Graph, block: BlockId) {
    while let [next] = graph[block].successors[..]
        && graph[next].predecessors.len() == 1
        && graph[next].phis.is_empty()
    {
        let mut body = std::mem::take(&mut graph[next].body);
        // It may have been the header of a loop that has turned out to be none.
        body.retain(|&value| !matches!(graph[value].op, Op::Poll | Op::Checkpoint));
        graph[block].body.pop();
        graph[block].body.append(&mut body);
        graph[block].is_cold |= graph[next].is_cold;
        graph[next].predecessors.clear();
        graph.move_successors(next, block);
    }
}

/// Removes every node that is `op`, and has no result.
pub(super) fn remove_all(graph: &mut Graph, op: Op) {
    let Graph { blocks, nodes, .. } = graph;
    blocks.iter_mut().for_each(|block| block.body.retain(|value| nodes[value.index()].op != op));
}

pub(super) fn remove_if_trivial(graph: &mut Graph, phi: Value) -> bool {
    if graph[phi].op != Op::Phi {
        return false;
    }
    let mut others = graph[phi].args.iter().map(|&arg| graph.unrefined(arg)).filter(|&arg| arg != phi);
    let only = others.next().filter(|&first| others.all(|other| other == first));
    only.inspect(|&only| replace(graph, phi, only)).is_some()
}

/// Keeps in their blocks only the nodes for which `keep` holds.
pub(super) fn retain(graph: &mut Graph, keep: impl Fn(Value) -> bool) {
    for block in &mut graph.blocks {
        block.phis.retain(|&value| keep(value));
        block.body.retain(|&value| keep(value));
    }
}

/// Removes the nodes that nothing needs.
pub(super) fn remove_dead_nodes(graph: &mut Graph) {
    let mut is_needed = vec![false; graph.nodes.len()];
    let placed = graph.blocks.iter().flat_map(|block| &block.body).copied();
    let mut work: Vec<Value> = placed.filter(|&value| !graph[value].op.is_removable()).collect();
    work.iter().for_each(|value| is_needed[value.index()] = true);
    while let Some(value) = work.pop() {
        graph.for_each_input(value, |input| {
            if !std::mem::replace(&mut is_needed[input.index()], true) {
                work.push(input);
            }
        });
    }
    retain(graph, |value| is_needed[value.index()]);
}
