//! The blocks and loops of a method's register form.

use merapi_bytecode::{Code, Index, Instr, Liveness};
use smallvec::SmallVec;

use crate::ir::{BlockId, Structure};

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
    pub is_in_loop: bool,
    /// For a loop's header: whether each slot may differ from one round to the next.
    pub varying: Option<Box<[bool]>>,
}

/// The runs that can be reached from one instruction, in reverse postorder.
pub(super) struct Flow {
    pub runs: Vec<Run>,
    /// For the instruction that starts a run, the run's position.
    pub positions: Box<[u16]>,
}

impl Flow {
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
        let structure = Structure::of(count, block_at(entry), |b| &successors[b.index()], |b| &predecessors[b.index()]);
        let run_of = |block: &BlockId| Run {
            start: starts[block.index()],
            end: starts[block.index() + 1],
            is_in_loop: false,
            varying: None,
        };
        let mut runs: Vec<Run> = structure.order.iter().map(run_of).collect();
        for found in &structure.loops {
            let mut varying: Box<[bool]> = vec![!found.is_reducible; code.frame_slots().into()].into();
            for &block in &found.blocks {
                let run = &mut runs[structure.rank(block) as usize];
                run.is_in_loop = true;
                let written = instrs[run.start.into()..run.end.into()].iter().filter_map(|instr| instr.result());
                written.for_each(|(slot, _)| varying[usize::from(slot)] = true);
            }
            code.handlers().iter().for_each(|handler| varying[usize::from(handler.slot)] = true);
            runs[structure.rank(found.header) as usize].varying = Some(varying);
        }
        let mut positions: Box<[u16]> = vec![0; instrs.len()].into();
        (0..).zip(&runs).for_each(|(position, run)| positions[usize::from(run.start)] = position);
        Flow { runs, positions }
    }
}
