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
use crate::{Options, Task, Tier, Unit};

/// The names of the passes, in the order in which they first run.
pub const PASSES: [&str; 11] =
    ["numbering", "peel", "threading", "escape", "collapse", "select", "locks", "hoist", "reshape", "boxes", "finish"];

/// How deeply objects may nest and still all be replaced by their fields.
const ESCAPE_ROUNDS: usize = 5;
/// How often code is copied and then simplified again.
const COPYING_ROUNDS: usize = 3;
/// How deeply loops that only count may nest and still all be removed.
const COLLAPSING_ROUNDS: usize = 4;
/// From this many nodes on, a graph goes without the passes whose time grows faster than it does.
const HUGE_GRAPH: usize = 16_000;

/// A graph on its way through the passes.
struct Pipeline<'a> {
    graph: &'a mut Graph,
    task: Task,
    options: &'a Options,
}

/// Runs the passes of the unit's tier. It touches no object, so it may run in a safe region.
pub fn optimize(unit: &mut Unit, options: &Options) {
    let is_thorough = unit.task.tier == Tier::Optimizing && unit.graph.nodes.len() < HUGE_GRAPH;
    let mut passes = Pipeline { graph: &mut unit.graph, task: unit.task, options };
    cleanup::simplify(passes.graph);
    passes.run("numbering", numbering::run);
    if is_thorough {
        passes.repeat(COPYING_ROUNDS, |passes| {
            (options.peel_loops && passes.run("peel", loops::peel)) | passes.run("threading", threading::run)
        });
    }
    if is_thorough && options.escape_analysis {
        passes.repeat(ESCAPE_ROUNDS, |passes| passes.run("escape", escape::run));
    }
    cleanup::remove_all(passes.graph, Op::Checkpoint);
    if is_thorough && options.optimize_loops {
        passes.repeat(COLLAPSING_ROUNDS, |passes| passes.run("collapse", loops::collapse));
    }
    cleanup::remove_dead_nodes(passes.graph);
    if is_thorough && options.conditional_moves {
        passes.run("select", select::run);
    }
    if options.eliminate_locks {
        passes.run("locks", locks::run);
    }
    if options.optimize_loops && passes.run("hoist", loops::hoist) {
        if is_thorough {
            passes.run("numbering", numbering::run);
            cleanup::remove_dead_nodes(passes.graph);
        }
        let (may_vectorize, may_unroll) = (is_thorough && options.vectorize, is_thorough && options.unroll_loops);
        passes.run("reshape", |graph| loops::reshape(graph, may_vectorize, may_unroll));
        cleanup::remove_dead_nodes(passes.graph);
    }
    passes.run("boxes", boxes::expand);
    passes.run("finish", finish::run);
}

impl Pipeline<'_> {
    /// Runs one of [`PASSES`], and prints what it changes if that is asked for.
    fn run<R>(&mut self, name: &str, pass: impl FnOnce(&mut Graph) -> R) -> R {
        let before = (self.options.print_pass.as_deref() == Some(name)).then(|| self.graph.to_string());
        let result = pass(self.graph);
        if let Some(before) = before
            && let after = self.graph.to_string()
            && before != after
        {
            merapi_runtime::log_line!("{} before {name}\n{before}after\n{after}", self.task.method);
        }
        result
    }

    /// Runs passes, and value numbering after them, for as long as they say that they changed something.
    fn repeat(&mut self, most_rounds: usize, round: impl Fn(&mut Self) -> bool) {
        for _ in 0..most_rounds {
            cleanup::remove_dead_nodes(self.graph);
            if !round(self) {
                break;
            }
            cleanup::simplify(self.graph);
            self.run("numbering", numbering::run);
        }
    }
}
