//! Turns a branch that only chooses between cheap values into conditional moves, unless it is easy to predict.

use merapi_bytecode::{BinaryOp, Kind};

use super::cleanup;
use crate::ir::{BlockId, Graph, Math, Op, Structure, Test, Value};

/// The most nodes that both sides may compute together, and the most values that they may choose.
const MAX_NODES: usize = 3;
const MAX_CHOICES: usize = 2;
/// A branch is hard to predict if its rarer side runs at least this much as often as the other.
const LEAST_BALANCE: f32 = 0.3;

pub(super) fn run(graph: &mut Graph) {
    let mut changed = false;
    for block in Structure::new(graph).order.into_iter().rev() {
        changed |= convert(graph, block).is_some();
    }
    if changed {
        cleanup::simplify(graph);
        cleanup::remove_dead_nodes(graph);
    }
}

fn is_cheap(graph: &Graph, value: Value) -> bool {
    let is_safe = match graph[value].op {
        Op::Binary(op) => !matches!(op, BinaryOp::Div | BinaryOp::Rem),
        op => matches!(op, Op::Negate | Op::Convert(_) | Op::Select(_) | Op::Math(Math::Min | Math::Max | Math::Abs)),
    };
    is_safe && !graph.kind(value).is_floating()
}

fn convert(graph: &mut Graph, block: BlockId) -> Option<()> {
    let branch = *graph[block].body.last()?;
    let (Op::Branch(test), &[yes, no]) = (graph[branch].op, &graph[block].successors[..]) else { return None };
    let (&[merge], &[other]) = (&graph[yes].successors[..], &graph[no].successors[..]) else { return None };
    let work: Vec<Value> =
        [yes, no].iter().flat_map(|&side| graph[side].body.split_last()).flat_map(|it| it.1).copied().collect();
    if merge != other || work.len() > MAX_NODES || !work.iter().all(|&value| is_cheap(graph, value)) {
        return None;
    }
    let [first, second] = [yes, no].map(|side| graph.edge_position(side, merge));
    let differs = |phi: &Value| graph[*phi].args[first] != graph[*phi].args[second];
    let choices: Vec<Value> = graph[merge].phis.iter().copied().filter(differs).collect();
    let [a, b] = [yes, no].map(|side| graph[side].frequency);
    let pays = matches!(test, Test::Compare(_) | Test::Below)
        && a.min(b) >= LEAST_BALANCE * a.max(b)
        && choices.len() <= MAX_CHOICES
        && choices.iter().all(|&phi| !graph.kind(phi).is_floating());
    if !choices.is_empty() && !pays {
        return None;
    }

    let operands = std::mem::take(&mut graph[branch].args);
    graph[branch].op = Op::Jump;
    let end = graph[block].body.len() - 1;
    graph[block].body.splice(end..end, work);
    for phi in choices {
        let [if_true, if_false] = [first, second].map(|position| graph[phi].args[position]);
        let chosen = match (graph.bits(if_true), graph.bits(if_false), graph[phi].kind) {
            (Some(1), Some(0), kind @ Some(Kind::Int)) => graph.add_last(block, Op::Flag(test), &operands, kind),
            (.., kind) => graph.add_last(block, Op::Select(test), &[operands[0], operands[1], if_true, if_false], kind),
        };
        graph[phi].args[first] = chosen;
    }
    graph.disconnect(no, merge);
    graph.disconnect(block, no);
    graph[no].body.clear();
    let jump = graph.terminator(yes);
    (graph[yes].body, graph[yes].is_cold) = (vec![jump], false);
    if let [_] = graph[merge].predecessors[..] {
        for phi in std::mem::take(&mut graph[merge].phis) {
            cleanup::replace(graph, phi, graph[phi].args[0]);
        }
    }
    cleanup::join_successors(graph, block);
    Some(())
}
