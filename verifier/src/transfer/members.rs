//! The instructions that use fields and methods, and the rules for constructors and protected members.

use merapi_classfile::names::{CONSTRUCTOR, OBJECT};
use merapi_classfile::opcode::*;
use merapi_classfile::{FieldType, MemberRef, MethodDescriptor, Tag};
use smallvec::SmallVec;

use super::Step;
use crate::error::ensure;
use crate::types::{Reference, Type};
use crate::{Fault, Verdict};

/// From this version on, `invokestatic` and `invokespecial` may name interface methods.
const DEFAULT_METHOD_VERSION: u16 = 52;

impl<'a> Step<'_, 'a, '_, '_> {
    fn member(&self) -> Verdict<(MemberRef<'a>, Reference<'a>)> {
        let member = self.method.class.pool.member_ref(self.word(1))?;
        Ok((member, self.method.class_constant(member.class_index)?))
    }

    pub(super) fn access_field(&mut self, opcode: u8) -> Verdict {
        let (field, holder) = self.member()?;
        ensure!(field.tag == Tag::Fieldref, "Illegal type at constant pool entry {}", self.word(1));
        ensure!(holder.dimensions == 0, "Expecting reference to class at constant pool index {}", self.word(1));
        let value = Type::of(FieldType(field.descriptor));
        if matches!(opcode, PUTSTATIC | PUTFIELD) {
            self.pop(value)?;
        }
        // A constructor may set its class's own fields before it calls another.
        let class = self.method.class;
        let is_early_store = opcode == PUTFIELD
            && self.frame.stack.last() == Some(&Type::UninitializedThis)
            && holder.class == class.name
            && class.fields.iter().any(|own| (own.name, own.descriptor) == (field.name, field.descriptor));
        if is_early_store {
            self.frame.pop()?;
        } else if matches!(opcode, GETFIELD | PUTFIELD) {
            let receiver = self.pop(Type::Reference(holder))?;
            self.check_protected(&field, holder, receiver)?;
        }
        if matches!(opcode, GETSTATIC | GETFIELD) {
            self.frame.push(value);
        }
        Ok(())
    }

    /// A superclass's protected member may be used, from another package, only on an instance of this class.
    fn check_protected(&mut self, member: &MemberRef<'a>, holder: Reference<'a>, receiver: Type<'a>) -> Verdict {
        let (this, subtyping) = (self.method.class.name, &mut self.method.subtyping);
        let Type::Reference(found) = receiver else { return Ok(()) };
        let is_array_clone = found.dimensions > 0 && holder.class == OBJECT && member.name == b"clone";
        let is_allowed = found == Reference::class(this)
            || is_array_clone
            || holder.dimensions > 0
            || !subtyping.ancestors.contains(&holder.class)
            || !subtyping.hierarchy.is_protected_elsewhere(holder.class, member.name, member.descriptor)?
            || found.class != OBJECT && subtyping.is_assignable(receiver, Type::class(this))?;
        if is_allowed {
            return Ok(());
        }
        let reason = format!("Type {receiver} is not assignable to {}", Type::class(this));
        Err(Fault::because(format_args!("Bad access to protected data in {}", mnemonic(self.bytes[0])), reason))
    }

    fn pop_arguments(&mut self, descriptor: &'a [u8]) -> Verdict {
        let parameters: SmallVec<[_; 8]> = MethodDescriptor(descriptor).parameters().collect();
        parameters.into_iter().rev().try_for_each(|parameter| self.pop(Type::of(parameter)).map(drop))
    }

    fn push_result(&mut self, descriptor: &'a [u8]) {
        match Type::of(MethodDescriptor(descriptor).result()) {
            Type::Top => {}
            result => self.frame.push(result),
        }
    }

    pub(super) fn invoke_dynamic(&mut self) -> Verdict {
        let (pool, index) = (&self.method.class.pool, self.word(1));
        ensure!(pool.tag(index) == Some(Tag::InvokeDynamic), "Illegal type at constant pool entry {index}");
        ensure!(self.word(3) == 0, "Third and fourth operand bytes of invokedynamic must be zero");
        let site = pool.dynamic_ref(index)?;
        ensure!(!site.name.starts_with(b"<"), "Illegal call to internal method");
        self.pop_arguments(site.descriptor)?;
        self.push_result(site.descriptor);
        Ok(())
    }

    pub(super) fn invoke(&mut self, opcode: u8) -> Verdict {
        let (callee, holder) = self.member()?;
        let fits_opcode = match (opcode, callee.tag) {
            (INVOKEINTERFACE, tag) => tag == Tag::InterfaceMethodref,
            (INVOKESPECIAL | INVOKESTATIC, Tag::InterfaceMethodref) => {
                self.method.class.version.major >= DEFAULT_METHOD_VERSION
            }
            (_, tag) => tag == Tag::Methodref,
        };
        ensure!(fits_opcode, "Illegal type at constant pool entry {}", self.word(1));
        let is_constructor = opcode == INVOKESPECIAL && callee.name == CONSTRUCTOR;
        ensure!(is_constructor || !callee.name.starts_with(b"<"), "Illegal call to internal method");
        self.pop_arguments(callee.descriptor)?;
        match opcode {
            INVOKESPECIAL if is_constructor => self.construct(&callee, holder)?,
            INVOKESPECIAL => self.call_super(&callee, holder)?,
            INVOKEVIRTUAL => {
                let receiver = self.pop(Type::Reference(holder))?;
                self.check_protected(&callee, holder, receiver)?;
            }
            INVOKEINTERFACE => {
                let slots = MethodDescriptor(callee.descriptor).parameter_slots() + 1;
                ensure!(usize::from(self.bytes[3]) == slots, "Inconsistent args count operand in invokeinterface");
                ensure!(self.bytes[4] == 0, "Fourth operand byte of invokeinterface must be zero");
                self.pop(Type::Reference(holder))?;
            }
            _ => {}
        }
        self.push_result(callee.descriptor);
        Ok(())
    }

    fn call_super(&mut self, callee: &MemberRef<'a>, holder: Reference<'a>) -> Verdict {
        let (class, this) = (self.method.class, self.method.this_type());
        let is_direct = holder.dimensions == 0
            && (holder.class == class.name
                || Some(holder.class) == class.super_name
                || class.interface_names().any(|name| name == Ok(holder.class)));
        if !is_direct {
            let is_inherited = self.method.subtyping.is_assignable(this, Type::Reference(holder))?;
            ensure!(is_inherited, "Bad invokespecial instruction: current class isn't assignable to reference class.");
            ensure!(
                callee.tag == Tag::Methodref,
                "Bad invokespecial instruction: interface method reference is in an indirect superinterface."
            );
        }
        self.pop(this).map(drop)
    }

    fn construct(&mut self, constructor: &MemberRef<'a>, holder: Reference<'a>) -> Verdict {
        let class = self.method.class;
        let receiver = self.frame.pop()?;
        let initialized = match receiver {
            Type::UninitializedThis => {
                let is_own_or_super = holder.class == class.name || Some(holder.class) == class.super_name;
                ensure!(holder.dimensions == 0 && is_own_or_super, "Bad <init> method call");
                self.frame.this_uninitialized = false;
                self.method.this_type()
            }
            Type::Uninitialized(offset) => {
                let operand = &self.method.code.bytes[usize::from(offset) + 1..];
                let created = self.method.class_constant(u16::from_be_bytes([operand[0], operand[1]]))?;
                ensure!(created == holder, "Call to wrong <init> method");
                self.check_protected(constructor, holder, Type::Reference(created))?;
                Type::Reference(created)
            }
            _ => {
                return Err(Fault::because(
                    "Bad operand type when invoking <init>",
                    format_args!("Type {receiver} is initialized"),
                ));
            }
        };
        self.frame.replace(receiver, initialized);
        self.effect.retyped = true;
        Ok(())
    }
}
