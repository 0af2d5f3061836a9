//! Constant folding and algebraic identities, for the builder and the passes alike.

use merapi_bytecode::{BinaryOp, Cond, Conversion, Kind, Type};

use super::{Graph, Math, Op, Test, Value};

fn evaluate(op: BinaryOp, kind: Kind, a: i64, b: i64) -> Option<i64> {
    let count = b as u32 & (32 * u32::from(kind.slots()) - 1);
    Some(match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div | BinaryOp::Rem if b == 0 => return None,
        BinaryOp::Div => a.wrapping_div(b),
        BinaryOp::Rem => a.wrapping_rem(b),
        BinaryOp::Shl => a << count,
        BinaryOp::Shr => a >> count,
        BinaryOp::Ushr if kind == Kind::Int => (a as u32 >> count).into(),
        BinaryOp::Ushr => (a as u64 >> count) as i64,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
    })
}

fn convert(op: Conversion, bits: i64) -> Option<i64> {
    Some(match op.target() {
        _ if op.source().is_floating() => return None,
        Type::Byte => (bits as i8).into(),
        Type::Char => (bits as u16).into(),
        Type::Short => (bits as i16).into(),
        Type::Float => (bits as f32).to_bits().into(),
        Type::Double => (bits as f64).to_bits() as i64,
        _ => bits,
    })
}

impl Graph {
    /// A constant or an existing value that equals the operation.
    pub fn fold(&mut self, op: Op, args: &[Value], kind: Kind) -> Option<Value> {
        let bits = match (op, args) {
            (Op::Binary(BinaryOp::Sub | BinaryOp::Xor), &[a, b]) if a == b && !kind.is_floating() => 0,
            (Op::Binary(op), &[a, b]) if !kind.is_floating() => match (op, self.bits(a), self.bits(b)?) {
                (_, Some(left), right) => evaluate(op, kind, left, right)?,
                (BinaryOp::Mul | BinaryOp::And, _, 0) => 0,
                (BinaryOp::Mul | BinaryOp::Div, _, 1) | (BinaryOp::And, _, -1) => return Some(a),
                (BinaryOp::And, _, mask) if mask & mask.wrapping_add(1) == 0 && self.is_within(a, 0, mask) => {
                    return Some(a);
                }
                (BinaryOp::Div | BinaryOp::Rem, ..) => return None,
                (_, _, 0) => return Some(a),
                _ => return None,
            },
            (Op::Negate, &[a]) if !kind.is_floating() => self.bits(a)?.wrapping_neg(),
            (Op::Convert(Conversion::L2I), &[a]) if self[a].op == Op::Convert(Conversion::I2L) => {
                return Some(self[a].args[0]);
            }
            (Op::Convert(op), &[a]) => match type_range(op.target()) {
                Some((low, high)) if self.is_within(a, low, high) => return Some(a),
                _ => convert(op, self.bits(a)?)?,
            },
            (Op::Flag(test), _) => self.decide(test, args)?.into(),
            (Op::Select(_), &[.., yes, no]) if yes == no => return Some(yes),
            (Op::Select(test), &[a, b, yes, no]) => return Some(if self.decide(test, &[a, b])? { yes } else { no }),
            (Op::Length, &[array]) => {
                let array = &self[self.unrefined(array)];
                return matches!(array.op, Op::NewArray(_)).then(|| array.args[0]);
            }
            _ => return None,
        };
        Some(self.constant(kind, bits))
    }

    /// Bounds on an integer that follow from its definition alone.
    pub fn range(&self, value: Value) -> (i64, i64) {
        let node = &self[value];
        let whole =
            if node.kind == Some(Kind::Int) { (i32::MIN.into(), i32::MAX.into()) } else { (i64::MIN, i64::MAX) };
        let right = node.args.get(1).and_then(|&right| self.bits(right));
        match (node.op, right) {
            (Op::Const(bits), _) => (bits, bits),
            (Op::Length, _) => (0, whole.1),
            (Op::Flag(_), _) => (0, 1),
            (Op::Load(access), _) if access.ty != Type::Boolean => type_range(access.ty).unwrap_or(whole),
            (Op::Convert(Conversion::I2L), _) => self.range(node.args[0]),
            (Op::Convert(op), _) => type_range(op.target()).unwrap_or(whole),
            (Op::Binary(BinaryOp::And), Some(mask @ 0..)) => (0, mask),
            (Op::Binary(BinaryOp::Ushr), Some(count @ 1..32)) => (0, whole.1 >> (count - 1)),
            (Op::Binary(BinaryOp::Shr), Some(count @ 1..32)) if self[node.args[0]].op != node.op => {
                let (low, high) = self.range(node.args[0]);
                (low >> count, high >> count)
            }
            (Op::Binary(BinaryOp::Rem), Some(divisor @ 1..)) => (1 - divisor, divisor - 1),
            (Op::Math(Math::BitCount | Math::LeadingZeros | Math::TrailingZeros), _) => (0, 64),
            _ => whole,
        }
    }

    fn is_within(&self, value: Value, low: i64, high: i64) -> bool {
        let range = self.range(value);
        low <= range.0 && range.1 <= high
    }

    /// The answer to a test, if the operands' definitions give it.
    pub fn decide(&self, test: Test, args: &[Value]) -> Option<bool> {
        let &first = args.first()?;
        let (stamp, is_null) = (self[first].stamp, self.bits(first) == Some(0));
        match test {
            Test::Compare(cond) if self.kind(first) == Kind::Ref => {
                self.are_same(first, args[1]).map(|same| same == (cond == Cond::Eq))
            }
            Test::Compare(_) if self.kind(first).is_floating() => None,
            Test::Compare(cond) if first == args[1] => Some(cond.holds(0, 0)),
            Test::Compare(cond) => {
                let (a, b) = (self.range(first), self.range(args[1]));
                let (nearest, farthest) = (cond.holds(a.1, b.0), cond.holds(a.0, b.1));
                let is_settled = match cond {
                    Cond::Eq | Cond::Ne => a.1 < b.0 || b.1 < a.0 || (a.0 == a.1 && b.0 == b.1),
                    _ => nearest == farthest,
                };
                is_settled.then_some(nearest)
            }
            Test::Below if self.bits(first).zip(self.bits(args[1])).is_some_and(|(a, b)| a as u64 >= b as u64) => {
                Some(false)
            }
            Test::Below => self.is_within(first, 0, self.range(args[1]).0.saturating_sub(1)).then_some(true),
            Test::InstanceOf(_) if is_null => Some(false),
            Test::CastsTo(_) if is_null => Some(true),
            Test::InstanceOf(class) | Test::CastsTo(class) => {
                let fits = class.superclass.is_none() || stamp.class?.is_subtype_of(class);
                let null_agrees = stamp.is_non_null || fits == matches!(test, Test::CastsTo(_));
                ((fits || stamp.is_exact) && null_agrees).then_some(fits)
            }
            Test::Extends(class) => Some(stamp.class?.is_subtype_of(class)).filter(|&fits| fits || stamp.is_exact),
            Test::HasClass(class) => stamp.exact_class().map(|known| known == class),
            Test::CanHold if self.bits(args[1]) == Some(0) => Some(true),
            Test::CanHold => {
                let value = &self[self.unrefined(args[1])];
                let is_own_element = matches!(value.op, Op::Load(access) if access.place == super::Place::Element)
                    && self.unrefined(value.args[0]) == self.unrefined(first);
                if is_own_element {
                    return Some(true);
                }
                self.decide(Test::CastsTo(stamp.exact_class()?.component?), &args[1..])
            }
            Test::HasFinalizer => stamp.exact_class().map(|class| class.has_finalizer()),
            Test::IsInitialized(_) | Test::MayProceed | Test::HasFaulted => None,
        }
    }

    /// Whether two references are the same, if their definitions tell.
    pub(crate) fn are_same(&self, a: Value, b: Value) -> Option<bool> {
        let (left, right) = (self.unrefined(a), self.unrefined(b));
        let differs_from_null =
            |object: Value, other: Value| self[object].stamp.is_non_null && self.bits(other).is_some();
        let has_own_identity = |value: Value| matches!(self[value].op, Op::Object(_) | Op::New(_) | Op::NewArray(_));
        if left == right {
            return Some(true);
        }
        let is_newer = |new: Value, old: Value| {
            matches!((self[new].op, self[old].op), (Op::New(_) | Op::NewArray(_), Op::Parameter(_)))
        };
        if is_newer(left, right) || is_newer(right, left) {
            return Some(false);
        }
        (differs_from_null(a, b) || differs_from_null(b, a) || (has_own_identity(left) && has_own_identity(right)))
            .then_some(false)
    }
}

fn type_range(ty: Type) -> Option<(i64, i64)> {
    match ty {
        Type::Byte => Some((i8::MIN.into(), i8::MAX.into())),
        Type::Char => Some((0, u16::MAX.into())),
        Type::Short => Some((i16::MIN.into(), i16::MAX.into())),
        _ => None,
    }
}
