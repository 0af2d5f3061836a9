//! The last pass: drops the barriers, stores and checks that turned out needless.

use merapi_memory::layout::FRESH_OBJECT_MAX_BYTES;

use super::cleanup;
use super::effects::is_tracked;
use crate::ir::{Graph, Node, Op, Order, Place, Reason, Test, Value};

pub(super) fn run(graph: &mut Graph) {
    // A method that calls nothing fits the stack's reserve, and its loops have polls of their own.
    let is_leaf = !graph.blocks.iter().flat_map(|block| &block.body).any(|&v| matches!(graph[v].op, Op::Call(_)));
    if is_leaf {
        cleanup::remove_all(graph, Op::Guard(Test::MayProceed, true, Reason::Entry));
    }
    remove_overwritten_stores(graph);
    mark_initializing_stores(graph);
}

/// Drops a store that the next to the same place replaces before anything can look.
fn remove_overwritten_stores(graph: &mut Graph) {
    let Graph { blocks, nodes, .. } = graph;
    for block in blocks {
        let mut later: Vec<(Op, &[Value])> = Vec::new();
        block.body.reverse();
        block.body.retain(|value| match &nodes[value.index()] {
            node @ Node { op: Op::Store(access), .. } if is_tracked(*access) => {
                let place = (node.op, &node.args[..node.args.len() - 1]);
                let is_needed = !later.contains(&place);
                later.push(place);
                is_needed
            }
            node => {
                later.retain(|_| node.op.is_pure());
                true
            }
        });
        block.body.reverse();
    }
}

/// Finds the first store to each field of an object that no safepoint has seen, and drops it if it stores zero.
fn mark_initializing_stores(graph: &mut Graph) {
    let Graph { blocks, nodes, .. } = graph;
    let mut fresh = None;
    let mut written: Vec<Place> = Vec::new();
    let mut fresh_after = vec![None; blocks.len()];
    for (number, block) in blocks.iter_mut().enumerate() {
        if let [only] = block.predecessors[..]
            && let Some((object, places)) = fresh_after[only.index()].clone()
        {
            (fresh, written) = (Some(object), places);
        }
        block.body.retain(|&value| {
            let stores_zero =
                nodes[value.index()].args.last().is_some_and(|last| nodes[last.index()].op == Op::Const(0));
            let node = &mut nodes[value.index()];
            match &mut node.op {
                Op::New(class) if class.instance_bytes as usize <= FRESH_OBJECT_MAX_BYTES => {
                    fresh = Some(value);
                    written.clear();
                }
                Op::Store(access) if node.args.last().copied() == fresh || !is_tracked(*access) => fresh = None,
                Op::Store(access) if fresh == Some(node.args[0]) && !written.contains(&access.place) => {
                    written.push(access.place);
                    access.order = Order::Initializing;
                    return !stores_zero;
                }
                op if op.is_safepoint() || matches!(op, Op::Update(..) | Op::Shortcut(..)) => fresh = None,
                _ => {}
            }
            true
        });
        fresh_after[number] = fresh.take().map(|object| (object, std::mem::take(&mut written)));
    }
}
