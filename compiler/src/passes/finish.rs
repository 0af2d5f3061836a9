//! The last pass: drops what only other passes needed, and the barriers and checks that turned out needless.

use merapi_memory::layout::FRESH_OBJECT_MAX_BYTES;

use super::cleanup;
use crate::ir::{Graph, Op, Order, Place, Test, Value};

pub(super) fn run(graph: &mut Graph) {
    // A method that calls nothing fits the stack's reserve, and its loops have polls of their own.
    let is_leaf = !graph.blocks.iter().flat_map(|block| &block.body).any(|&v| matches!(graph[v].op, Op::Call(_)));
    let Graph { blocks, nodes, .. } = graph;
    for block in blocks {
        block.body.retain(|value| match nodes[value.index()].op {
            Op::LoopEntry(_) => false,
            Op::Guard(Test::MayProceed, ..) => !is_leaf,
            _ => true,
        });
    }
    let placed = graph.blocks.iter().flat_map(|block| &block.body).copied();
    let boxes: Vec<Value> = placed.filter(|&value| matches!(graph[value].op, Op::Boxed(_))).collect();
    if !boxes.is_empty() {
        boxes.into_iter().for_each(|boxed| cleanup::replace(graph, boxed, graph[boxed].args[0]));
        cleanup::simplify(graph);
    }
    cleanup::remove_dead_nodes(graph);
    mark_initializing_stores(graph);
}

/// Finds the first store to each field of an object that no safepoint has seen.
fn mark_initializing_stores(graph: &mut Graph) {
    let Graph { blocks, nodes, .. } = graph;
    let mut fresh = None;
    let mut written: Vec<Place> = Vec::new();
    let mut fresh_after = vec![None; blocks.len()];
    for (number, block) in blocks.iter().enumerate() {
        if let [only] = block.predecessors[..]
            && let Some((object, places)) = fresh_after[only.index()].clone()
        {
            (fresh, written) = (Some(object), places);
        }
        for &value in &block.body {
            let node = &mut nodes[value.index()];
            match &mut node.op {
                Op::New(class) if class.instance_bytes as usize <= FRESH_OBJECT_MAX_BYTES => {
                    fresh = Some(value);
                    written.clear();
                }
                Op::Store(_) if node.args.last().copied() == fresh => fresh = None,
                Op::Store(access) if fresh == Some(node.args[0]) && !written.contains(&access.place) => {
                    written.push(access.place);
                    if access.order == Order::Plain && matches!(access.place, Place::Field(_)) {
                        access.order = Order::Initializing;
                    }
                }
                op if op.is_safepoint() || matches!(op, Op::Update(..) | Op::Shortcut(..)) => fresh = None,
                _ => {}
            }
        }
        fresh_after[number] = fresh.take().map(|object| (object, std::mem::take(&mut written)));
    }
}
