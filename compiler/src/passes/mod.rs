//! The passes, and the order in which they run.

mod boxes;
mod cleanup;
mod duplicate;
mod effects;
mod escape;
mod finish;
mod locks;
mod loops;
mod numbering;
mod select;
mod stamps;
mod threading;

use crate::ir::{Graph, Op};
use crate::{Options, Tier, Unit};

/// How deeply objects may nest and still all be replaced by their fields.
const ESCAPE_ROUNDS: usize = 5;
/// How often code is copied and then simplified again.
const COPYING_ROUNDS: usize = 3;

/// Runs the passes of the unit's tier. It touches no object, so it may run in a safe region.
pub fn optimize(unit: &mut Unit, options: &Options) {
    let (graph, is_optimizing) = (&mut unit.graph, unit.task.tier == Tier::Optimizing);
    cleanup::simplify(graph);
    numbering::run(graph);
    if is_optimizing {
        repeat(graph, COPYING_ROUNDS, |graph| (options.peel_loops && loops::peel(graph)) | threading::run(graph));
        if options.escape_analysis {
            repeat(graph, ESCAPE_ROUNDS, escape::run);
        }
        cleanup::remove_all(graph, Op::Checkpoint);
    }
    cleanup::remove_dead_nodes(graph);
    if is_optimizing && options.conditional_moves {
        select::run(graph);
    }
    if options.eliminate_locks {
        locks::run(graph);
    }
    if options.optimize_loops && loops::hoist(graph) {
        if is_optimizing {
            numbering::run(graph);
            cleanup::remove_dead_nodes(graph);
        }
        loops::reshape(graph, is_optimizing && options.vectorize, is_optimizing && options.unroll_loops);
    }
    cleanup::remove_dead_nodes(graph);
    boxes::expand(graph);
    finish::run(graph);
}

/// Runs a pass, and value numbering after it, for as long as it says that it changed something.
fn repeat(graph: &mut Graph, most_rounds: usize, pass: impl Fn(&mut Graph) -> bool) {
    for _ in 0..most_rounds {
        cleanup::remove_dead_nodes(graph);
        if !pass(graph) {
            break;
        }
        cleanup::simplify(graph);
        numbering::run(graph);
    }
}
