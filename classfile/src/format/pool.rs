//! Checks of the constant pool (JVMS 4.4).

use super::{major, quoted, require};
use crate::descriptor::MAX_DIMENSIONS;
use crate::names::{self, CONSTRUCTOR};
use crate::{ClassFile, Constant, FieldType, MethodDescriptor, ReferenceKind, Result, Tag, mutf8};

impl ClassFile<'_> {
    pub(super) fn check_pool(&self) -> Result<()> {
        let bootstrap_count = self.attributes.bootstrap_methods(&self.pool)?.len();
        for index in 1..self.pool.count() {
            let Some(tag) = self.pool.tag(index) else { continue };
            let introduced = match tag {
                Tag::MethodHandle | Tag::MethodType | Tag::InvokeDynamic => major::JAVA_7,
                Tag::Dynamic => major::JAVA_11,
                _ => 0,
            };
            require!(self.since(introduced), "Class file version does not support constant tag {}", tag as u8);
            self.check_constant(index, bootstrap_count)?;
        }
        Ok(())
    }

    fn check_constant(&self, index: u16, bootstrap_count: usize) -> Result<()> {
        match self.pool.get(index)? {
            Constant::Utf8(text) => {
                require!(mutf8::is_valid(text, !self.since(major::JAVA_1_4)), "Illegal UTF8 string in constant pool");
            }
            Constant::Class(name) => {
                require!(names::is_class_or_array_name(name), "Illegal class name {}", quoted(name))
            }
            Constant::NameAndType(name, descriptor) if descriptor.starts_with(b"(") => check_method(name, descriptor)?,
            Constant::NameAndType(name, descriptor) => check_field(name, descriptor)?,
            Constant::Member(member) => {
                self.pool.class_name(member.class_index)?;
                check_kind(member.name, member.descriptor, member.tag != Tag::Fieldref)?;
                let is_special = member.tag == Tag::Methodref && member.name.starts_with(b"<");
                require!(!is_special || member.name == CONSTRUCTOR, "Bad method name at constant pool index {index}");
            }
            Constant::MethodHandle(kind, member) => self.check_method_handle(index, kind, member)?,
            Constant::MethodType(descriptor) => {
                require!(names::is_method_descriptor(descriptor), "Illegal method type {}", quoted(descriptor));
            }
            constant @ (Constant::Dynamic(dynamic) | Constant::InvokeDynamic(dynamic)) => {
                check_kind(dynamic.name, dynamic.descriptor, matches!(constant, Constant::InvokeDynamic(_)))?;
                let has_bootstrap = usize::from(dynamic.bootstrap_index) < bootstrap_count;
                let has_table = || self.attributes.find(&self.pool, "BootstrapMethods").is_some();
                require!(has_bootstrap || has_table(), "Missing BootstrapMethods attribute");
                require!(has_bootstrap, "Short length on BootstrapMethods");
            }
            Constant::Module(_) => require!(false, "Unknown constant tag {}", Tag::Module as u8),
            Constant::Package(_) => require!(false, "Unknown constant tag {}", Tag::Package as u8),
            Constant::Integer(_)
            | Constant::Float(_)
            | Constant::Long(_)
            | Constant::Double(_)
            | Constant::String(_) => {}
        }
        Ok(())
    }

    fn check_method_handle(&self, index: u16, kind: ReferenceKind, member_index: u16) -> Result<()> {
        use ReferenceKind::*;
        let member = self.pool.member_ref(member_index)?;
        let fits = match (kind, member.tag) {
            (_, Tag::Fieldref) => kind.is_field(),
            (InvokeStatic | InvokeSpecial, Tag::InterfaceMethodref) => self.since(major::JAVA_8),
            (InvokeInterface, tag) => tag == Tag::InterfaceMethodref,
            (_, tag) => !kind.is_field() && tag == Tag::Methodref,
        };
        require!(fits, "Invalid constant pool index {member_index} for the method handle at index {index}");
        if kind == NewInvokeSpecial {
            require!(member.name == CONSTRUCTOR, "Bad constructor name at constant pool index {member_index}");
        } else if !kind.is_field() {
            require!(!member.name.starts_with(b"<"), "Bad method name at constant pool index {member_index}");
        }
        Ok(())
    }
}

/// The pair itself is checked where its `NameAndType` entry is.
fn check_kind(name: &[u8], descriptor: &[u8], is_method: bool) -> Result<()> {
    let what = if is_method { "Method" } else { "Field" };
    let fits = descriptor.starts_with(b"(") == is_method;
    require!(fits, "{what} {} has illegal signature {}", quoted(name), quoted(descriptor));
    Ok(())
}

pub(super) fn check_field(name: &[u8], descriptor: &[u8]) -> Result<()> {
    require!(names::is_field_name(name), "Illegal field name {}", quoted(name));
    let fits = names::is_field_descriptor(descriptor);
    require!(fits, "Field {} has illegal signature {}", quoted(name), quoted(descriptor));
    Ok(())
}

pub(super) fn check_method(name: &[u8], descriptor: &[u8]) -> Result<()> {
    require!(names::is_method_name(name), "Illegal method name {}", quoted(name));
    let is_bad_class = |ty: FieldType<'_>| !names::is_field_descriptor(ty.0) && ty.dimensions() <= MAX_DIMENSIONS;
    let fits = names::is_method_descriptor(descriptor)
        && (!name.starts_with(b"<") || MethodDescriptor(descriptor).result().0 == b"V");
    let has_bad_class = !fits && MethodDescriptor(descriptor).parameters().any(is_bad_class);
    require!(!has_bad_class, "Class name is empty or contains illegal character in descriptor {}", quoted(descriptor));
    require!(fits, "Method {} has illegal signature {}", quoted(name), quoted(descriptor));
    Ok(())
}
