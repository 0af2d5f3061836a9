//! What each instruction asks of a frame and does to it (JVMS 4.10.1.9).

mod members;

use std::fmt::Display;
use std::ops::Range;

use merapi_classfile::opcode::{self, *};
use merapi_classfile::{BasicType, Constant, FieldType, MethodDescriptor};

use crate::error::ensure;
use crate::frame::Frame;
use crate::method::Method;
use crate::types::{Reference, Type};
use crate::{Fault, Verdict};

/// The types of the `i`, `l`, `f`, `d` and `a` forms of an instruction, whose opcodes run in that order.
const KINDS: [Type<'static>; 5] = [Type::Int, Type::Long, Type::Float, Type::Double, Type::OBJECT];

/// The elements of the array loads and stores, in the order of their opcodes.
const ELEMENTS: [BasicType; 8] = {
    use BasicType::*;
    [Int, Long, Float, Double, Reference, Byte, Char, Short]
};

const CLASS_LITERAL_VERSION: u16 = 49;
const ANY_SWITCH_PADDING_VERSION: u16 = 51;

/// Where control goes after an instruction. A target is not known to be an instruction yet.
#[derive(Clone, Copy)]
pub(crate) enum Flow<'a> {
    Next,
    Branch(usize),
    Jump(usize),
    Switch(usize, Switch<'a>),
    Stop,
    /// `jsr` to this entry.
    Subroutine(usize),
    /// `ret` from the subroutine with this entry.
    Return(usize),
}

impl Flow<'_> {
    pub(crate) fn falls_through(self) -> bool {
        matches!(self, Self::Next | Self::Branch(_))
    }

    /// The targets of a branch, jump or switch.
    pub(crate) fn targets(self) -> impl Iterator<Item = usize> {
        let (first, switch) = match self {
            Self::Branch(target) | Self::Jump(target) => (Some(target), None),
            Self::Switch(offset, switch) => (Some(jump(offset, switch.default)), Some((offset, switch))),
            _ => (None, None),
        };
        let cases =
            switch.into_iter().flat_map(|(offset, switch)| switch.cases().map(move |case| jump(offset, case.1)));
        first.into_iter().chain(cases)
    }
}

fn jump(offset: usize, distance: i32) -> usize {
    offset.wrapping_add_signed(distance as isize)
}

pub(crate) struct Effect<'a> {
    pub(crate) flow: Flow<'a>,
    /// The locals that were stored to.
    pub(crate) written: Range<usize>,
    /// An object was created or initialised, which may change any local.
    retyped: bool,
}

impl Effect<'_> {
    pub(crate) fn changes_locals(&self) -> bool {
        self.retyped || !self.written.is_empty()
    }
}

struct Step<'s, 'a, 'c, 'h> {
    method: &'s mut Method<'a, 'c, 'h>,
    frame: &'s mut Frame<'a>,
    /// The code from this instruction on.
    bytes: &'a [u8],
    effect: Effect<'a>,
}

/// Checks the method's current instruction against `frame`, and makes that the frame after it.
pub(crate) fn apply<'a>(method: &mut Method<'a, '_, '_>, frame: &mut Frame<'a>) -> Verdict<Effect<'a>> {
    let bytes = &method.code.bytes[method.offset..];
    let mut step = Step { method, frame, bytes, effect: Effect { flow: Flow::Next, written: 0..0, retyped: false } };
    step.run()?;
    if step.frame.stack.len() > step.method.code.max_stack.into() {
        return Err(Fault::because("Operand stack overflow", "Exceeded max stack size."));
    }
    Ok(step.effect)
}

/// The operands and result of an instruction that only computes.
fn signature(opcode: u8) -> Option<(&'static [Type<'static>], Type<'static>)> {
    use Type::{Double, Float, Int, Long};
    const PAIRS: [[Type<'static>; 2]; 4] = [[Int, Int], [Long, Long], [Float, Float], [Double, Double]];
    let kind = |first: u8, kinds: u8| usize::from((opcode - first) % kinds);
    Some(match opcode {
        ACONST_NULL => (&[], Type::Null),
        ICONST_M1..=ICONST_5 | BIPUSH | SIPUSH => (&[], Int),
        LCONST_0 | LCONST_1 => (&[], Long),
        FCONST_0..=FCONST_2 => (&[], Float),
        DCONST_0 | DCONST_1 => (&[], Double),
        IADD..=DREM => (&PAIRS[kind(IADD, 4)], KINDS[kind(IADD, 4)]),
        INEG..=DNEG => (&PAIRS[kind(INEG, 4)][..1], KINDS[kind(INEG, 4)]),
        LSHL | LSHR | LUSHR => (&[Long, Int], Long),
        ISHL..=LXOR => (&PAIRS[kind(ISHL, 2)], KINDS[kind(ISHL, 2)]),
        I2L..=D2F => {
            // Each type converts to the three others, in order.
            let (from, to) = (usize::from(opcode - I2L) / 3, kind(I2L, 3));
            (&PAIRS[from][..1], KINDS[to + usize::from(to >= from)])
        }
        I2B..=I2S => (&[Int], Int),
        LCMP => (&[Long, Long], Int),
        FCMPL | FCMPG => (&[Float, Float], Int),
        DCMPL | DCMPG => (&[Double, Double], Int),
        _ => return None,
    })
}

impl<'a> Step<'_, 'a, '_, '_> {
    fn run(&mut self) -> Verdict {
        let opcode = self.bytes[0];
        let from = |first: u8| usize::from(opcode - first);
        match opcode {
            NOP => {}
            LDC => self.load_constant(self.bytes[1].into())?,
            LDC_W | LDC2_W => self.load_constant(self.word(1))?,
            ILOAD..=ALOAD | ISTORE..=ASTORE | IINC | RET => self.use_local(opcode, self.bytes[1].into())?,
            WIDE => self.use_local(self.bytes[1], self.word(2).into())?,
            ILOAD_0..=ALOAD_3 => self.use_local(ILOAD + (opcode - ILOAD_0) / 4, from(ILOAD_0) % 4)?,
            ISTORE_0..=ASTORE_3 => self.use_local(ISTORE + (opcode - ISTORE_0) / 4, from(ISTORE_0) % 4)?,
            IALOAD..=SALOAD => {
                let component = self.pop_array_and_index(ELEMENTS[from(IALOAD)])?;
                self.frame.push(component);
            }
            IASTORE..=SASTORE => {
                self.pop(Type::of_basic(ELEMENTS[from(IASTORE)]))?;
                self.pop_array_and_index(ELEMENTS[from(IASTORE)])?;
            }
            POP..=SWAP => self.shuffle(opcode)?,
            IFEQ..=JSR | IFNULL..=JSR_W => self.branch(opcode)?,
            TABLESWITCH | LOOKUPSWITCH => self.switch()?,
            IRETURN..=RETURN => self.leave(opcode)?,
            ATHROW => {
                self.pop(Type::Reference(Reference::THROWABLE))?;
                self.effect.flow = Flow::Stop;
            }
            GETSTATIC..=PUTFIELD => self.access_field(opcode)?,
            INVOKEVIRTUAL..=INVOKEINTERFACE => self.invoke(opcode)?,
            INVOKEDYNAMIC => self.invoke_dynamic()?,
            NEW => self.create_object()?,
            NEWARRAY | ANEWARRAY | MULTIANEWARRAY => self.create_array(opcode)?,
            ARRAYLENGTH => {
                let is_array = |found| matches!(found, Type::Null | Type::Reference(Reference { dimensions: 1.., .. }));
                self.pop_where("an array", is_array)?;
                self.frame.push(Type::Int);
            }
            CHECKCAST | INSTANCEOF => {
                let target = Type::Reference(self.method.class_constant(self.word(1))?);
                self.pop(Type::OBJECT)?;
                self.frame.push(if opcode == CHECKCAST { target } else { Type::Int });
            }
            MONITORENTER | MONITOREXIT => _ = self.pop_reference()?,
            _ => {
                let (operands, result) = signature(opcode).ok_or_else(|| Fault::new("Bad instruction"))?;
                operands.iter().rev().try_for_each(|&operand| self.pop(operand).map(drop))?;
                self.frame.push(result);
            }
        }
        Ok(())
    }

    fn word(&self, at: usize) -> u16 {
        u16::from_be_bytes([self.bytes[at], self.bytes[at + 1]])
    }

    fn bad_operand(&self, found: Type<'a>, expected: impl Display) -> Fault {
        let slot = self.frame.stack.len();
        let reason = format_args!("Type {found} (current frame, stack[{slot}]) is not assignable to {expected}");
        Fault::because("Bad type on operand stack", reason)
    }

    #[inline]
    fn pop(&mut self, expected: Type<'a>) -> Verdict<Type<'a>> {
        let found = self.frame.pop()?;
        if self.method.subtyping.is_assignable(found, expected)? {
            Ok(found)
        } else {
            Err(self.bad_operand(found, expected))
        }
    }

    fn pop_where(&mut self, expected: impl Display, accept: impl Fn(Type<'a>) -> bool) -> Verdict<Type<'a>> {
        let found = self.frame.pop()?;
        if accept(found) { Ok(found) } else { Err(self.bad_operand(found, expected)) }
    }

    fn pop_reference(&mut self) -> Verdict<Type<'a>> {
        self.pop_where("reference type", Type::is_reference)
    }

    fn load_constant(&mut self, index: u16) -> Verdict {
        let class = self.method.class;
        let value = match class.pool.get(index)? {
            Constant::Integer(_) => Type::Int,
            Constant::Float(_) => Type::Float,
            Constant::Long(_) => Type::Long,
            Constant::Double(_) => Type::Double,
            Constant::String(_) => Type::class(b"java/lang/String"),
            Constant::Class(_) if class.version.major >= CLASS_LITERAL_VERSION => Type::class(b"java/lang/Class"),
            Constant::MethodHandle(..) => Type::class(b"java/lang/invoke/MethodHandle"),
            Constant::MethodType(_) => Type::class(b"java/lang/invoke/MethodType"),
            Constant::Dynamic(constant) => Type::of(FieldType(constant.descriptor)),
            _ => Type::Top,
        };
        ensure!(value != Type::Top && value.is_wide() == (self.bytes[0] == LDC2_W), "Invalid type in ldc");
        self.frame.push(value);
        Ok(())
    }

    fn use_local(&mut self, opcode: u8, index: usize) -> Verdict {
        let kind = match opcode {
            ILOAD..=ALOAD => KINDS[usize::from(opcode - ILOAD)],
            ISTORE..=ASTORE => KINDS[usize::from(opcode - ISTORE)],
            _ => Type::Int,
        };
        let end = index + 1 + usize::from(kind.is_wide());
        if end > self.method.code.max_locals.into() {
            return Err(Fault::because(
                "Illegal local variable number",
                format_args!("Local index {index} is invalid"),
            ));
        }
        let found = self.frame.local(index);
        match (opcode, found) {
            (ISTORE..=ASTORE, _) => {
                let is_storable = |value: Type<'a>| value.is_reference() || matches!(value, Type::ReturnAddress(_));
                let value =
                    if opcode == ASTORE { self.pop_where("reference type", is_storable) } else { self.pop(kind) }?;
                self.frame.set_local(index, value);
                self.effect.written = index..end;
            }
            (RET, Type::ReturnAddress(entry)) => self.effect.flow = Flow::Return(entry.into()),
            (RET, _) => return Err(Fault::new(format_args!("Register {index} does not contain return address"))),
            (IINC, Type::Int) => {}
            (ALOAD, _) if found.is_reference() => self.frame.push(found),
            _ if found == kind => self.frame.push(found),
            _ => {
                let expected: &dyn Display = if opcode == ALOAD { &"reference type" } else { &kind };
                let reason =
                    format_args!("Type {found} (current frame, locals[{index}]) is not assignable to {expected}");
                return Err(Fault::because("Bad local variable type", reason));
            }
        }
        Ok(())
    }

    /// Returns the type of the array's components.
    fn pop_array_and_index(&mut self, element: BasicType) -> Verdict<Type<'a>> {
        self.pop(Type::Int)?;
        let array = self.frame.pop()?;
        let holds = |element| array == Type::Reference(Reference::primitive_array(element));
        let component = match (array, element) {
            (Type::Null, BasicType::Reference) => Some(Type::Null),
            (Type::Reference(array), BasicType::Reference) => array.reference_component().map(Type::Reference),
            _ if array == Type::Null || holds(element) || element == BasicType::Byte && holds(BasicType::Boolean) => {
                Some(Type::of_basic(element))
            }
            _ => None,
        };
        component.ok_or_else(|| self.bad_operand(array, format_args!("an array of {}", element.name())))
    }

    fn shuffle(&mut self, opcode: u8) -> Verdict {
        // The slots that move, and the slots under them that they pass.
        let (moved, passed) = match opcode {
            POP | POP2 => (usize::from(opcode - POP) + 1, 0),
            SWAP => (1, 1),
            _ => (usize::from(opcode - DUP) / 3 + 1, usize::from(opcode - DUP) % 3),
        };
        self.frame.check_whole_values(0, moved)?;
        self.frame.check_whole_values(moved, passed)?;
        let stack = &mut self.frame.stack;
        let top = stack.len() - moved;
        match opcode {
            POP | POP2 => stack.truncate(top),
            SWAP => stack.swap(top, top - 1),
            _ => {
                stack.extend_from_within(top..);
                stack[top - passed..].rotate_right(moved);
            }
        }
        Ok(())
    }

    fn branch(&mut self, opcode: u8) -> Verdict {
        let distance = match opcode {
            GOTO_W | JSR_W => i32::from(self.word(1)) << 16 | i32::from(self.word(3)),
            _ => i32::from(self.word(1) as i16),
        };
        let target = jump(self.method.offset, distance);
        let operands = match opcode {
            GOTO | GOTO_W | JSR | JSR_W => 0,
            IF_ICMPEQ..=IF_ACMPNE => 2,
            _ => 1,
        };
        for _ in 0..operands {
            if opcode <= IF_ICMPLE { self.pop(Type::Int) } else { self.pop_reference() }?;
        }
        self.effect.flow = match opcode {
            GOTO | GOTO_W => Flow::Jump(target),
            JSR | JSR_W => {
                self.frame.push(Type::ReturnAddress(target as u16));
                Flow::Subroutine(target)
            }
            _ => Flow::Branch(target),
        };
        Ok(())
    }

    fn switch(&mut self) -> Verdict {
        let offset = self.method.offset;
        let switch = opcode::Switch::at(self.method.code.bytes, offset).ok_or_else(|| Fault::new("Bad instruction"))?;
        let padding = &self.bytes[1..(offset + 1).next_multiple_of(4) - offset];
        let any_padding = self.method.class.version.major >= ANY_SWITCH_PADDING_VERSION;
        ensure!(
            any_padding || padding.iter().all(|&byte| byte == 0),
            "Nonzero padding byte in lookupswitch or tableswitch"
        );
        ensure!(switch.cases().is_sorted_by(|left, right| left.0 < right.0), "Bad lookupswitch instruction");
        self.pop(Type::Int)?;
        self.effect.flow = Flow::Switch(offset, switch);
        Ok(())
    }

    fn leave(&mut self, opcode: u8) -> Verdict {
        let declared = Type::of(MethodDescriptor(self.method.member.descriptor).result());
        if opcode == RETURN {
            ensure!(declared == Type::Top, "Method expects a return value");
            ensure!(!self.frame.this_uninitialized, "Constructor must call super() or this() before return");
        } else {
            ensure!(declared != Type::Top, "Method does not expect a return value");
            let found = self.pop(KINDS[usize::from(opcode - IRETURN)])?;
            if !self.method.subtyping.is_assignable(found, declared)? {
                let reason = format_args!("Type {found} is not assignable to {declared} (from method signature)");
                return Err(Fault::because("Bad return type", reason));
            }
        }
        self.effect.flow = Flow::Stop;
        Ok(())
    }

    fn create_object(&mut self) -> Verdict {
        ensure!(self.method.class_constant(self.word(1))?.dimensions == 0, "Illegal new instruction");
        let fresh = Type::Uninitialized(self.method.offset as u16);
        // An earlier object of the same `new` would be initialised along with this one.
        ensure!(!self.frame.stack.contains(&fresh), "Uninitialized object exists on backwards branch");
        self.frame.replace(fresh, Type::Top);
        self.effect.retyped = true;
        self.frame.push(fresh);
        Ok(())
    }

    fn create_array(&mut self, opcode: u8) -> Verdict {
        let (array, lengths) = match opcode {
            NEWARRAY => (BasicType::from_array_code(self.bytes[1]).map(Reference::primitive_array), 1),
            ANEWARRAY => (self.method.class_constant(self.word(1))?.array(), 1),
            _ => (Some(self.method.class_constant(self.word(1))?), self.bytes[3]),
        };
        let Some(array) = array.filter(|array| (1..=array.dimensions).contains(&lengths)) else {
            return Err(Fault::new(format_args!("Illegal array type or dimensions in {}", mnemonic(opcode))));
        };
        (0..lengths).try_for_each(|_| self.pop(Type::Int).map(drop))?;
        self.frame.push(Type::Reference(array));
        Ok(())
    }
}
