//! Finds which instruction pushed each slot of the operand stack.

use merapi_classfile::opcode::{self, *};
use merapi_classfile::{BasicType, Code, ConstantPool, MethodDescriptor};

#[derive(Clone, Default, PartialEq)]
struct State {
    /// The offset that pushed each slot, where all paths agree.
    stack: Vec<Option<usize>>,
    /// Which of the first 64 locals have been stored to.
    written: u64,
}

/// The state before each reachable instruction.
pub(super) struct Origins(Vec<Option<State>>);

/// The two bytes after the opcode at `offset`.
pub(super) fn operand(code: &[u8], offset: usize) -> Option<u16> {
    code.get(offset + 1..)?.first_chunk().copied().map(u16::from_be_bytes)
}

/// For a load or store in any of its forms, the opcode of the general form and the slot.
pub(super) fn local_access(code: &[u8], offset: usize) -> Option<(u8, u16)> {
    let short = |general: u8, index: u8| Some((general + index / 4, u16::from(index % 4)));
    match code[offset] {
        opcode @ (ILOAD..=ALOAD | ISTORE..=ASTORE | IINC | RET) => Some((opcode, code[offset + 1].into())),
        opcode @ ILOAD_0..=ALOAD_3 => short(ILOAD, opcode - ILOAD_0),
        opcode @ ISTORE_0..=ASTORE_3 => short(ISTORE, opcode - ISTORE_0),
        WIDE => Some((code[offset + 1], operand(code, offset + 1)?)),
        _ => None,
    }
}

impl Origins {
    pub(super) fn of(pool: &ConstantPool<'_>, code: &Code<'_>) -> Self {
        let mut origins = Self(vec![None; code.bytes.len()]);
        let caught = State { stack: vec![None], written: 0 };
        let handlers = code.exception_table.clone().map(|handler| (handler.handler_pc.into(), caught.clone()));
        let mut pending: Vec<(usize, State)> = handlers.chain([(0, State::default())]).collect();
        while let Some((offset, incoming)) = pending.pop() {
            if let Some(state) = origins.merge(offset, incoming) {
                pending.extend(successors(pool, code.bytes, offset, state).into_iter().flatten());
            }
        }
        origins
    }

    /// The merged state at `offset`, if it changed.
    fn merge(&mut self, offset: usize, mut incoming: State) -> Option<State> {
        let known = self.0.get_mut(offset)?;
        if let Some(known) = known {
            incoming.stack =
                known.stack.iter().zip(incoming.stack).map(|(&old, new)| old.filter(|_| old == new)).collect();
            incoming.written |= known.written;
        }
        (known.replace(incoming.clone()).as_ref() != Some(&incoming)).then_some(incoming)
    }

    pub(super) fn source(&self, offset: usize, depth: usize) -> Option<usize> {
        *self.0.get(offset)?.as_ref()?.stack.iter().nth_back(depth)?
    }

    pub(super) fn is_written(&self, offset: usize, slot: u16) -> bool {
        slot >= 64 || self.0[offset].as_ref().is_some_and(|state| state.written >> slot & 1 != 0)
    }
}

fn successors(pool: &ConstantPool<'_>, code: &[u8], offset: usize, mut state: State) -> Option<Vec<(usize, State)>> {
    let next = offset + opcode::length(code, offset)?;
    let (opcode, slot) = local_access(code, offset).unwrap_or((code[offset], 0));
    let stack = &mut state.stack;
    match opcode {
        CHECKCAST => {}
        SWAP => stack.last_chunk_mut::<2>()?.reverse(),
        DUP..=DUP2_X2 => {
            let (moved, passed) = (usize::from(opcode - DUP) / 3 + 1, usize::from(opcode - DUP) % 3);
            let start = stack.len().checked_sub(moved + passed)?;
            stack.extend_from_within(start + passed..);
            stack[start..].rotate_right(moved);
        }
        _ => {
            let (popped, pushed) = stack_effect(pool, code, offset, opcode)?;
            stack.truncate(stack.len().checked_sub(popped)?);
            stack.extend(std::iter::repeat_n(Some(offset), pushed));
        }
    }
    if (ISTORE..=ASTORE).contains(&opcode) {
        state.written |= 1u64.checked_shl(slot.into()).unwrap_or(0);
    }
    let jump = |distance: i32| offset.wrapping_add_signed(distance as isize);
    let near = || Some(jump((operand(code, offset)? as i16).into()));
    let far = || Some(jump(i32::from(operand(code, offset)?) << 16 | i32::from(operand(code, offset + 2)?)));
    let targets = match opcode {
        IFEQ..=IF_ACMPNE | IFNULL | IFNONNULL => vec![next, near()?],
        GOTO => vec![near()?],
        GOTO_W => vec![far()?],
        JSR | JSR_W => {
            let mut entered = state.clone();
            entered.stack.push(None);
            return Some(vec![(next, state), (if opcode == JSR { near() } else { far() }?, entered)]);
        }
        TABLESWITCH | LOOKUPSWITCH => {
            let switch = Switch::at(code, offset)?;
            switch.cases().map(|case| case.1).chain([switch.default]).map(jump).collect()
        }
        IRETURN..=RETURN | ATHROW | RET => Vec::new(),
        _ => vec![next],
    };
    Some(targets.into_iter().map(|target| (target, state.clone())).collect())
}

/// The slots that an instruction pops and pushes.
fn stack_effect(pool: &ConstantPool<'_>, code: &[u8], offset: usize, opcode: u8) -> Option<(usize, usize)> {
    // Typed instructions come in the order int, long, float, double, reference.
    let width = |kind: u8| if matches!(kind, 1 | 3) { 2 } else { 1 };
    let cyclic_width = |first: u8| width((opcode - first) % 2);
    Some(match opcode {
        LCONST_0 | LCONST_1 | DCONST_0 | DCONST_1 | LDC2_W => (0, 2),
        ACONST_NULL..=LDC_W | NEW => (0, 1),
        ILOAD..=ALOAD => (0, width(opcode - ILOAD)),
        IALOAD..=SALOAD => (2, width(opcode - IALOAD)),
        ISTORE..=ASTORE => (width(opcode - ISTORE), 0),
        IASTORE..=SASTORE => (2 + width(opcode - IASTORE), 0),
        IADD..=DREM | IAND..=LXOR => (2 * cyclic_width(IADD), cyclic_width(IADD)),
        INEG..=DNEG => (cyclic_width(INEG), cyclic_width(INEG)),
        ISHL..=LUSHR => (1 + cyclic_width(ISHL), cyclic_width(ISHL)),
        I2L..=D2F => {
            let (from, to) = ((opcode - I2L) / 3, (opcode - I2L) % 3);
            (width(from), width(to + u8::from(to >= from)))
        }
        I2B..=I2S | NEWARRAY | ANEWARRAY | ARRAYLENGTH | INSTANCEOF => (1, 1),
        LCMP | DCMPL | DCMPG => (4, 1),
        FCMPL | FCMPG => (2, 1),
        POP | IFEQ..=IFLE | IFNULL | IFNONNULL | TABLESWITCH | LOOKUPSWITCH | MONITORENTER | MONITOREXIT => (1, 0),
        POP2 | IF_ICMPEQ..=IF_ACMPNE => (2, 0),
        MULTIANEWARRAY => (code[offset + 3].into(), 1),
        GETSTATIC..=INVOKEDYNAMIC => {
            let (_, descriptor) = pool.name_and_type(pool.index_pair(operand(code, offset)?).ok()?.1).ok()?;
            let receiver = usize::from(!matches!(opcode, GETSTATIC | PUTSTATIC | INVOKESTATIC | INVOKEDYNAMIC));
            let (field, method) = (usize::from(BasicType::of(descriptor).slots()), MethodDescriptor(descriptor));
            match opcode {
                GETSTATIC | GETFIELD => (receiver, field),
                PUTSTATIC | PUTFIELD => (receiver + field, 0),
                _ => (receiver + method.parameter_slots(), method.result().basic().slots().into()),
            }
        }
        _ => (0, 0),
    })
}
