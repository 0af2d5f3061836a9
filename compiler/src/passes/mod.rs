//! The passes, and the order in which they run.

mod cleanup;
mod effects;
mod escape;
mod finish;
mod locks;
mod loops;
mod numbering;
mod vectorize;

use crate::{Options, Tier, Unit};

/// How deeply objects may nest and still all be replaced by their fields.
const ESCAPE_ROUNDS: usize = 5;

/// Runs the passes of the unit's tier. It touches no object, so it may run in a safe region.
pub fn optimize(unit: &mut Unit, options: &Options) {
    let graph = &mut unit.graph;
    cleanup::simplify(graph);
    numbering::run(graph);
    if options.escape_analysis && unit.task.tier == Tier::Optimizing {
        for _ in 0..ESCAPE_ROUNDS {
            cleanup::remove_dead_nodes(graph);
            if !escape::run(graph) {
                break;
            }
            numbering::run(graph);
        }
    }
    if options.eliminate_locks {
        locks::run(graph);
    }
    if options.optimize_loops {
        cleanup::remove_dead_nodes(graph);
        loops::run(graph, options.vectorize && unit.task.tier == Tier::Optimizing);
    }
    finish::run(graph);
}
