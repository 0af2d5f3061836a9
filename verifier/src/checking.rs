//! Verification by type checking (JVMS 4.10.1): one pass, held to the frames that the compiler declared.

use crate::error::ensure;
use crate::frame::Frame;
use crate::method::{Method, forget_locals};
use crate::stack_map::{self, StackMap};
use crate::transfer::{self, Flow};
use crate::types::Type;
use crate::{Fault, Verdict};

pub(crate) fn check(method: &mut Method<'_, '_, '_>) -> Verdict {
    let mut frame = method.entry_frame();
    let mut handlers = method.handlers()?;
    method.check_variable_ranges()?;
    let map = stack_map::decode(method, &frame)?;
    let mut declared = map.iter().peekable();
    let mut falls_through = true;
    while method.offset < method.code.bytes.len() {
        if let Some((offset, target)) = declared.next_if(|(offset, _)| *offset == method.offset) {
            if falls_through {
                flow_to(method, &map, &frame, &frame.stack, *offset, "Instruction type does not match stack map")?;
            }
            frame.locals.clone_from(&target.locals);
            frame.stack.clone_from(&target.stack);
            frame.this_uninitialized = target.this_uninitialized;
            forget_locals(&mut handlers);
        } else {
            ensure!(falls_through, "Expecting a stack map frame");
        }
        for handler in &mut handlers {
            if handler.take_new_locals(method.offset) {
                let problem = "Stack map does not match the one at exception handler";
                flow_to(method, &map, &frame, &[handler.caught], handler.target, problem)?;
            }
        }
        let effect = transfer::apply(method, &mut frame)?;
        if effect.changes_locals() {
            forget_locals(&mut handlers);
        }
        ensure!(!matches!(effect.flow, Flow::Subroutine(_) | Flow::Return(_)), "Bad instruction");
        for target in effect.flow.targets() {
            flow_to(method, &map, &frame, &frame.stack, target, "Inconsistent stackmap frames at branch target")?;
        }
        falls_through = effect.flow.falls_through();
        method.offset = method.after(method.offset);
    }
    ensure!(!falls_through, "Control flow falls through code end");
    Ok(())
}

/// Checks that `frame`'s locals, with `stack`, fit the frame declared at `offset`.
fn flow_to<'a>(
    method: &mut Method<'a, '_, '_>,
    map: &StackMap<'a>,
    frame: &Frame<'a>,
    stack: &[Type<'a>],
    offset: usize,
    problem: &str,
) -> Verdict {
    let Ok(index) = map.binary_search_by_key(&offset, |entry| entry.0) else {
        return Err(Fault::new(format_args!("Expecting a stackmap frame at branch target {offset}")));
    };
    let target = &map[index].1;
    let mismatch = |reason: &dyn std::fmt::Display| Err(Fault::because(format_args!("{problem} {offset}"), reason));
    if stack.len() != target.stack.len() {
        return mismatch(&"Current frame's stack size doesn't match stackmap.");
    }
    if frame.this_uninitialized && !target.this_uninitialized {
        return mismatch(&"Current frame's flags are not assignable to stack map frame's.");
    }
    for (area, found, declared) in [("locals", &frame.locals[..], &target.locals), ("stack", stack, &target.stack)] {
        for (slot, &to) in declared.iter().enumerate() {
            let from = found.get(slot).copied().unwrap_or(Type::Top);
            if !method.subtyping.is_assignable(from, to)? {
                return mismatch(&format_args!(
                    "Type {from} (current frame, {area}[{slot}]) is not assignable to {to} (stack map, {area}[{slot}])"
                ));
            }
        }
    }
    Ok(())
}
