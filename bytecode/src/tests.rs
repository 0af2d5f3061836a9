use merapi_classfile::opcode::*;

use crate::{Code, Error, ExceptionRange, Instr, Kind, Liveness, Loadable, Operand, Pool, RootMap, Source, translate};

/// Entry 1 is an `int` field, and entry 2 a method.
struct TwoEntries;

impl Pool for TwoEntries {
    fn descriptor(&self, index: u16) -> Option<&[u8]> {
        [None, Some(&b"I"[..]), Some(b"(JLjava/lang/Object;)Ljava/lang/Object;")].get(usize::from(index)).copied()?
    }

    fn loadable(&self, _: u16) -> Option<Loadable> {
        None
    }
}

fn source<'a>(descriptor: &'a str, code: &'a [u8]) -> Source<'a> {
    let (descriptor, pool) = (descriptor.as_bytes(), &TwoEntries);
    Source {
        code,
        max_locals: 4,
        max_stack: 40,
        handlers: &[],
        descriptor,
        is_static: true,
        is_synchronized: false,
        pool,
    }
}

#[track_caller]
fn check(source: Source<'_>, expected: &[&str]) -> Code {
    let code = translate(source).unwrap();
    let listing = code.to_string();
    let lines: Vec<_> = listing.lines().map(|line| line.split_once(": ").map_or(line, |parts| parts.1)).collect();
    assert_eq!(lines, expected);
    code
}

fn random(state: &mut u64) -> usize {
    *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    (*state >> 33) as usize
}

#[test]
fn loads_constants_and_stores_vanish_into_operands() {
    let code = [ICONST_3, ILOAD_0, IMUL, ICONST_1, ISUB, ISTORE_1, ILOAD_1, IINC, 1, 2, IRETURN];
    check(
        source("(I)I", &code),
        &["s4 = Mul.Int s0, 3", "s1 = Add.Int s4, -1", "s4 = Int s1", "s1 = Add.Int s1, 2", "return Int s4"],
    );
}

#[test]
fn a_value_tucked_under_others_moves_only_when_its_slot_is_needed() {
    let code = [ALOAD_0, DUP, GETFIELD, 0, 1, DUP_X1, ICONST_1, IADD, PUTFIELD, 0, 1, IRETURN];
    check(
        source("([I)I", &code),
        &["s5 = Int s0.#1", "s6 = Add.Int s5, 1", "s4 = Int s5", "s0.#1 = Int s6", "return Int s4"],
    );
}

#[test]
fn a_fused_comparison_keeps_its_answer_for_nan() {
    for (compare, test) in [(FCMPG, "if NotLt.Float s0, s1 goto 2"), (FCMPL, "if Ge.Float s0, s1 goto 2")] {
        let code = [FLOAD_0, FLOAD_1, compare, IFGE, 0, 7, ICONST_1, GOTO, 0, 4, ICONST_0, IRETURN];
        check(source("(FF)Z", &code), &[test, "return Int 1", "return Int 0"]);
    }
}

#[test]
fn a_synchronized_method_locks_narrows_and_unlocks() {
    let expected = [
        "s4 = own mirror",
        "lock s4",
        "s5 = I2B s0",
        "unlock s4",
        "return Int s5",
        "unlock s4",
        "throw s5",
        "catch #0 in 2..5 into s5 goto 5",
    ];
    check(Source { is_synchronized: true, ..source("(I)B", &[ILOAD_0, IRETURN]) }, &expected);
}

#[test]
fn each_call_of_a_subroutine_gets_a_copy() {
    let code = [JSR, 0, 8, JSR, 0, 5, ILOAD_0, IRETURN, ASTORE_1, IINC, 0, 1, RET, 1];
    let copy = ["s1 = Ref s4", "s0 = Add.Int s0, 1"];
    let main = ["s4 = Ref 0", "goto 5", "s4 = Ref 0", "goto 8", "return Int s0"];
    check(source("(I)I", &code), &[&main[..], &copy, &["goto 2"], &copy, &["goto 4"]].concat());
}

#[test]
fn what_only_a_handler_reads_is_live_where_it_can_be_reached() {
    let code = [LLOAD_2, ALOAD_0, INVOKESTATIC, 0, 2, ARETURN, POP, ALOAD_1, ARETURN];
    let handlers = &[ExceptionRange { start: 0, end: 5, handler: 6, class: 0 }];
    let code = translate(Source { handlers, ..source("([I[IJ)[I", &code) }).unwrap();
    assert_eq!(Liveness::new(&code).before(0).collect::<Vec<_>>(), [(2, Kind::Long), (0, Kind::Ref), (1, Kind::Ref)]);
    let roots = RootMap::new(&code);
    assert_eq!([2, 3].map(|at| roots.before(at).collect::<Vec<_>>()), [vec![1, 6], vec![4]]);
}

/// Runs straight-line code of moves, negations and arithmetic on `int`s.
fn evaluate(code: &Code) -> i32 {
    let mut slots = vec![0; code.frame_slots().into()];
    slots[..4].copy_from_slice(&[2, 3, 5, 7]);
    for &instr in code.instrs() {
        let read = |operand| match operand {
            Operand::Slot(slot) => slots[usize::from(slot)],
            Operand::Imm(value) => value,
        };
        let value: i32 = match instr {
            Instr::Move { src, .. } => read(Operand::Slot(src)),
            Instr::Const { bits, .. } => bits as i32,
            Instr::Negate { src, .. } => read(Operand::Slot(src)).wrapping_neg(),
            Instr::Binary { op: crate::BinaryOp::Mul, a, b, .. } => read(Operand::Slot(a)).wrapping_mul(read(b)),
            Instr::Binary { a, b, .. } => read(Operand::Slot(a)).wrapping_add(read(b)),
            Instr::Return { value, .. } => return read(value),
            other => panic!("{other} was not expected"),
        };
        slots[usize::from(instr.result().unwrap().0)] = value;
    }
    panic!("the code does not return")
}

#[test]
fn shuffles_give_what_a_real_stack_would() {
    let mut state = 1;
    for _ in 0..20_000 {
        let (mut code, mut stack, mut locals) = (Vec::new(), Vec::<i32>::new(), [2, 3, 5, 7]);
        while code.len() < 30 && stack.len() < 30 {
            let (local, depth) = (random(&mut state) % 4, stack.len());
            let opcodes = [ILOAD_0 + local as u8, ICONST_4, ISTORE_0 + local as u8, INEG, IADD, SWAP];
            let opcode = opcodes.get(random(&mut state) % 9).copied().unwrap_or(DUP + (random(&mut state) % 6) as u8);
            match (opcode, depth) {
                (ILOAD_0..=ILOAD_3, _) => stack.push(locals[local]),
                (ICONST_4, _) => stack.push(4),
                (ISTORE_0..=ISTORE_3, 1..) => locals[local] = stack.remove(depth - 1),
                (INEG, 1..) => stack[depth - 1] *= -1,
                (IADD, 2..) => stack[depth - 2] += stack.remove(depth - 1),
                (SWAP, 2..) => stack.swap(depth - 2, depth - 1),
                (DUP..=DUP2_X2, _) => {
                    let (copied, under) = (usize::from(opcode - DUP) / 3 + 1, usize::from(opcode - DUP) % 3);
                    let Some(start) = depth.checked_sub(copied + under) else { continue };
                    stack.splice(start..start, stack[depth - copied..].to_vec());
                }
                _ => continue,
            }
            code.push(opcode);
        }
        code.extend([ILOAD_0, ILOAD_1, ILOAD_2, ILOAD_3]);
        stack.extend(locals);
        code.extend([BIPUSH, 31, IMUL, IADD].repeat(stack.len() - 1).into_iter().chain([IRETURN]));
        let expected = stack.into_iter().rev().reduce(|sum, value| sum.wrapping_mul(31).wrapping_add(value));
        assert_eq!(Some(evaluate(&translate(source("(IIII)I", &code)).unwrap())), expected, "{code:?}");
    }
}

#[test]
fn malformed_code_is_refused_by_name() {
    for (code, bci, reason) in [
        (&[][..], 0, "control leaves the code"),
        (&[NOP], 0, "control falls off the end of the code"),
        (&[NOP, SIPUSH, 0], 1, "illegal or truncated instruction"),
        (&[GOTO, 0, 1], 1, "branch into the middle of an instruction"),
        (&[POP, RETURN], 0, "operand stack underflow"),
        (&[LCONST_0, POP, RETURN], 1, "half of a long or double is used"),
        (&[LLOAD_3, RETURN], 0, "local variable out of range"),
        (&[ICONST_0, GOTO, 0xff, 0xff], 1, "operand stacks differ where control flow meets"),
        (&[RET, 0], 0, "ret outside a subroutine"),
    ] {
        assert_eq!(translate(source("()V", code)).err(), Some(Error { bci, reason }));
    }
}
