//! Finds what is known about phis from what is known about their operands, round loops too.

use merapi_bytecode::Kind;

use crate::ir::{Graph, Stamp, Structure, Value};

pub(super) fn infer(graph: &mut Graph, structure: &Structure) {
    let phis = structure.order.iter().flat_map(|&block| &graph[block].phis).copied();
    let phis: Vec<Value> = phis.filter(|&phi| graph.kind(phi) == Kind::Ref).collect();
    if phis.is_empty() {
        return;
    }
    // A phi starts with no stamp, which agrees with any, and then only ever loses knowledge.
    let mut stamps: Vec<Option<Stamp>> = graph.nodes.iter().map(|node| Some(node.stamp)).collect();
    phis.iter().for_each(|phi| stamps[phi.index()] = None);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &phi in &phis {
            let (args, old) = (&graph[phi].args, stamps[phi.index()]);
            let objects = args.iter().filter(|&&arg| graph.bits(arg).is_none());
            let met = objects.filter_map(|arg| stamps[arg.index()]).chain(old).reduce(Stamp::either);
            let has_null = args.iter().any(|&arg| graph.bits(arg).is_some());
            let met = met.or(has_null.then(Stamp::default));
            let new = met.map(|met| Stamp { is_non_null: met.is_non_null && !has_null, ..met }.and(graph[phi].stamp));
            changed |= std::mem::replace(&mut stamps[phi.index()], new) != new;
        }
    }
    phis.into_iter().for_each(|phi| graph[phi].stamp = stamps[phi.index()].unwrap_or(graph[phi].stamp));
}
