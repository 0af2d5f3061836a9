//! Loops that work on 128-bit vectors.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use merapi_bytecode::{BinaryOp, Kind};
use merapi_compiler::ir::{Kernel, Op, Value};
use merapi_memory::layout::ARRAY_DATA_OFFSET;

use super::memory::memory_type;
use super::{FLAGS, Lowering, register_type};

const VECTOR_BYTES: u8 = 16;

/// For each scalar value of the loop, its vector; for an array, its address.
type Vectors = Vec<(Value, clif::Value)>;

impl Lowering<'_> {
    /// Runs a kernel for the indices from the node's first operand up to its second.
    pub(super) fn vector_loop(&mut self, node: Value, kernel: &Kernel) -> Option<clif::Value> {
        let (args, kind) = (&self.graph[node].args, kernel.lane.kind());
        let lane = if kind.is_floating() { register_type(kind) } else { memory_type(kernel.lane) };
        let vector = lane.by(u32::from(VECTOR_BYTES) / lane.bytes()).expect("every lane type has a 128-bit vector");
        let mut vectors: Vectors = args[2..].iter().map(|&input| (input, self.spread(input, vector))).collect();
        let [start, end] = [args[0], args[1]].map(|bound| {
            let bound = self.operand(bound);
            self.ins().sextend(types::I64, bound)
        });
        // The first value may be in every lane only where repeating it changes nothing.
        let first = kernel.reduction.map(|(_, step)| (self.graph[step].op, self.operand(args[args.len() - 1])));
        let total = first.map(|(op, _)| match op {
            Op::Binary(BinaryOp::Add | BinaryOp::Xor) => {
                let zero = self.ins().iconst(lane, 0);
                self.ins().splat(vector, zero)
            }
            _ => vectors[vectors.len() - 1].1,
        });

        let [body, done] = [(); 2].map(|()| self.new_block(false));
        self.repeat_if_below([start, end], total, body, done);
        self.switch_to(body);
        let index = self.add_parameter(body, types::I64);
        let mut total = total.map(|_| self.add_parameter(body, vector));
        let offset = self.ins().ishl_imm_u(index, i64::from(lane.bytes().ilog2()));
        for part in (0..Kernel::BYTES_PER_ROUND).step_by(VECTOR_BYTES.into()) {
            vectors.extend(kernel.reduction.map(|(phi, _)| phi).zip(total));
            for &step in &kernel.steps {
                let result =
                    self.vector_step(step, &vectors, vector, (offset, ARRAY_DATA_OFFSET as i32 + i32::from(part)));
                vectors.extend(result.map(|result| (step, result)));
                total = result.filter(|_| kernel.reduction.is_some_and(|(_, last)| last == step)).or(total);
            }
        }
        let next = self.ins().iadd_imm_u(index, i64::from(Kernel::BYTES_PER_ROUND / kernel.lane.size()));
        self.repeat_if_below([next, end], total, body, done);

        self.switch_to(done);
        let (op, first) = first?;
        let total = self.add_parameter(done, vector);
        Some((0..vector.lane_count() as u8).fold(first, |sum, position| {
            let term = self.ins().extractlane(total, position);
            self.operate(op, &[sum, term], lane)
        }))
    }

    fn spread(&mut self, input: Value, vector: clif::Type) -> clif::Value {
        if self.graph.kind(input) == Kind::Ref {
            return self.address_of(input);
        }
        let (scalar, lane) = (self.operand(input), vector.lane_type());
        let scalar = if self.type_of(scalar) == lane { scalar } else { self.ins().ireduce(lane, scalar) };
        self.ins().splat(vector, scalar)
    }

    fn repeat_if_below(
        &mut self,
        [index, end]: [clif::Value; 2],
        total: Option<clif::Value>,
        body: clif::Block,
        done: clif::Block,
    ) {
        let carried: Vec<clif::BlockArg> = [index].into_iter().chain(total).map(Into::into).collect();
        let is_below = self.ins().icmp(IntCC::SignedLessThan, index, end);
        self.ins().brif(is_below, body, &carried, done, &carried[1..]);
    }

    fn vector_step(
        &mut self,
        step: Value,
        vectors: &Vectors,
        vector: clif::Type,
        place: (clif::Value, i32),
    ) -> Option<clif::Value> {
        let node = &self.graph[step];
        let of = |value| vectors.iter().rfind(|known| known.0 == value).expect("an operand comes before its use").1;
        Some(match node.op {
            Op::Load(_) | Op::Store(_) => {
                let address = self.ins().iadd(of(node.args[0]), place.0);
                let Some(&stored) = node.args.get(2) else {
                    return Some(self.ins().load(vector, FLAGS, address, place.1));
                };
                self.ins().store(FLAGS, of(stored), address, place.1);
                return None;
            }
            Op::Convert(_) => of(node.args[0]),
            Op::Binary(op) if op.is_shift() => {
                let count = self.operand(node.args[1]);
                self.operate(node.op, &[of(node.args[0]), count], vector)
            }
            op => self.operate(op, &node.args.iter().map(|&arg| of(arg)).collect::<Vec<_>>(), vector),
        })
    }
}
