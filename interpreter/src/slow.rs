//! What handlers leave to the driver: resolving, allocating, blocking and throwing.
#![allow(unsafe_code)]

use merapi_bytecode::{Index, Instr, InvokeKind, Kind, Slot, Type};
use merapi_classfile::BasicType;
use merapi_classloader::{ClassRef, FieldRef, MethodRef};
use merapi_runtime::parts::SiteProfile;
use merapi_runtime::{CallTarget, FieldUse, Handle, Obj, Result, Thread};
use smallvec::SmallVec;

use crate::op::Registers;
use crate::opcode::Opcode;
use crate::quicken::{self, CallSite};
use crate::threading::{Encoding, Threaded, encoding};

/// How the driver goes on.
pub(crate) enum Outcome {
    /// The instruction is done.
    Done,
    /// It has been resolved: run it.
    Retry,
    /// It is a call of this method, with the arguments from this slot on.
    Call(MethodRef, Slot),
}

/// An instruction of the thread's newest frame, which has been published, so that its live slots are roots.
pub(crate) struct Site<'t> {
    thread: &'t mut Thread,
    method: MethodRef,
    threaded: &'static Threaded,
    at: Index,
    frame: *mut u32,
}

impl<'t> Site<'t> {
    /// # Safety
    /// The thread's newest record is an interpreted frame that has started.
    pub(crate) unsafe fn newest(thread: &'t mut Thread) -> Site<'t> {
        // SAFETY: such a frame has a method with threaded code.
        unsafe {
            let top = *thread.top_activation();
            let method = top.method.unwrap_unchecked();
            let threaded = Threaded::of(method).unwrap_unchecked();
            Site { thread, method, threaded, at: threaded.index_of(top.ip), frame: top.frame }
        }
    }

    fn int(&self, slot: Slot) -> i32 {
        // SAFETY: the instruction's operands lie in the frame.
        unsafe { *self.frame.add(slot.into()) as i32 }
    }

    fn set(&self, slot: Slot, bits: u32) -> Outcome {
        // SAFETY: the instruction's operands lie in the frame.
        unsafe { *self.frame.add(slot.into()) = bits };
        Outcome::Done
    }

    fn object(&self, slot: Slot) -> Option<Obj<'_>> {
        // SAFETY: the operand is a reference, and live, so collectors keep it current.
        unsafe { self.thread.wrap_bits(self.int(slot) as u32) }
    }

    fn non_null(&mut self, slot: Slot) -> Result<Handle> {
        self.object(slot).map(Obj::handle).ok_or_else(|| self.thread.throw_null_pointer())
    }

    fn class_of(&mut self, slot: Slot) -> Result<ClassRef> {
        self.object(slot).map(Obj::class).ok_or_else(|| self.thread.throw_null_pointer())
    }

    fn keep(&self, slot: Slot, object: &Handle) -> Outcome {
        self.set(slot, self.thread.get(object).reference().bits())
    }

    fn resolved(&self, new: Encoding) -> Outcome {
        self.threaded.rewrite(self.at, Opcode::Pending, new);
        Outcome::Retry
    }

    /// Whether the instruction need never again check that `class` is initialised. While this thread is at it, others
    /// must still stop here, unless they cannot get here at all.
    fn is_past_barrier(&self, class: ClassRef) -> bool {
        class.is_initialized() || self.method.name() == b"<clinit>"
    }

    fn access_static(&mut self, field: FieldRef, access: Encoding) -> Result<Outcome> {
        self.thread.initialize(field.class)?;
        if self.is_past_barrier(field.class) {
            return Ok(self.resolved(access));
        }
        // SAFETY: the step was chosen for this instruction, and a static field's cannot fail.
        unsafe { Registers::run_one(self.thread, access.handler(), access.operands) };
        Ok(Outcome::Done)
    }

    fn field(&mut self, index: u16, is_static: bool, is_write: bool) -> Result<FieldRef> {
        self.thread.resolve_field(self.method, index, FieldUse { is_static, is_write })
    }

    fn class(&mut self, index: u16) -> Result<ClassRef> {
        self.thread.resolve_class(self.method.pool, index)
    }

    pub(crate) fn execute(mut self) -> Result<Outcome> {
        self.threaded.mark_reached(self.at);
        match self.threaded.code.instrs()[usize::from(self.at)] {
            Instr::Invoke { kind, index, args, arg_slots, result, dst, site, .. } => {
                self.invoke(CallSite { caller: self.method, dst, args, arg_slots, result }, kind, index, site)
            }
            Instr::GetField { ty, dst, object, index } => {
                let field = self.field(index, false, false)?;
                self.class_of(object)?;
                Ok(self.resolved(quicken::get_field(self.thread, field, ty, dst, object)))
            }
            Instr::PutField { ty, object, value, index } => {
                let field = self.field(index, false, true)?;
                self.class_of(object)?;
                Ok(self.resolved(quicken::put_field(field, ty, value, object)))
            }
            Instr::GetStatic { ty, dst, index } => {
                let field = self.field(index, true, false)?;
                self.access_static(field, quicken::get_field(self.thread, field, ty, dst, 0))
            }
            Instr::PutStatic { ty, value, index } => {
                let field = self.field(index, true, true)?;
                self.access_static(field, quicken::put_field(field, ty, value, 0))
            }
            Instr::LoadConstant { kind: Kind::Ref, dst, index } => {
                let cell = self.thread.resolve_constant(self.method.pool, index)?;
                Ok(self.resolved(quicken::root(dst, cell)))
            }
            Instr::LoadConstant { kind, dst, index } => {
                let bits = self.thread.primitive_constant(self.method.pool, index)?;
                Ok(self.resolved(encoding(
                    if kind.slots() == 1 { Opcode::Const32 } else { Opcode::Const64 },
                    dst,
                    0,
                    0,
                    bits,
                )))
            }
            Instr::LoadOwnMirror { dst } => {
                Ok(self
                    .resolved(quicken::root(dst, self.method.class.mirror.get().expect("a loaded class has a mirror"))))
            }
            Instr::New { dst, class } => {
                let class = self.class(class)?;
                let object = self.thread.instantiate(class)?;
                if self.is_past_barrier(class) {
                    self.resolved(encoding(Opcode::Allocate, dst, 0, class.instance_bytes, class.id.0.into()));
                }
                Ok(self.keep(dst, &object))
            }
            Instr::NewArray { ty, dst, length } => {
                self.new_array(self.thread.known().of_type(basic_type(ty)), dst, length)
            }
            Instr::NewObjectArray { dst, class, length } => {
                let component = self.class(class)?;
                self.new_array(component, dst, length)
            }
            Instr::NewMultiArray { dst, class, lengths, dimensions } => {
                let class = self.class(class)?;
                let lengths: SmallVec<[i32; 4]> =
                    (lengths..lengths + u16::from(dimensions)).map(|slot| self.int(slot)).collect();
                let array = self.thread.new_multi_array(class, &lengths)?;
                Ok(self.keep(dst, &array))
            }
            Instr::CheckCast { object, class } => {
                let (class, found) = (self.class(class)?, self.class_of(object)?);
                self.threaded.rewrite(self.at, Opcode::CastPending, quicken::type_test(class, None, object));
                if found.is_subtype_of(class) {
                    Ok(Outcome::Done)
                } else {
                    Err(self.thread.throw_class_cast(found, class))
                }
            }
            Instr::InstanceOf { dst, object, class } => {
                let class = self.class(class)?;
                self.threaded.rewrite(self.at, Opcode::IsPending, quicken::type_test(class, Some(dst), object));
                Ok(Outcome::Retry)
            }
            Instr::MonitorEnter { object } => {
                let object = self.non_null(object)?;
                self.thread.lock(&object);
                Ok(Outcome::Done)
            }
            Instr::MonitorExit { object } => {
                let object = self.non_null(object)?;
                self.thread.unlock(&object).map(|()| Outcome::Done)
            }
            Instr::Throw { exception } => {
                let exception = self.non_null(exception);
                Err(self.thread.throw_made(exception))
            }
            Instr::ArrayLength { .. } => Err(self.thread.throw_null_pointer()),
            Instr::ArrayLoad { array, at, .. } => self.check_index(array, at).map(|()| Outcome::Retry),
            Instr::ArrayStore { array, at, value, .. } => {
                self.check_index(array, at)?;
                let found = self.class_of(crate::threading::split(value).1)?;
                Err(self.thread.throw_array_store(found))
            }
            Instr::Binary { .. } => Err(self.thread.throw_division_by_zero()),
            other => unreachable!("{other:?} has no slow path"),
        }
    }

    fn check_index(&mut self, array: Slot, index: Slot) -> Result<()> {
        let array = self.non_null(array)?;
        let (length, index) = (self.thread.get(&array).length(), self.int(index));
        if (index as usize) < length { Ok(()) } else { Err(self.thread.throw_out_of_bounds(index, length)) }
    }

    fn new_array(&mut self, component: ClassRef, dst: Slot, length: Slot) -> Result<Outcome> {
        let class = self.thread.array_class(component)?;
        self.resolved(quicken::new_array(self.thread, class, dst, length));
        let array = self.thread.new_array(class, self.int(length))?;
        Ok(self.keep(dst, &array))
    }

    fn invoke(&mut self, site: CallSite, kind: InvokeKind, index: u16, number: u16) -> Result<Outcome> {
        let target = self.thread.resolve_call(self.method, kind, index, number)?;
        let receiver = match kind {
            InvokeKind::Static | InvokeKind::Dynamic => None,
            _ => Some(self.class_of(site.args)?),
        };
        let method = match (target, receiver) {
            (CallTarget::Linked(call), _) => {
                self.resolved(site.linked(call, receiver.is_some()));
                let appendix = call.appendix.and_then(|cell| cell.get());
                self.set(site.args + u16::from(site.arg_slots), merapi_memory::Ref::to_bits(appendix));
                return Ok(Outcome::Call(call.method, site.args));
            }
            (CallTarget::Static(method), _) => self.thread.initialize(method.class).map(|()| method)?,
            (CallTarget::Virtual(method), Some(receiver)) => self.thread.select_method(method, receiver)?,
            (CallTarget::Interface { method, named }, Some(receiver)) => {
                self.thread.check_implements(receiver, named)?;
                self.thread.select_method(method, receiver)?
            }
            (CallTarget::Checked { method, required }, Some(receiver)) if kind == InvokeKind::Special => {
                self.thread.check_special_receiver(receiver, required).map(|()| method)?
            }
            (CallTarget::Checked { method, required }, Some(receiver)) => {
                self.thread.check_implements(receiver, required).map(|()| method)?
            }
            (CallTarget::Direct(method), _) => method,
            _ => unreachable!("only static and dynamic calls lack a receiver"),
        };
        self.quicken_call(site, target, method, receiver);
        Ok(Outcome::Call(method, site.args))
    }

    /// A virtual call remembers its first two classes of receiver, and looks methods up once it has seen a third.
    fn quicken_call(&mut self, site: CallSite, target: CallTarget, method: MethodRef, receiver: Option<ClassRef>) {
        let (Some(present), seen) = self.threaded.inspect(self.at) else { return };
        let cacheable = receiver.filter(|&class| site.may_cache(class));
        let new = match (target, seen, cacheable) {
            (CallTarget::Static(_) | CallTarget::Direct(_), ..) => {
                let is_ready = !method.is_static() || self.is_past_barrier(method.class);
                (present == Opcode::Pending && is_ready).then(|| site.exact(self.thread, method, None))
            }
            (.., Some(_)) if present == Opcode::Pending => Some(site.exact(self.thread, method, receiver)),
            // The cache held, and something else brought the call here.
            (_, SiteProfile::Receivers(first, second), Some(class))
                if first == class.id || second == Some(class.id) =>
            {
                None
            }
            (_, SiteProfile::Receivers(first, None), Some(class)) => {
                site.two_targets(self.thread, target, first, class, method)
            }
            _ if present == Opcode::Pending || present.is_cache() => site.dispatched(target),
            _ => None,
        };
        if let Some(new) = new {
            self.threaded.rewrite(self.at, present, new);
        }
    }
}

fn basic_type(ty: Type) -> BasicType {
    use BasicType::*;
    [Boolean, Byte, Char, Short, Int, Long, Float, Double, Reference][ty as usize]
}
