//! The translation of each bytecode.

use merapi_classfile::opcode as op;

use super::stack::{Place, Want, slot_of};
use super::{Fallible, Translator};
use crate::Conversion::{D2F, D2I, D2L, F2D, F2I, F2L, I2B, I2C, I2D, I2F, I2L, I2S, L2D, L2F, L2I};
use crate::Kind::{Double, Float, Int, Long, Ref};
use crate::{
    BinaryOp, Cond, Conversion, Instr, InvokeKind, Keys, Kind, Loadable, Operand, SwitchTable, Type, parse_signature,
};

const ARITHMETIC: [BinaryOp; 5] = [BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul, BinaryOp::Div, BinaryOp::Rem];
const BITWISE: [BinaryOp; 6] =
    [BinaryOp::Shl, BinaryOp::Shr, BinaryOp::Ushr, BinaryOp::And, BinaryOp::Or, BinaryOp::Xor];
const CONVERSIONS: [Conversion; 15] = [I2L, I2F, I2D, L2I, L2F, L2D, F2I, F2L, F2D, D2I, D2L, D2F, I2B, I2C, I2S];
const CONDITIONS: [Cond; 6] = [Cond::Eq, Cond::Ne, Cond::Lt, Cond::Ge, Cond::Gt, Cond::Le];
const ELEMENTS: [Type; 8] =
    [Type::Int, Type::Long, Type::Float, Type::Double, Type::Ref, Type::Byte, Type::Char, Type::Short];
const NEWARRAY_TYPES: [Type; 8] =
    [Type::Boolean, Type::Char, Type::Float, Type::Double, Type::Byte, Type::Short, Type::Int, Type::Long];
const INVOKES: [InvokeKind; 5] =
    [InvokeKind::Virtual, InvokeKind::Special, InvokeKind::Static, InvokeKind::Interface, InvokeKind::Dynamic];

const BAD_CONSTANT: &str = "bad constant pool reference";

impl Translator<'_> {
    /// Translates the bytecode at `self.bci`, and gives the index that control falls through to.
    pub(super) fn step(&mut self) -> Fallible<Option<usize>> {
        let (bytes, bci) = (self.bytes, self.bci);
        let next = bci + bytes.length(bci)?;
        let wide = bytes.0[bci] == op::WIDE;
        let opcode = bytes.0[bci + usize::from(wide)];
        let byte = || bytes.0[bci + 1];
        let index = || bytes.u16(bci + 1);
        let local = || if wide { bytes.u16(bci + 2) } else { byte().into() };
        let from = |first: u8| usize::from(opcode - first);
        match opcode {
            op::NOP => {}
            op::ACONST_NULL => self.push(Type::Ref, Place::Const(0))?,
            op::ICONST_M1..=op::ICONST_5 => self.push(Type::Int, Place::Const(from(op::ICONST_M1) as i64 - 1))?,
            op::LCONST_0 | op::LCONST_1 => self.push(Type::Long, Place::Const(from(op::LCONST_0) as i64))?,
            op::FCONST_0..=op::FCONST_2 => {
                self.push(Type::Float, Place::Const((from(op::FCONST_0) as f32).to_bits().into()))?
            }
            op::DCONST_0 | op::DCONST_1 => {
                self.push(Type::Double, Place::Const((from(op::DCONST_0) as f64).to_bits() as i64))?
            }
            op::BIPUSH => self.push(Type::Int, Place::Const((byte() as i8).into()))?,
            op::SIPUSH => self.push(Type::Int, Place::Const((index() as i16).into()))?,
            op::LDC => self.load_constant(byte().into())?,
            op::LDC_W | op::LDC2_W => self.load_constant(index())?,
            op::ILOAD..=op::ALOAD => self.load(Kind::ALL[from(op::ILOAD)], local())?,
            op::ILOAD_0..=op::ALOAD_3 => self.load(Kind::ALL[from(op::ILOAD_0) / 4], from(op::ILOAD_0) as u16 % 4)?,
            op::IALOAD..=op::SALOAD => {
                let (ty, [array, at]) = (ELEMENTS[from(op::IALOAD)], self.pop_slots([Ref, Int])?);
                self.produce(ty, |dst| Instr::ArrayLoad { ty, dst, array, at })?;
            }
            op::ISTORE..=op::ASTORE => self.store(Kind::ALL[from(op::ISTORE)], local())?,
            op::ISTORE_0..=op::ASTORE_3 => {
                self.store(Kind::ALL[from(op::ISTORE_0) / 4], from(op::ISTORE_0) as u16 % 4)?
            }
            op::IASTORE..=op::SASTORE => {
                let ty = ELEMENTS[from(op::IASTORE)];
                let [array, at, value] = self.pop([Want::Slot(Ref), Want::Slot(Int), Want::SlotOrImm(ty.kind())])?;
                self.emit(Instr::ArrayStore { ty, array: slot_of(array), at: slot_of(at), value });
            }
            op::POP | op::POP2 => self.truncate(self.span(self.stack.len(), 1 + from(op::POP) as u16)?),
            op::DUP..=op::DUP2_X2 => self.duplicate(1 + from(op::DUP) as u16 / 3, from(op::DUP) as u16 % 3)?,
            op::SWAP => self.swap()?,
            op::IADD..=op::DREM => self.binary(ARITHMETIC[from(op::IADD) / 4], Kind::ALL[from(op::IADD) % 4])?,
            op::INEG..=op::DNEG => {
                let kind = Kind::ALL[from(op::INEG)];
                let [src] = self.pop_slots([kind])?;
                self.produce(kind.into(), |dst| Instr::Negate { kind, dst, src })?;
            }
            op::ISHL..=op::LXOR => self.binary(BITWISE[from(op::ISHL) / 2], Kind::ALL[from(op::ISHL) % 2])?,
            op::IINC => {
                let dst = self.local(Int, local())?;
                let by = if wide { (bytes.u16(bci + 4) as i16).into() } else { (bytes.0[bci + 2] as i8).into() };
                self.vacate(dst, dst + 1, self.stack.len())?;
                self.emit(Instr::Binary { op: BinaryOp::Add, kind: Int, dst, a: dst, b: Operand::Imm(by) });
            }
            op::I2L..=op::I2S => self.convert(CONVERSIONS[from(op::I2L)])?,
            op::LCMP..=op::DCMPG => {
                let (kind, unordered) = [(Long, 0), (Float, -1), (Float, 1), (Double, -1), (Double, 1)][from(op::LCMP)];
                return self.compare(kind, unordered, next).map(Some);
            }
            op::IFEQ..=op::IFLE => self.branch_on_zero(CONDITIONS[from(op::IFEQ)], Int)?,
            op::IF_ICMPEQ..=op::IF_ICMPLE => self.branch(CONDITIONS[from(op::IF_ICMPEQ)], Int)?,
            op::IF_ACMPEQ | op::IF_ACMPNE => self.branch(CONDITIONS[from(op::IF_ACMPEQ)], Ref)?,
            op::IFNULL | op::IFNONNULL => self.branch_on_zero(CONDITIONS[from(op::IFNULL)], Ref)?,
            op::GOTO | op::GOTO_W => {
                if let Some(target) = self.go_to(self.target(bytes.offset(bci)))? {
                    self.emit(Instr::Jump { target });
                }
                return Ok(None);
            }
            op::JSR | op::JSR_W => return self.call_subroutine(self.target(bytes.offset(bci)), next).map(|()| None),
            op::RET => return self.return_from_subroutine(local()).map(|()| None),
            op::TABLESWITCH | op::LOOKUPSWITCH => return self.switch().map(|()| None),
            op::IRETURN..=op::RETURN => return self.return_from_method(opcode).map(|()| None),
            op::GETSTATIC..=op::PUTFIELD => self.field(opcode, index())?,
            op::INVOKEVIRTUAL..=op::INVOKEDYNAMIC => self.invoke(INVOKES[from(op::INVOKEVIRTUAL)], index())?,
            op::NEW => {
                self.pop([])?;
                self.produce(Type::Ref, |dst| Instr::New { dst, class: index() })?;
            }
            op::NEWARRAY => {
                let ty = *NEWARRAY_TYPES.get(usize::from(byte().wrapping_sub(4))).ok_or("bad array type")?;
                let [length] = self.pop_slots([Int])?;
                self.produce(Type::Ref, |dst| Instr::NewArray { ty, dst, length })?;
            }
            op::ANEWARRAY => {
                let [length] = self.pop_slots([Int])?;
                self.produce(Type::Ref, |dst| Instr::NewObjectArray { dst, class: index(), length })?;
            }
            op::ARRAYLENGTH => {
                let [array] = self.pop_slots([Ref])?;
                self.produce(Type::Int, |dst| Instr::ArrayLength { dst, array })?;
            }
            op::ATHROW => {
                let [exception] = self.pop_slots([Ref])?;
                self.emit(Instr::Throw { exception });
                return Ok(None);
            }
            op::CHECKCAST => {
                let [object] = self.pop_slots([Ref])?;
                self.emit(Instr::CheckCast { object, class: index() });
                self.push(Type::Ref, Place::Slot(object))?;
            }
            op::INSTANCEOF => {
                let [object] = self.pop_slots([Ref])?;
                self.produce(Type::Boolean, |dst| Instr::InstanceOf { dst, object, class: index() })?;
            }
            op::MONITORENTER | op::MONITOREXIT => {
                let [object] = self.pop_slots([Ref])?;
                self.emit(if opcode == op::MONITORENTER {
                    Instr::MonitorEnter { object }
                } else {
                    Instr::MonitorExit { object }
                });
            }
            op::MULTIANEWARRAY => self.new_multi_array(index(), bytes.0[bci + 3])?,
            _ => return Err("unknown opcode"),
        }
        Ok(Some(next))
    }

    /// The scan has checked every branch offset.
    fn target(&self, offset: i32) -> usize {
        self.bci.wrapping_add_signed(offset as isize)
    }

    fn load(&mut self, kind: Kind, local: u16) -> Fallible {
        self.push(kind.into(), Place::Slot(self.local(kind, local)?))
    }

    fn load_constant(&mut self, index: u16) -> Fallible {
        match self.source.pool.loadable(index).ok_or(BAD_CONSTANT)? {
            Loadable::Number(kind, bits) => self.push(kind.into(), Place::Const(bits)),
            Loadable::Resolved(kind) => {
                self.pop([])?;
                self.produce(kind.into(), |dst| Instr::LoadConstant { kind, dst, index })
            }
        }
    }

    fn has_constant_on_the_left(&self) -> bool {
        self.constant(1).is_some() && self.constant(0).is_none()
    }

    fn binary(&mut self, mut op: BinaryOp, kind: Kind) -> Fallible {
        if op.commutes() && !kind.is_floating() && self.has_constant_on_the_left() {
            self.swap()?;
        }
        let right = if op.is_shift() { Int } else { kind };
        let immediate = match (op, self.constant(0)) {
            (BinaryOp::Div | BinaryOp::Rem, Some(0 | -1)) => false,
            (BinaryOp::Sub, Some(bits)) => bits != i32::MIN.into(),
            _ => true,
        };
        let want = if immediate && !kind.is_floating() { Want::SlotOrImm(right) } else { Want::Slot(right) };
        let [a, mut b] = self.pop([Want::Slot(kind), want])?;
        match &mut b {
            Operand::Imm(value) if op == BinaryOp::Sub => (op, *value) = (BinaryOp::Add, -*value),
            Operand::Imm(value) if op.is_shift() => *value &= 32 * i32::from(kind.slots()) - 1,
            _ => {}
        }
        self.produce(kind.into(), |dst| Instr::Binary { op, kind, dst, a: slot_of(a), b })
    }

    fn convert(&mut self, op: Conversion) -> Fallible {
        let [src] = self.pop_slots([op.source()])?;
        self.produce(op.target(), |dst| Instr::Convert { op, dst, src })
    }

    /// Translates a three-way comparison together with the branch on its result, where one follows.
    fn compare(&mut self, kind: Kind, unordered: i8, next: usize) -> Fallible<usize> {
        if let Some(&opcode @ op::IFEQ..=op::IFLE) = self.bytes.0.get(next)
            && !self.starts_block(next)
        {
            let mut cond = CONDITIONS[usize::from(opcode - op::IFEQ)];
            if kind.is_floating() && cond.holds(unordered, 0) {
                cond = cond.negated(Int).negated(kind);
            }
            self.bci = next;
            return self.branch(cond, kind).map(|()| next + 3);
        }
        let [a, b] = self.pop_slots([kind, kind])?;
        self.produce(Type::Int, |dst| Instr::Compare { kind, unordered, dst, a, b }).map(|()| next)
    }

    fn branch(&mut self, mut cond: Cond, kind: Kind) -> Fallible {
        if self.has_constant_on_the_left() {
            self.swap()?;
            cond = cond.swapped();
        }
        self.settle_all_but(2)?;
        let right = if kind.is_floating() { Want::Slot(kind) } else { Want::SlotOrImm(kind) };
        let [a, b] = self.pop([Want::Slot(kind), right])?;
        self.emit_branch(cond, kind, a, b)
    }

    fn branch_on_zero(&mut self, cond: Cond, kind: Kind) -> Fallible {
        self.settle_all_but(1)?;
        let [a] = self.pop([Want::Slot(kind)])?;
        self.emit_branch(cond, kind, a, Operand::Imm(0))
    }

    fn emit_branch(&mut self, cond: Cond, kind: Kind, a: Operand, b: Operand) -> Fallible {
        let target = self.reach(self.copy, self.target(self.bytes.offset(self.bci)))?;
        self.emit(Instr::Branch { cond, kind, a: slot_of(a), b, target });
        Ok(())
    }

    fn switch(&mut self) -> Fallible {
        let raw = self.bytes.switch(self.bci)?;
        if raw.low.is_none() && !raw.cases().map(|case| case.0).is_sorted_by(|a, b| a < b) {
            return Err("switch keys out of order");
        }
        self.settle_all_but(1)?;
        let [key] = self.pop_slots([Int])?;
        let keys = raw.low.map_or_else(|| Keys::Sorted(raw.cases().map(|case| case.0).collect()), Keys::From);
        let mut reach = |offset| self.reach(self.copy, self.target(offset));
        let default = reach(raw.default)?;
        let targets = raw.cases().map(|case| reach(case.1)).collect::<Fallible<_>>()?;
        self.emit(Instr::Switch { key, table: self.switches.len() as u16 });
        self.switches.push(SwitchTable { keys, targets, default });
        Ok(())
    }

    pub(super) fn return_from_method(&mut self, opcode: u8) -> Fallible {
        if Kind::ALL.get(usize::from(opcode - op::IRETURN)).copied() != self.result.map(Type::kind) {
            return Err("wrong return instruction");
        }
        let instr = match self.result {
            Some(ty) => {
                self.narrow(ty)?;
                let [value] = self.pop([Want::SlotOrImm(ty.kind())])?;
                Instr::Return { kind: ty.kind(), value }
            }
            None => Instr::ReturnVoid,
        };
        if let Some(object) = self.lock_slot() {
            self.emit(Instr::MonitorExit { object });
        }
        self.emit(instr);
        Ok(())
    }

    /// Cuts the top entry down to `ty`, unless it is known to fit.
    fn narrow(&mut self, ty: Type) -> Fallible {
        let (op, range) = match ty {
            Type::Boolean => (None, 0..=1),
            Type::Byte => (Some(I2B), -0x80..=0x7f),
            Type::Char => (Some(I2C), 0..=0xffff),
            Type::Short => (Some(I2S), -0x8000..=0x7fff),
            _ => return Ok(()),
        };
        if self.stack[self.below(1)?].ty == ty || self.constant(0).is_some_and(|bits| range.contains(&bits)) {
            return Ok(());
        }
        let Some(op) = op else {
            let [a] = self.pop_slots([Int])?;
            return self.produce(ty, |dst| Instr::Binary { op: BinaryOp::And, kind: Int, dst, a, b: Operand::Imm(1) });
        };
        self.convert(op)
    }

    fn field(&mut self, opcode: u8, index: u16) -> Fallible {
        let ty = self.source.pool.descriptor(index).and_then(Type::of_descriptor).ok_or(BAD_CONSTANT)?;
        match opcode {
            op::GETSTATIC => {
                self.pop([])?;
                self.produce(ty, |dst| Instr::GetStatic { ty, dst, index })?;
            }
            op::PUTSTATIC => {
                let [value] = self.pop([Want::SlotOrImm(ty.kind())])?;
                self.emit(Instr::PutStatic { ty, value, index });
            }
            op::GETFIELD => {
                let [object] = self.pop_slots([Ref])?;
                self.produce(ty, |dst| Instr::GetField { ty, dst, object, index })?;
            }
            _ => {
                let [object, value] = self.pop([Want::Slot(Ref), Want::SlotOrImm(ty.kind())])?;
                self.emit(Instr::PutField { ty, object: slot_of(object), value, index });
            }
        }
        Ok(())
    }

    fn invoke(&mut self, kind: InvokeKind, index: u16) -> Fallible {
        let signature = self.argument_kinds.len();
        if !matches!(kind, InvokeKind::Static | InvokeKind::Dynamic) {
            self.argument_kinds.push(Ref);
        }
        let descriptor = self.source.pool.descriptor(index).ok_or(BAD_CONSTANT)?;
        let returned = parse_signature(descriptor, |ty| self.argument_kinds.push(ty.kind())).ok_or(BAD_CONSTANT)?;
        let kinds = &self.argument_kinds[signature..];
        (self.below(kinds.len())?..).zip(kinds).try_for_each(|(position, &kind)| self.expect(position, kind))?;
        let end = self.top();
        let args = self.pop_consecutive(kinds.len())?;
        let arg_slots = u8::try_from(end - args).map_err(|_| "too many arguments")?;
        let site = self.dynamic_sites;
        self.dynamic_sites = site.saturating_add((kind == InvokeKind::Dynamic).into());
        let (result, signature) = (returned.map(Type::kind), signature as u32);
        self.emit(Instr::Invoke { kind, index, args, arg_slots, result, dst: args, site, signature });
        returned.map_or(Ok(()), |ty| self.push(ty, Place::Slot(args)))
    }

    fn new_multi_array(&mut self, class: u16, dimensions: u8) -> Fallible {
        if dimensions == 0 {
            return Err("array with no dimensions");
        }
        (self.below(dimensions.into())?..self.stack.len()).try_for_each(|position| self.expect(position, Int))?;
        let lengths = self.pop_consecutive(dimensions.into())?;
        self.produce(Type::Ref, |dst| Instr::NewMultiArray { dst, class, lengths, dimensions })
    }
}
