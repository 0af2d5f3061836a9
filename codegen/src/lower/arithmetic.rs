//! Arithmetic, conversions and pure functions.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use merapi_bytecode::{BinaryOp, Conversion, Type};
use merapi_compiler::ir::{Math, Op, Value};
use smallvec::SmallVec;

use super::{Lowering, register_type};
use crate::routines;

/// For a divisor of at least 2 and numbers of `bits` bits: `m` and `s` such that `n * m >> s`, plus one if `n` is
/// negative, is the quotient (Granlund and Montgomery, 1994).
fn reciprocal(divisor: u64, bits: u32) -> (u64, u32) {
    let shift = bits + (divisor - 1).ilog2();
    (((1u128 << shift) / u128::from(divisor) + 1) as u64, shift)
}

impl Lowering<'_> {
    pub(super) fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> clif::Value {
        let (a, b) = (self.operand(left), self.operand(right));
        let ty = self.type_of(a);
        match (op, self.graph.bits(right).filter(|&divisor| divisor >= 2 && ty.is_int())) {
            (BinaryOp::Div | BinaryOp::Rem, Some(divisor)) => {
                let quotient = self.divide_by_constant(a, divisor as u64);
                let product = self.ins().imul(quotient, b);
                if op == BinaryOp::Div { quotient } else { self.ins().isub(a, product) }
            }
            _ => self.operate(Op::Binary(op), &[a, b], ty),
        }
    }

    /// Applies a pure operation to scalars or vectors.
    pub(super) fn operate(&mut self, op: Op, args: &[clif::Value], result: clif::Type) -> clif::Value {
        let a = args[0];
        match op {
            Op::Binary(op) => self.arithmetic(op, a, args[1], result),
            Op::Convert(op) => self.convert(op, a, result),
            Op::Compare(unordered) => self.compare(a, args[1], unordered),
            Op::Math(function) => self.math(function, args, result),
            _ if result.lane_type().is_float() => self.ins().fneg(a),
            _ => self.ins().ineg(a),
        }
    }

    fn arithmetic(&mut self, op: BinaryOp, a: clif::Value, b: clif::Value, ty: clif::Type) -> clif::Value {
        match (op, ty.lane_type().is_float()) {
            (BinaryOp::Add, true) => self.ins().fadd(a, b),
            (BinaryOp::Sub, true) => self.ins().fsub(a, b),
            (BinaryOp::Mul, true) => self.ins().fmul(a, b),
            (BinaryOp::Div, true) => self.ins().fdiv(a, b),
            (BinaryOp::Rem, true) => {
                let routine =
                    if ty == types::F32 { routines::float_remainder as _ } else { routines::double_remainder as _ };
                self.call_routine(routine, &[a, b], Some(ty)).expect("the routine has a result")
            }
            (BinaryOp::Add, _) => self.ins().iadd(a, b),
            (BinaryOp::Sub, _) => self.ins().isub(a, b),
            (BinaryOp::Mul, _) => self.ins().imul(a, b),
            (BinaryOp::Div, _) => self.divide(a, b),
            (BinaryOp::Rem, _) => self.ins().srem(a, b),
            (BinaryOp::Shl, _) => self.ins().ishl(a, b),
            (BinaryOp::Shr, _) => self.ins().sshr(a, b),
            (BinaryOp::Ushr, _) => self.ins().ushr(a, b),
            (BinaryOp::And, _) => self.ins().band(a, b),
            (BinaryOp::Or, _) => self.ins().bor(a, b),
            (BinaryOp::Xor, _) => self.ins().bxor(a, b),
        }
    }

    /// The CPU traps on the least number divided by -1, so that divisor is a negation.
    fn divide(&mut self, a: clif::Value, b: clif::Value) -> clif::Value {
        let (negate, join) = (self.new_block(true), self.new_block(false));
        let is_minus_one = self.ins().icmp_imm_s(IntCC::Equal, b, -1);
        self.leave_if(is_minus_one, negate);
        let quotient = self.ins().sdiv(a, b);
        self.jump(join, &[quotient]);
        self.switch_to(negate);
        let negated = self.ins().ineg(a);
        self.jump(join, &[negated]);
        self.switch_to(join);
        self.add_parameter(join, self.type_of(a))
    }

    fn divide_by_constant(&mut self, a: clif::Value, divisor: u64) -> clif::Value {
        let bits = self.type_of(a).bits();
        let sign = self.ins().sshr_imm_u(a, i64::from(bits - 1));
        if divisor.is_power_of_two() {
            let bias = self.ins().ushr_imm_u(sign, i64::from(bits - divisor.ilog2()));
            let biased = self.ins().iadd(a, bias);
            return self.ins().sshr_imm_u(biased, i64::from(divisor.ilog2()));
        }
        let (multiplier, shift) = reciprocal(divisor, bits);
        let multiplier = self.ins().iconst(types::I64, multiplier as i64);
        let floor = if bits == 32 {
            let wide = self.ins().sextend(types::I64, a);
            let product = self.ins().imul(wide, multiplier);
            let floor = self.ins().sshr_imm_u(product, i64::from(shift));
            self.ins().ireduce(types::I32, floor)
        } else {
            // The multiplier has its top bit set, so as a signed number it is 2^64 too small.
            let high = self.ins().smulhi(a, multiplier);
            let high = self.ins().iadd(high, a);
            self.ins().sshr_imm_u(high, i64::from(shift - bits))
        };
        self.ins().isub(floor, sign)
    }

    pub(super) fn function(&mut self, node: Value) -> clif::Value {
        let args: SmallVec<[_; 3]> = self.graph[node].args.iter().map(|&arg| self.operand(arg)).collect();
        self.operate(self.graph[node].op, &args, register_type(self.graph.kind(node)))
    }

    fn convert(&mut self, op: Conversion, a: clif::Value, result: clif::Type) -> clif::Value {
        match (op, op.target()) {
            (Conversion::I2L, _) => self.ins().sextend(result, a),
            (Conversion::L2I, _) => self.ins().ireduce(result, a),
            (Conversion::F2D, _) => self.ins().fpromote(result, a),
            (Conversion::D2F, _) => self.ins().fdemote(result, a),
            (_, Type::Float | Type::Double) => self.ins().fcvt_from_sint(result, a),
            (_, Type::Int | Type::Long) => self.ins().fcvt_to_sint_sat(result, a),
            (_, narrow) => {
                let low = self.ins().ireduce(if narrow == Type::Byte { types::I8 } else { types::I16 }, a);
                if narrow == Type::Char { self.ins().uextend(result, low) } else { self.ins().sextend(result, low) }
            }
        }
    }

    fn compare(&mut self, a: clif::Value, b: clif::Value, unordered: i8) -> clif::Value {
        let [above, below] = [([a, b], 1), ([b, a], -1)].map(|([a, b], outcome)| match self.type_of(a).is_float() {
            true if outcome == unordered => self.ins().fcmp(FloatCC::UnorderedOrGreaterThan, a, b),
            true => self.ins().fcmp(FloatCC::GreaterThan, a, b),
            false => self.ins().icmp(IntCC::SignedGreaterThan, a, b),
        });
        let sign = self.ins().isub(above, below);
        self.ins().sextend(types::I32, sign)
    }

    fn math(&mut self, function: Math, args: &[clif::Value], result: clif::Type) -> clif::Value {
        let (a, b) = (args[0], args[args.len().min(2) - 1]);
        let value = match (function, result.lane_type().is_float()) {
            (Math::Abs, true) => self.ins().fabs(a),
            (Math::Abs, false) => self.ins().iabs(a),
            (Math::Min, true) => self.ins().fmin(a, b),
            (Math::Min, false) => self.ins().smin(a, b),
            (Math::Max, true) => self.ins().fmax(a, b),
            (Math::Max, false) => self.ins().smax(a, b),
            (Math::Sqrt, _) => self.ins().sqrt(a),
            (Math::Floor, _) => self.ins().floor(a),
            (Math::Ceil, _) => self.ins().ceil(a),
            (Math::Rint, _) => self.ins().nearest(a),
            (Math::Fma, _) => self.ins().fma(a, b, args[2]),
            (Math::BitCount, _) => self.ins().popcnt(a),
            (Math::LeadingZeros, _) => self.ins().clz(a),
            (Math::TrailingZeros, _) => self.ins().ctz(a),
            (Math::ReverseBytes, _) => self.ins().bswap(a),
            (Math::RotateLeft, _) => self.ins().rotl(a, b),
            (Math::RotateRight, _) => self.ins().rotr(a, b),
            (Math::MultiplyHigh, _) => self.ins().smulhi(a, b),
            (Math::UnsignedMultiplyHigh, _) => self.ins().umulhi(a, b),
            (Math::Reinterpret, _) => self.reinterpret(a, result),
        };
        if self.type_of(value) == result { value } else { self.ins().ireduce(result, value) }
    }
}

#[cfg(test)]
mod tests {
    use super::reciprocal;

    #[test]
    fn reciprocals_divide_exactly() {
        for (bits, greatest) in [(32, i128::from(i32::MAX)), (64, i128::from(i64::MAX))] {
            for divisor in (3..200).chain([1_000_000_007, greatest - 1, greatest]) {
                let (multiplier, shift) = reciprocal(divisor as u64, bits);
                let edge = greatest / divisor * divisor;
                for n in
                    [0, 1, divisor - 1, divisor, edge - 1, edge, greatest].into_iter().flat_map(|n| [n, -n, -n - 1])
                {
                    let quotient = ((n * i128::from(multiplier)) >> shift) + i128::from(n < 0);
                    assert_eq!(quotient, n / divisor, "{n} / {divisor}");
                }
            }
        }
    }
}
