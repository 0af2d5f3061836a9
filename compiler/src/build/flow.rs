//! The blocks and loops of a method's register form.

use merapi_bytecode::{Code, Index, Instr, Liveness};
use smallvec::SmallVec;

use crate::ir::{BlockId, Loop, Structure};

/// What is worked out once for a method.
pub(crate) struct Analysis {
    pub(super) liveness: Liveness,
    pub(super) flow: Flow,
}

impl Analysis {
    pub(super) fn new(code: &Code) -> Analysis {
        Analysis { liveness: Liveness::new(code), flow: Flow::new(code, 0) }
    }
}

/// A run of instructions that is entered only at its start.
pub(super) struct Run {
    pub start: Index,
    pub end: Index,
    /// The loops that it is in, each as the position of its first run and its place among the loops of that run.
    pub nest: SmallVec<[(u16, u16); 2]>,
    /// The loops that start here, outermost first.
    pub loops: Vec<LoopShape>,
}

/// What the builder must know about a loop before it reads it.
pub(super) struct LoopShape {
    /// Whether each slot may differ from one round to the next.
    pub varying: Box<[bool]>,
    /// Where its runs start.
    pub starts: Box<[Index]>,
}

/// The runs that can be reached from one instruction, in reverse postorder.
pub(super) struct Flow {
    pub runs: Vec<Run>,
    /// For the instruction that starts a run, the run's position.
    pub positions: Box<[u16]>,
}

impl Flow {
    /// The run that starts at an instruction.
    pub fn run_at(&self, start: Index) -> &Run {
        &self.runs[usize::from(self.positions[usize::from(start)])]
    }

    pub fn new(code: &Code, entry: Index) -> Flow {
        let instrs = code.instrs();
        let mut starts = vec![0, entry, instrs.len() as Index];
        starts.extend(code.handlers().iter().map(|handler| handler.target));
        for (next, &instr) in (1..).zip(instrs) {
            code.for_each_target(instr, |target| starts.push(target));
            if !instr.falls_through() || matches!(instr, Instr::Branch { .. }) {
                starts.push(next);
            }
        }
        starts.sort_unstable();
        starts.dedup();
        let count = starts.len() - 1;
        let block_at = |at: Index| BlockId(starts.partition_point(|&start| start < at) as u32);
        let mut successors = vec![SmallVec::<[BlockId; 2]>::new(); count];
        let mut predecessors = successors.clone();
        for (block, bounds) in starts.windows(2).enumerate() {
            let mut connect = |target| {
                successors[block].push(block_at(target));
                predecessors[block_at(target).index()].push(BlockId(block as u32));
            };
            let last = instrs[usize::from(bounds[1]) - 1];
            if last.falls_through() {
                connect(bounds[1]);
            }
            code.for_each_target(last, &mut connect);
            let covering =
                code.handlers().iter().filter(|handler| handler.start < bounds[1] && bounds[0] < handler.end);
            covering.for_each(|handler| connect(handler.target));
        }
        let structure_from =
            |at| Structure::of(count, block_at(at), |b| &successors[b.index()], |b| &predecessors[b.index()]);
        let structure = structure_from(entry);
        let run_of = |block: &BlockId| Run {
            start: starts[block.index()],
            end: starts[block.index() + 1],
            nest: SmallVec::new(),
            loops: Vec::new(),
        };
        let mut runs: Vec<Run> = structure.order.iter().map(run_of).collect();
        let shape_of = |found: &Loop| {
            let mut varying: Box<[bool]> = vec![!found.is_reducible; code.frame_slots().into()].into();
            for block in &found.blocks {
                let run = &instrs[starts[block.index()].into()..starts[block.index() + 1].into()];
                run.iter().filter_map(|instr| instr.result()).for_each(|(slot, _)| varying[usize::from(slot)] = true);
            }
            code.handlers().iter().for_each(|handler| varying[usize::from(handler.slot)] = true);
            LoopShape { varying, starts: found.blocks.iter().map(|block| starts[block.index()]).collect() }
        };
        // Seen from inside a nest of loops, the outer ones lead back to the inner one's header and swallow it.
        let usual = (entry != 0).then(|| structure_from(0));
        for found in &structure.loops {
            let inner = usual.as_ref().and_then(|usual| usual.loop_at(found.header));
            let inner = inner
                .filter(|inner| found.is_reducible && inner.is_reducible && inner.blocks.len() < found.blocks.len());
            for (level, member) in (0..).zip([found].into_iter().chain(inner)) {
                let name = (structure.rank(found.header) as u16, level);
                let reached = member.blocks.iter().filter(|&&block| structure.is_reached(block));
                reached.for_each(|&block| runs[structure.rank(block) as usize].nest.push(name));
                runs[structure.rank(found.header) as usize].loops.push(shape_of(member));
            }
        }
        let mut positions: Box<[u16]> = vec![0; instrs.len()].into();
        (0..).zip(&runs).for_each(|(position, run)| positions[usize::from(run.start)] = position);
        Flow { runs, positions }
    }
}
