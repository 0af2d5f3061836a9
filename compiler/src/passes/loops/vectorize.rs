//! Runs most rounds of a simple counted loop several at a time, before the loop itself does the rest.
//!
//! The loop must be straight, free of checks, and touch arrays only at its counter. Then no round depends on another,
//! even if two of the arrays are one.

use merapi_bytecode::{BinaryOp, Cond, Conversion, Kind, Type};

use super::Region;
use super::counter::Counter;
use crate::ir::{Access, Args, BlockId, Graph, Kernel, Loop, Math, Op, Order, Place, Value};

/// Whether `op` on lanes of type `lane` gives the low bits of what it gives on whole values.
fn works_in_lanes(graph: &Graph, value: Value, lane: Type) -> bool {
    let (node, is_whole) = (&graph[value], lane == Type::from(lane.kind()));
    let fits = |access: Access| {
        (access.place, access.order, access.ty.size(), access.ty.kind())
            == (Place::Element, Order::Plain, lane.size(), lane.kind())
    };
    match node.op {
        Op::Load(access) | Op::Store(access) => fits(access),
        _ if node.kind != Some(lane.kind()) => false,
        Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) | Op::Negate => true,
        Op::Binary(BinaryOp::Mul) => !matches!(lane, Type::Byte | Type::Long),
        Op::Binary(BinaryOp::Div) | Op::Math(Math::Sqrt) => lane.kind().is_floating(),
        Op::Binary(op) => op.is_shift() && lane == Type::Int && graph.bits(node.args[1]).is_some(),
        Op::Math(Math::Min | Math::Max | Math::Abs) => is_whole && lane != Type::Long,
        Op::Convert(op @ (Conversion::I2B | Conversion::I2C | Conversion::I2S)) => op.target().size() == lane.size(),
        _ => false,
    }
}

/// The node that adds each round's term to `phi`, if the order of the rounds does not matter and nothing else uses it.
fn reduction_of(graph: &Graph, phi: Value, steps: &[Value]) -> Option<Value> {
    let next = graph[phi].args[1];
    let uses = |value| steps.iter().flat_map(|&step| &graph[step].args).filter(|&&arg| arg == value).count();
    let is_associative = match graph[next].op {
        Op::Binary(op) => op.commutes() && op != BinaryOp::Mul,
        op => matches!(op, Op::Math(Math::Min | Math::Max)),
    };
    let is_simple = steps.contains(&next) && graph[next].args.contains(&phi) && uses(phi) == 1 && uses(next) == 0;
    (is_associative && is_simple && !graph.kind(phi).is_floating()).then_some(next)
}

impl Region<'_> {
    pub(super) fn vectorize(&mut self, counter: Counter) -> Option<()> {
        let is_simple = counter.step == 1 && counter.cond == Cond::Lt;
        is_simple.then(|| run(self.graph, self.found, self.preheader, counter.phi, counter.limit))?
    }
}

/// `counter` goes up by one while it is below `limit`.
fn run(graph: &mut Graph, found: &Loop, preheader: BlockId, counter: Value, limit: Value) -> Option<()> {
    let (header, increment) = (&graph[found.header], graph[counter].args[1]);
    let body = found.blocks[1..].iter().flat_map(|&block| &graph[block].body).copied();
    let steps: Vec<Value> = body.filter(|&value| value != increment && graph[value].op != Op::Jump).collect();
    let lane = steps.iter().find_map(|&step| match graph[step].op {
        Op::Load(access) | Op::Store(access) => Some(access.ty).filter(|&ty| ty != Type::Ref),
        _ => None,
    })?;
    if header.body.len() != 1
        || header.predecessors.len() != 2
        || !steps.iter().all(|&step| works_in_lanes(graph, step, lane))
    {
        return None;
    }
    let reduction = match header.phis.iter().filter(|&&phi| phi != counter).collect::<Vec<_>>()[..] {
        [] => None,
        [&phi] if lane == graph.kind(phi).into() => Some((phi, reduction_of(graph, phi, &steps)?)),
        _ => return None,
    };
    let mut inputs = Args::new();
    for node in steps.iter().map(|&step| &graph[step]) {
        let is_access = matches!(node.op, Op::Load(_) | Op::Store(_));
        for (position, &arg) in node.args.iter().enumerate() {
            if (arg == counter) != (is_access && position == 1) || arg == increment {
                return None;
            }
            if !steps.contains(&arg) && !header.phis.contains(&arg) && !inputs.contains(&arg) {
                inputs.push(arg);
            }
        }
    }

    let start = graph[counter].args[0];
    let whole_rounds = graph.constant(Kind::Int, -i64::from(Kernel::BYTES_PER_ROUND / lane.size()));
    let mut compute = |op, args: &[Value]| graph.add_last(preheader, op, args, Some(Kind::Int));
    let last = compute(Op::Math(Math::Max), &[limit, start]);
    let rounds = compute(Op::Binary(BinaryOp::Sub), &[last, start]);
    let rounds = compute(Op::Binary(BinaryOp::And), &[rounds, whole_rounds]);
    let end = compute(Op::Binary(BinaryOp::Add), &[rounds, start]);
    let args: Args =
        [start, end].into_iter().chain(inputs).chain(reduction.map(|(phi, _)| graph[phi].args[0])).collect();
    let op = Op::Vectorized(graph.kernels.len() as u32);
    let result = graph.add_last(preheader, op, &args, reduction.map(|_| lane.kind()));
    graph.kernels.push(Kernel { lane, steps, reduction });
    graph[counter].args[0] = end;
    reduction.into_iter().for_each(|(phi, _)| graph[phi].args[0] = result);
    Some(())
}
