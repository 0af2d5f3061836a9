//! Replaces the checks of a counted loop that are linear in its counter by checks of the first and last round.

use merapi_bytecode::{BinaryOp, Cond, Conversion, Kind};
use smallvec::SmallVec;

use super::Region;
use super::counter::Counter;
use crate::ir::{Hoisting, Math, Op, Reason, Test, Value};

/// Bounds on an expression, which keep its exact value within a `long`.
const MAX_DEPTH: u32 = 4;
const MAX_FACTOR: i64 = 64;

/// A constant plus multiples of `int`s, taken exactly.
#[derive(Clone, Default)]
pub(super) struct Sum {
    terms: SmallVec<[(Value, i64); 3]>,
    constant: i64,
}

impl Sum {
    fn plus(mut self, other: &Sum) -> Sum {
        for &(value, factor) in &other.terms {
            match self.terms.iter_mut().find(|term| term.0 == value) {
                Some(term) => term.1 += factor,
                None => self.terms.push((value, factor)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self.plus_constant(other.constant)
    }

    pub fn plus_constant(self, constant: i64) -> Sum {
        Sum { constant: self.constant + constant, ..self }
    }

    pub fn times(mut self, factor: i64) -> Sum {
        self.terms.iter_mut().for_each(|term| term.1 *= factor);
        Sum { constant: self.constant * factor, ..self }
    }

    pub fn minus(self, other: &Sum) -> Sum {
        self.plus(&other.clone().times(-1))
    }

    /// How far it is below the greatest `int`.
    pub fn room_above(self) -> Sum {
        self.times(-1).plus_constant(i32::MAX.into())
    }

    /// How far it is above the least `int`.
    pub fn room_below(self) -> Sum {
        self.plus_constant(-i64::from(i32::MIN))
    }

    fn factor_of(&self, value: Value) -> i64 {
        self.terms.iter().find(|term| term.0 == value).map_or(0, |term| term.1)
    }

    fn with(mut self, value: Value, replacement: &Sum) -> Sum {
        let factor = self.factor_of(value);
        self.terms.retain(|term| term.0 != value);
        self.plus(&replacement.clone().times(factor))
    }
}

impl Region<'_> {
    pub(super) fn term(&self, value: Value) -> Sum {
        match self.graph.bits(value) {
            Some(constant) => Sum { constant, ..Sum::default() },
            None => Sum { terms: [(value, 1)].into_iter().collect(), constant: 0 },
        }
    }

    /// A sum of the counter and invariants that equals `value` unless it overflows.
    fn linear(&self, value: Value, phi: Value, depth: u32) -> Option<Sum> {
        if value == phi || self.is_invariant(value) {
            return Some(self.term(value));
        }
        let (Op::Binary(op), &[a, b]) = (self.graph[value].op, &self.graph[value].args[..]) else { return None };
        let part = |value| self.linear(value, phi, depth.checked_sub(1)?);
        match (op, self.graph.bits(b)) {
            (BinaryOp::Add, _) => Some(part(a)?.plus(&part(b)?)),
            (BinaryOp::Sub, _) => Some(part(a)?.minus(&part(b)?)),
            (BinaryOp::Mul, Some(factor)) if factor.abs() <= MAX_FACTOR => Some(part(a)?.times(factor)),
            (BinaryOp::Shl, Some(count @ 0..32)) if 1 << count <= MAX_FACTOR => Some(part(a)?.times(1 << count)),
            _ => None,
        }
    }

    fn is_proven(&self, sum: &Sum) -> bool {
        let least = |&(value, factor): &(Value, i64)| {
            let (low, high) = self.graph.range(value);
            factor * if factor > 0 { low } else { high }
        };
        sum.terms.iter().map(least).sum::<i64>() + sum.constant >= 0
    }

    pub(super) fn before_loop(&mut self, op: Op, args: &[Value], kind: Kind) -> Value {
        self.graph.compute_last(self.preheader, op, args, kind)
    }

    /// Computes a sum before the loop, as a `long`.
    pub(super) fn evaluate(&mut self, sum: &Sum) -> Value {
        let constant = self.graph.constant(Kind::Long, sum.constant);
        let total = sum.terms.iter().fold(None, |total, &(value, factor)| {
            let (op, factor) =
                if factor < 0 && total.is_some() { (BinaryOp::Sub, -factor) } else { (BinaryOp::Add, factor) };
            let factor = self.graph.constant(Kind::Long, factor);
            let wide = self.before_loop(Op::Convert(Conversion::I2L), &[value], Kind::Long);
            let term = self.before_loop(Op::Binary(BinaryOp::Mul), &[wide, factor], Kind::Long);
            Some(total.map_or(term, |total| self.before_loop(Op::Binary(op), &[total, term], Kind::Long)))
        });
        total.map_or(constant, |total| self.before_loop(Op::Binary(BinaryOp::Add), &[total, constant], Kind::Long))
    }

    /// Makes sure before the loop that `sum` is not negative. With no hoisting, it can only prove that.
    pub(super) fn require(&mut self, sum: &Sum, hoisting: Option<Hoisting>) -> bool {
        if self.is_proven(sum) {
            return true;
        }
        let Some(hoisting) = hoisting else { return false };
        let (cond, args) = match (&sum.terms[..], sum.constant) {
            (&[(a, 1), (b, -1)] | &[(b, -1), (a, 1)], 0) => (Cond::Ge, [a, b]),
            (&[(a, 1), (b, -1)] | &[(b, -1), (a, 1)], -1) => (Cond::Gt, [a, b]),
            (&[(a, sign @ (1 | -1))], constant) if i32::try_from(-sign * constant).is_ok() => {
                (if sign > 0 { Cond::Ge } else { Cond::Le }, [a, self.graph.constant(Kind::Int, -sign * constant)])
            }
            _ => (Cond::Ge, [self.evaluate(sum), self.graph.constant(Kind::Long, 0)]),
        };
        let guard =
            self.graph.add_last(self.preheader, Op::Guard(Test::Compare(cond), true, Reason::Rare), &args, None);
        self.mark_hoisted(guard, hoisting);
        true
    }

    /// The counter's value in the last round.
    fn last_value(&mut self, counter: Counter) -> Sum {
        let (bound, size) = (self.term(counter.limit).plus_constant(counter.last_offset()), counter.step.abs());
        if size == 1 {
            return bound;
        }
        let reach = self.evaluate(&self.distance(counter).plus_constant(-counter.last_offset().abs()));
        let [zero, mask, divisor] = [0, size - 1, size].map(|bits| self.graph.constant(Kind::Long, bits));
        let slack = if size & (size - 1) == 0 {
            self.before_loop(Op::Binary(BinaryOp::And), &[reach, mask], Kind::Long)
        } else {
            let reach = self.before_loop(Op::Math(Math::Max), &[reach, zero], Kind::Long);
            self.before_loop(Op::Binary(BinaryOp::Rem), &[reach, divisor], Kind::Long)
        };
        let slack = self.before_loop(Op::Convert(Conversion::L2I), &[slack], Kind::Int);
        bound.minus(&self.term(slack).times(counter.step.signum()))
    }

    /// The sums that, if none is negative, make a guard pass.
    fn conditions(&self, guard: Value, phi: Value) -> Option<SmallVec<[Sum; 2]>> {
        let (Op::Guard(test, expected, _), &[a, b]) = (self.graph[guard].op, &self.graph[guard].args[..]) else {
            return None;
        };
        if self.graph.kind(a) != Kind::Int || (self.is_invariant(a) && self.is_invariant(b)) {
            return None;
        }
        let [left, right] = [self.linear(a, phi, MAX_DEPTH)?, self.linear(b, phi, MAX_DEPTH)?];
        let (cond, floor) = match test {
            Test::Below if expected => (Cond::Lt, Some(left.clone())),
            Test::Compare(cond) => (if expected { cond } else { cond.negated(Kind::Int) }, None),
            _ => return None,
        };
        let (low, high, high_value) = match cond {
            Cond::Lt | Cond::Le => (left, right, b),
            Cond::Gt | Cond::Ge => (right, left, a),
            _ => return None,
        };
        let gap = high.clone().minus(&low).plus_constant(-i64::from(matches!(cond, Cond::Lt | Cond::Gt)));
        let ceiling = (high_value != phi && !self.is_invariant(high_value)).then(|| high.room_above());
        Some([floor.unwrap_or_else(|| low.room_below()), gap].into_iter().chain(ceiling).collect())
    }

    pub(super) fn remove_range_checks(&mut self, counter: Counter) {
        let first = self.term(self.start_of(counter));
        let (bound, mut last) = (self.term(counter.limit).plus_constant(counter.last_offset()), None);
        for &block in self.found.blocks.iter().filter(|&&block| self.structure.dominates(counter.body, block)) {
            for guard in self.graph[block].body.clone() {
                let Some(conditions) = self.conditions(guard, counter.phi) else { continue };
                let Op::Guard(.., reason) = self.graph[guard].op else { continue };
                let hoisting = self.hoisting_for(block, reason);
                let holds = conditions.into_iter().all(|sum| {
                    let grows = sum.factor_of(counter.phi) * counter.step.signum() >= 0;
                    if grows {
                        return self.require(&sum.with(counter.phi, &first), hoisting);
                    }
                    self.is_proven(&sum.clone().with(counter.phi, &bound)) || {
                        let last = last.get_or_insert_with(|| self.last_value(counter));
                        self.require(&sum.with(counter.phi, last), hoisting)
                    }
                });
                if holds {
                    self.graph[block].body.retain(|&value| value != guard);
                }
            }
        }
    }
}
