//! Choosing the fastest step for an instruction whose operands have been resolved.

use std::ptr::from_ref;

use merapi_bytecode::{Instr, Kind, Operand, Slot, Type};
use merapi_classloader::{ClassRef, FieldRef, LinkedCall, MethodRef, RootCell, SubtypeCheck};
use merapi_memory::ShapeId;
use merapi_runtime::parts::LeafFn;
use merapi_runtime::{CallTarget, FieldUse, Thread};

use crate::opcode::Opcode::*;
use crate::steps::calls::{TWO_TARGETS, TwoTargets, pack_interface_call};
use crate::threading::{Encoding, encoding, load_of, split, store_of};

pub(crate) fn root(dst: Slot, cell: RootCell) -> Encoding {
    encoding(Root, dst, 0, 0, from_ref(cell) as u64)
}

fn mirror_of(field: FieldRef) -> u64 {
    field.class.mirror.as_ptr() as u64
}

pub(crate) fn get_field(thread: &Thread, field: FieldRef, ty: Type, dst: Slot, object: Slot) -> Encoding {
    let opcode = if field.is_static() {
        load_of(ty, [GetStatic8, GetStaticChar, GetStaticShort, GetStatic32, GetStatic64])
    } else if field == thread.known().referent {
        GetWeak
    } else {
        load_of(ty, [Get8, GetChar, GetShort, Get32, Get64])
    };
    encoding(opcode, dst, object, field.offset, mirror_of(field))
}

pub(crate) fn put_field(field: FieldRef, ty: Type, value: Operand, object: Slot) -> Encoding {
    let (is_immediate, slot, bits) = split(value);
    let bits = if ty == Type::Boolean { bits & 1 } else { bits };
    let (choices, a, b, wide) = match (field.is_static(), is_immediate) {
        (false, false) => ([PutBool, Put8, Put16, Put32, Put64, PutRef], slot, object, 0),
        (false, true) => ([PutImm8, PutImm8, PutImm16, PutImm32, PutImm64, PutNull], 0, object, bits),
        (true, false) => (
            [PutStaticBool, PutStatic8, PutStatic16, PutStatic32, PutStatic64, PutStaticRef],
            slot,
            0,
            mirror_of(field),
        ),
        (true, true) => {
            let choices = [PutStaticImm8, PutStaticImm8, PutStaticImm16, PutStaticImm32, PutStaticImm64, PutStaticNull];
            (choices, bits as u16, (bits >> 16) as u16, mirror_of(field))
        }
    };
    Encoding { is_volatile_store: field.is_volatile(), ..encoding(store_of(ty, choices), a, b, field.offset, wide) }
}

pub(crate) fn new_array(thread: &Thread, class: ClassRef, dst: Slot, length: Slot) -> Encoding {
    let shift = thread.vm().heap().shapes().get(class.id).element_shift();
    encoding(AllocateArray, dst, length, shift, class.id.0.into())
}

/// `checkcast` where there is no `dst`, else `instanceof`.
pub(crate) fn type_test(class: ClassRef, dst: Option<Slot>, object: Slot) -> Encoding {
    let (opcodes, wide) = match class.dispatch.check() {
        SubtypeCheck::Display(depth) => ([CastClass, IsClass], depth as u64),
        _ => ([Cast, Is], from_ref(class.dispatch) as u64),
    };
    encoding(opcodes[usize::from(dst.is_some())], dst.unwrap_or(0), object, class.id.0, wide)
}

/// A call instruction.
#[derive(Clone, Copy)]
pub(crate) struct CallSite {
    pub(crate) caller: MethodRef,
    pub(crate) dst: Slot,
    pub(crate) args: Slot,
    pub(crate) arg_slots: u8,
    pub(crate) result: Option<Kind>,
}

impl CallSite {
    pub(crate) fn linked(self, call: &'static LinkedCall, has_receiver: bool) -> Encoding {
        let opcode = if has_receiver { CallLinkedHandle } else { CallLinked };
        encoding(opcode, self.dst, self.args, u32::from(self.args) + u32::from(self.arg_slots), from_ref(call) as u64)
    }

    /// A call of exactly `method`. Given `receiver`, it holds only for objects of that very class.
    pub(crate) fn exact(self, thread: &mut Thread, method: MethodRef, receiver: Option<ClassRef>) -> Encoding {
        let CallSite { dst, args, .. } = self;
        let shape = receiver.map(|class| class.id.0);
        if method.class.superclass.is_none() && method.is_constructor() {
            return encoding(InitObject, dst, args, 0, 0);
        }
        if let Some(leaf) = leaf_of(thread, method) {
            let choices =
                if shape.is_some() { [CachedLeafVoid, CachedLeaf32, CachedLeaf64] } else { [LeafVoid, Leaf32, Leaf64] };
            let opcode = choices[usize::from(self.result.map_or(0, Kind::slots))];
            return encoding(opcode, dst, args, shape.unwrap_or((!method.is_static()).into()), leaf as usize as u64);
        }
        match (getter_of(thread, method), shape) {
            (Some((field, ty)), None) => get_field(thread, field, ty, dst, args),
            (Some((field, ty)), Some(shape)) if ty.size() != 2 && field != thread.known().referent => encoding(
                load_of(ty, [Getter8, Pending, Pending, Getter32, Getter64]),
                dst,
                args,
                shape,
                field.offset.into(),
            ),
            (_, Some(shape)) => encoding(CallCached, dst, args, shape, from_ref(method) as u64),
            (_, None) => encoding(
                if method.is_static() { CallStatic } else { CallDirect },
                dst,
                args,
                0,
                from_ref(method) as u64,
            ),
        }
    }

    /// Whether the site may remember a receiver's class: it never outlives one that it remembers.
    pub(crate) fn may_cache(self, receiver: ClassRef) -> bool {
        let own = self.caller.class;
        receiver.arena.is_permanent()
            || [own.arena, own.loader.arena].iter().any(|arena| std::ptr::eq(*arena, receiver.arena))
    }

    /// A call that has seen receivers of class `first`, and now runs `method` on one of class `second`.
    pub(crate) fn two_targets(
        self,
        thread: &Thread,
        target: CallTarget,
        first: ShapeId,
        second: ClassRef,
        method: MethodRef,
    ) -> Option<Encoding> {
        let earlier = match target {
            CallTarget::Virtual(resolved) | CallTarget::Interface { method: resolved, .. } => {
                thread.vm().registry.class(first)?.select(resolved).ok()?
            }
            _ => method,
        };
        let targets =
            self.caller.class.arena.keep(TwoTargets { shapes: [first, second.id], methods: [earlier, method] });
        Some(encoding(CallCachedTwice, self.dst, self.args, TWO_TARGETS, from_ref(targets) as u64))
    }

    /// A call that looks its method up each time, for the targets that have a table.
    pub(crate) fn dispatched(self, target: CallTarget) -> Option<Encoding> {
        let (opcode, wide) = match target {
            CallTarget::Virtual(method) => (CallVirtual, method.table_index()? as u64),
            CallTarget::Interface { method, named } if method.class.is_interface() => {
                let checked = if named.is_interface() { named } else { method.class };
                (CallInterface, pack_interface_call(checked.id, method.class.id, method.table_index()?))
            }
            _ => return None,
        };
        Some(encoding(opcode, self.dst, self.args, 0, wide))
    }
}

fn leaf_of(thread: &mut Thread, method: MethodRef) -> Option<LeafFn> {
    if !method.class.loader.is_boot() || method.is_synchronized() || method.linker.is_some() {
        return None;
    }
    if !method.is_native() {
        return thread.vm().parts.natives.shortcut(thread, method);
    }
    // The call itself will fail in the same way, with the native method on the stack.
    thread.link_native(method).inspect_err(|_| drop(thread.take_exception())).ok()?.leaf
}

/// The field of its own class that `method` does nothing but return.
fn getter_of(thread: &mut Thread, method: MethodRef) -> Option<(FieldRef, Type)> {
    const GETTER_BYTES: usize = 5;
    if method.is_static() || method.bytecode()?.bytes.len() != GETTER_BYTES {
        return None;
    }
    let [Instr::GetField { ty, dst, object: 0, index }, Instr::Return { value, .. }] = *method.code().ok()?.instrs()
    else {
        return None;
    };
    let file = method.pool.file;
    if value != Operand::Slot(dst) || file.pool.index_pair(index).ok()?.0 != file.this_class {
        return None;
    }
    let field = thread.resolve_field(method, index, FieldUse { is_static: false, is_write: false });
    let field = field.inspect_err(|_| drop(thread.take_exception())).ok()?;
    (!thread.vm().has_redefined()).then_some((field, ty))
}
