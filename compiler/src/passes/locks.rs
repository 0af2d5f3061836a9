//! Drops a nested lock, and joins two locked regions that follow each other.
//!
//! Either change is made only where no frame state lies in between, so the interpreter never sees it.

use crate::ir::{Graph, Op, Structure, Value};

pub(super) fn run(graph: &mut Graph) {
    if !graph.nodes.iter().any(|node| node.op == Op::Lock) {
        return;
    }
    // For each block, the newest locks that are certain to be held at its end.
    let mut held_after: Vec<Option<Vec<Value>>> = vec![None; graph.blocks.len()];
    for block in Structure::new(graph).order {
        let mut incoming = graph[block].predecessors.iter().map(|from| &held_after[from.index()]);
        let agreed = incoming.next().filter(|&first| incoming.all(|other| other == first));
        let mut held = agreed.cloned().flatten().unwrap_or_default();
        let mut body: Vec<Value> = Vec::new();
        for value in std::mem::take(&mut graph[block].body) {
            let partner = match (graph[value].op, &graph[value].args[..]) {
                (Op::Lock, &[object]) => {
                    held.push(object);
                    Some(Op::Unlock)
                }
                (Op::Unlock, &[object]) => {
                    if held.pop() != Some(object) {
                        held.clear();
                    }
                    held.contains(&object).then_some(Op::Lock)
                }
                _ => None,
            };
            let cancelled = partner.and_then(|partner| {
                let position = body.iter().rposition(|&earlier| graph[earlier].state.is_some())?;
                let earlier = &graph[body[position]];
                (earlier.op == partner && earlier.args == graph[value].args).then_some(position)
            });
            match cancelled {
                Some(position) => _ = body.remove(position),
                None => body.push(value),
            }
        }
        graph[block].body = body;
        held_after[block.index()] = Some(held);
    }
}
