//! A method's threaded code: making it from the register form, and rewriting it as its instructions resolve.

use std::sync::OnceLock;

use merapi_bytecode::{BinaryOp, Code, Cond, Conversion, Index, Instr, Kind, Operand, Type};
use merapi_classloader::MethodRef;
use merapi_memory::ShapeId;
use merapi_runtime::Counts;
use merapi_runtime::parts::SiteProfile;
use parking_lot::Mutex;

use crate::op::{Handler, Op, Operands};
use crate::opcode::Opcode::{self, *};
use crate::steps::branches::OUTCOME_SHIFT;
use crate::steps::calls::TwoTargets;

/// What an instruction is to become.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    pub(crate) opcode: Opcode,
    pub(crate) operands: Operands,
    pub(crate) is_volatile_store: bool,
}

pub(crate) fn encoding(opcode: Opcode, a: u16, b: u16, c: u32, wide: u64) -> Encoding {
    Encoding { opcode, operands: Operands { a, b, c, wide }, is_volatile_store: false }
}

impl Encoding {
    pub(crate) fn handler(self) -> Handler {
        if self.is_volatile_store { self.opcode.volatile_handler() } else { self.opcode.handler() }
    }
}

/// The `wide` of an instruction that has run and is still left to the driver.
const REACHED: u64 = 1;

pub(crate) struct Threaded {
    pub(crate) code: &'static Code,
    pub(crate) ops: Box<[Op]>,
    /// What each instruction is now; `None` for one that takes no part in fusion. Held while rewriting.
    opcodes: Mutex<Box<[Option<Opcode>]>>,
    counts: OnceLock<Box<Counts>>,
}

impl Threaded {
    /// The threaded code of a method that has some.
    #[inline]
    pub(crate) fn of(method: MethodRef) -> Option<&'static Threaded> {
        method.state_if_used()?.interpreter.get()?.downcast_ref()
    }

    /// As [`Threaded::of`], with no test of the cell's type.
    ///
    /// # Safety
    /// The interpreter is running the method.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub(crate) unsafe fn of_running(method: MethodRef) -> Option<&'static Threaded> {
        let cell = method.state_if_used()?.interpreter.get()?;
        // SAFETY: the interpreter has filled the cell.
        Some(unsafe { &*std::ptr::from_ref(&**cell).cast() })
    }

    pub(crate) fn new(code: &'static Code, boolean_array: ShapeId) -> Threaded {
        let mut opcodes = Vec::with_capacity(code.instrs().len());
        let encode = |(at, &instr)| {
            let encoding = encode(code, at as Index, instr, boolean_array);
            opcodes.push(Some(encoding.opcode));
            Op::new(encoding.handler(), encoding.operands)
        };
        let ops = code.instrs().iter().enumerate().map(encode).collect();
        let threaded = Threaded { code, ops, opcodes: Mutex::new(opcodes.into()), counts: OnceLock::new() };
        threaded.fuse_all();
        threaded
    }

    fn fuse_all(&self) {
        let opcodes = self.opcodes.lock();
        (0..opcodes.len()).for_each(|at| self.fuse(&opcodes, at));
    }

    #[inline(always)]
    pub(crate) fn counts(&self) -> Option<&Counts> {
        self.counts.get().map(|counts| &**counts)
    }

    /// Gives each instruction that has something to count a handler that does so.
    pub(crate) fn start_counting(&self) {
        if self.counts().is_none() && self.counts.set(Box::new(Counts::new(self.code))).is_ok() {
            self.fuse_all();
        }
    }

    #[inline]
    pub(crate) fn index_of(&self, ip: *const ()) -> Index {
        ((ip.addr() - self.ops.as_ptr().addr()) / size_of::<Op>()) as Index
    }

    /// What instruction `at` is now, and what it has seen.
    #[allow(unsafe_code)]
    pub(crate) fn inspect(&self, at: Index) -> (Option<Opcode>, SiteProfile) {
        let opcodes = self.opcodes.lock();
        // SAFETY: this thread holds the lock.
        let (opcode, operands) = (opcodes[usize::from(at)], unsafe { self.ops[usize::from(at)].operands() });
        let profile = match opcode {
            Some(Pending) if operands.wide != REACHED => SiteProfile::Unreached,
            Some(CallCachedTwice) => {
                // SAFETY: that is this step's operand, and the method's class owns it.
                let [first, second] = unsafe { &*(operands.wide as *const TwoTargets) }.shapes;
                SiteProfile::Receivers(first, Some(second))
            }
            Some(opcode) if opcode.is_cache() => SiteProfile::Receivers(ShapeId(operands.c), None),
            _ => SiteProfile::Unknown,
        };
        (opcode, profile)
    }

    /// Notes that instruction `at` has run, for when it stays with the driver.
    #[allow(unsafe_code)]
    pub(crate) fn mark_reached(&self, at: Index) {
        let (opcodes, op) = (self.opcodes.lock(), &self.ops[usize::from(at)]);
        if opcodes[usize::from(at)] == Some(Pending) {
            // SAFETY: this thread holds the lock, and an unresolved instruction does not read `wide`.
            unsafe { op.set_operands(Operands { wide: REACHED, ..op.operands() }) };
        }
    }

    /// Changes instruction `at` if it is still `expected`.
    #[allow(unsafe_code)]
    pub(crate) fn rewrite(&self, at: Index, expected: Opcode, new: Encoding) {
        let (at, mut opcodes) = (usize::from(at), self.opcodes.lock());
        if opcodes[at] != Some(expected) {
            return;
        }
        // SAFETY: this thread holds the lock. An unresolved instruction reads no operand that changes; an inline cache
        // is replaced by a call whose `c` matches no shape.
        unsafe { self.ops[at].set_operands(new.operands) };
        opcodes[at] = (!new.is_volatile_store).then_some(new.opcode);
        self.ops[at].set_handler(new.handler());
        (at.saturating_sub(2)..=at).for_each(|at| self.fuse(&opcodes, at));
    }

    /// Turns the field reads that stand for calls of getters back into unresolved calls. No thread may be running.
    pub(crate) fn restore_getter_calls(&self) {
        for (at, &instr) in (0..).zip(self.code.instrs()) {
            if let Instr::Invoke { dst, args, .. } = instr
                && let Some(
                    read @ (Get8 | GetChar | GetShort | Get32 | Get64 | GetWeak | Getter8 | Getter32 | Getter64),
                ) = self.inspect(at).0
            {
                self.rewrite(at, read, encoding(Pending, dst, args, 0, REACHED));
            }
        }
        // A jump may have taken one along.
        let opcodes = self.opcodes.lock();
        (0..opcodes.len()).for_each(|at| self.fuse(&opcodes, at));
    }

    #[inline]
    fn fuse(&self, opcodes: &[Option<Opcode>], at: usize) {
        let counting_handler = |opcode: Opcode| self.counts().and_then(|_| opcode.counting_handler());
        if let Some(handler) = opcodes[at].and_then(counting_handler) {
            return self.ops[at].set_handler(handler);
        }
        let Some(first) = opcodes[at].filter(|opcode| opcode.can_lead()) else { return };
        // A jump is not told when its target changes, so it takes along only what is final.
        let follow = |at: usize| match self.code.instrs()[at] {
            Instr::Jump { target } => {
                Some(usize::from(target)).filter(|&to| !opcodes[to].is_some_and(Opcode::is_cache))
            }
            _ => Some(at + 1).filter(|&next| next < opcodes.len()),
        };
        let second = follow(at);
        let opcode_at = |at: Option<usize>| {
            at.and_then(|at| opcodes[at]).filter(|&next| counting_handler(next).is_none()).unwrap_or(Pending)
        };
        self.ops[at].set_handler(first.fused_handler(opcode_at(second), || opcode_at(second.and_then(follow))));
    }
}

/// An operand as a slot and an immediate, of which one counts.
pub(crate) fn split(operand: Operand) -> (bool, u16, u64) {
    match operand {
        Operand::Slot(slot) => (false, slot, 0),
        Operand::Imm(value) => (true, 0, value as u64),
    }
}

fn by_width(kind: Kind, narrow: Opcode, wide: Opcode) -> Opcode {
    if kind.slots() == 1 { narrow } else { wide }
}

fn encode(code: &'static Code, at: Index, instr: Instr, boolean_array: ShapeId) -> Encoding {
    let distance = |target: Index| ((i32::from(target) - i32::from(at)) * size_of::<Op>() as i32) as u32;
    match instr {
        Instr::Move { kind, dst, src } => encoding(by_width(kind, Move32, Move64), dst, src, 0, 0),
        Instr::Const { kind, dst, bits } => encoding(by_width(kind, Const32, Const64), dst, 0, 0, bits as u64),
        Instr::Binary { op, kind, dst, a, b } => {
            let (is_immediate, slot, value) = split(b);
            encoding(binary(op, kind)[usize::from(is_immediate)], dst, a, slot.into(), value)
        }
        Instr::Negate { kind, dst, src } => {
            encoding([IntNegate, LongNegate, FloatNegate, DoubleNegate][kind as usize], dst, src, 0, 0)
        }
        Instr::Convert { op, dst, src } => encoding(conversion(op), dst, src, 0, u16::MAX.into()),
        Instr::Compare { kind, unordered, dst, a, b } => {
            let opcode = if kind == Kind::Long { LongCompare } else { by_width(kind, FloatCompare, DoubleCompare) };
            encoding(opcode, dst, a, b.into(), unordered as u64)
        }
        Instr::Branch { cond, kind, a, b, target } => branch(cond, kind, a, b, distance(target)),
        Instr::Jump { target } => encoding(if target > at { Goto } else { GotoBack }, 0, 0, distance(target), 0),
        Instr::Switch { key, table } => {
            encoding(TableJump, 0, key, at.into(), std::ptr::from_ref(code.switch(table)) as u64)
        }
        Instr::Return { kind, value } => {
            let (is_immediate, slot, value) = split(value);
            let opcode = if is_immediate {
                by_width(kind, ReturnImm32, ReturnImm64)
            } else {
                by_width(kind, Return32, Return64)
            };
            encoding(opcode, 0, slot, 0, value)
        }
        Instr::ReturnVoid => encoding(ReturnNothing, 0, 0, 0, 0),
        Instr::ArrayLength { dst, array } => encoding(Length, dst, array, 0, 0),
        Instr::ArrayLoad { ty, dst, array, at } => {
            encoding(load_of(ty, [Load8, LoadChar, LoadShort, Load32, Load64]), dst, array, at.into(), 0)
        }
        Instr::ArrayStore { ty, array, at, value } => {
            let (is_immediate, slot, value) = split(value);
            let choices = if is_immediate {
                [StoreImm8, StoreImm8, StoreImm16, StoreImm32, StoreImm64, StoreNull]
            } else {
                [Store8, Store8, Store16, Store32, Store64, StoreRef]
            };
            let wide = if ty.size() == 1 { u64::from(boolean_array.0) << 32 | value & 0xFF } else { value };
            encoding(store_of(ty, choices), slot, array, at.into(), wide)
        }
        Instr::CheckCast { object, .. } => encoding(CastPending, 0, object, 0, 0),
        Instr::InstanceOf { dst, object, .. } => encoding(IsPending, dst, object, 0, 0),
        Instr::MonitorEnter { object } => encoding(Lock, 0, object, 0, 0),
        Instr::MonitorExit { object } => encoding(Unlock, 0, object, 0, 0),
        // A return writes to the slot that the call names, whether or not that has been resolved.
        Instr::Invoke { dst, args, .. } => encoding(Pending, dst, args, 0, 0),
        _ => encoding(Pending, 0, 0, 0, 0),
    }
}

/// Chooses among the loads of 8 bits, a `char`, a `short`, 32 bits and 64 bits.
pub(crate) fn load_of(ty: Type, [byte, char, short, narrow, wide]: [Opcode; 5]) -> Opcode {
    match ty {
        Type::Boolean | Type::Byte => byte,
        Type::Char => char,
        Type::Short => short,
        _ => by_width(ty.kind(), narrow, wide),
    }
}

/// Chooses among the stores of a `boolean`, 8, 16, 32 and 64 bits, and a reference.
pub(crate) fn store_of(ty: Type, [boolean, byte, short, narrow, wide, reference]: [Opcode; 6]) -> Opcode {
    match ty {
        Type::Boolean => boolean,
        Type::Ref => reference,
        _ => load_of(ty, [byte, short, short, narrow, wide]),
    }
}

/// The steps for a right operand in a slot, and for an immediate where the register form has one.
fn binary(op: BinaryOp, kind: Kind) -> [Opcode; 2] {
    let (int, long, floating) = match op {
        BinaryOp::Add => ([IntAdd, IntAddImm], [LongAdd, LongAddImm], [FloatAdd, DoubleAdd]),
        BinaryOp::Sub => ([IntSub, Pending], [LongSub, Pending], [FloatSub, DoubleSub]),
        BinaryOp::Mul => ([IntMul, IntMulImm], [LongMul, LongMulImm], [FloatMul, DoubleMul]),
        BinaryOp::Div => ([IntDiv, IntDivImm], [LongDiv, LongDivImm], [FloatDiv, DoubleDiv]),
        BinaryOp::Rem => ([IntRem, IntRemImm], [LongRem, LongRemImm], [FloatRem, DoubleRem]),
        BinaryOp::Shl => ([IntShl, IntShlImm], [LongShl, LongShlImm], [Pending; 2]),
        BinaryOp::Shr => ([IntShr, IntShrImm], [LongShr, LongShrImm], [Pending; 2]),
        BinaryOp::Ushr => ([IntUshr, IntUshrImm], [LongUshr, LongUshrImm], [Pending; 2]),
        BinaryOp::And => ([IntAnd, IntAndImm], [LongAnd, LongAndImm], [Pending; 2]),
        BinaryOp::Or => ([IntOr, IntOrImm], [LongOr, LongOrImm], [Pending; 2]),
        BinaryOp::Xor => ([IntXor, IntXorImm], [LongXor, LongXorImm], [Pending; 2]),
    };
    match kind {
        Kind::Int | Kind::Ref => int,
        Kind::Long => long,
        Kind::Float | Kind::Double => [by_width(kind, floating[0], floating[1]), Pending],
    }
}

/// `i2c` is a mask, which `wide` holds; `l2i` is a move of the low half.
fn conversion(op: Conversion) -> Opcode {
    match op {
        Conversion::I2L => I2L,
        Conversion::I2F => I2F,
        Conversion::I2D => I2D,
        Conversion::L2I => Move32,
        Conversion::L2F => L2F,
        Conversion::L2D => L2D,
        Conversion::F2I => F2I,
        Conversion::F2L => F2L,
        Conversion::F2D => F2D,
        Conversion::D2I => D2I,
        Conversion::D2L => D2L,
        Conversion::D2F => D2F,
        Conversion::I2B => I2B,
        Conversion::I2C => IntAndImm,
        Conversion::I2S => I2S,
    }
}

fn branch(cond: Cond, kind: Kind, a: u16, b: Operand, distance: u32) -> Encoding {
    let directed = |forward, backward| if distance as i32 > 0 { forward } else { backward };
    match (kind, b) {
        (Kind::Int | Kind::Ref, Operand::Imm(value)) => match range_of(cond, value) {
            Some((start, length)) => {
                encoding(directed(IfInRange, BackIfInRange), a, 0, distance, u64::from(length) << 32 | u64::from(start))
            }
            None => encoding(directed(IfEqual, BackIfEqual), a, a, distance, 0),
        },
        (Kind::Int | Kind::Ref, Operand::Slot(b)) => {
            let (cond, a, b) = if matches!(cond, Cond::Gt | Cond::Le) { (cond.swapped(), b, a) } else { (cond, a, b) };
            let opcode = match cond {
                Cond::Eq => directed(IfEqual, BackIfEqual),
                Cond::Ne => directed(IfUnequal, BackIfUnequal),
                Cond::Lt => directed(IfLess, BackIfLess),
                _ => directed(IfNotLess, BackIfNotLess),
            };
            encoding(opcode, a, b, distance, 0)
        }
        _ => {
            let (is_immediate, slot, value) = split(b);
            let outcomes = [-1.0, 0.0, 1.0, f32::NAN].into_iter().enumerate();
            let taken: u64 = outcomes.map(|(bit, left)| u64::from(cond.holds(left, 0.0)) << bit).sum();
            let long = if is_immediate { IfLongImm } else { IfLong };
            let opcode = if kind == Kind::Long { long } else { by_width(kind, IfFloat, IfDouble) };
            encoding(opcode, a, slot, distance, taken << OUTCOME_SHIFT | value & u64::from(u32::MAX))
        }
    }
}

/// The start and length of the `int`s, wrapping round, that stand in `cond` to `value`. `None` if all do.
fn range_of(cond: Cond, value: i32) -> Option<(u32, u32)> {
    const ALL: i64 = 1 << 32;
    let (least, value) = (i64::from(i32::MIN), i64::from(value));
    let (start, end) = match cond {
        Cond::Eq => (value, value + 1),
        Cond::Ne => (value + 1, value + ALL),
        Cond::Lt | Cond::NotGe => (least, value),
        Cond::Le | Cond::NotGt => (least, value + 1),
        Cond::Ge | Cond::NotLt => (value, least + ALL),
        Cond::Gt | Cond::NotLe => (value + 1, least + ALL),
    };
    Some((start as u32, u32::try_from(end - start).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_holds_exactly_the_ints_that_pass_the_comparison() {
        let edges = [i32::MIN, i32::MIN + 1, -1, 0, 1, 7, i32::MAX - 1, i32::MAX];
        for cond in [Cond::Eq, Cond::Ne, Cond::Lt, Cond::Le, Cond::Ge, Cond::Gt] {
            for (constant, value) in edges.into_iter().flat_map(|constant| edges.map(|value| (constant, value))) {
                let inside =
                    range_of(cond, constant).is_none_or(|(start, length)| (value as u32).wrapping_sub(start) < length);
                assert_eq!(inside, cond.holds(value, constant), "{value} {cond:?} {constant}");
            }
        }
    }
}
