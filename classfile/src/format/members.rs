//! Checks of fields, methods and their code's tables.

use super::attributes::{Place, exactly};
use super::pool::{check_field, check_method};
use super::{duplicate, major, quoted, require};
use crate::names::{self, CLASS_INITIALIZER, CONSTRUCTOR};
use crate::{
    BasicType, ClassFile, Code, LineNumber, LocalVariable, Member, MethodDescriptor, MethodParameter, Reader, Result,
    Tag, access,
};

const MAX_ARGUMENT_SLOTS: usize = 255;

fn check_unique(what: &str, members: &[Member<'_>]) -> Result<()> {
    // Lengths lead, as they settle most comparisons.
    let keys = members.iter().map(|member| (member.name.len(), member.name, member.descriptor));
    if let Some((_, name, descriptor)) = duplicate(keys) {
        require!(false, "Duplicate {what} name {} with signature {}", quoted(name), quoted(descriptor));
    }
    Ok(())
}

impl<'a> ClassFile<'a> {
    pub(super) fn check_fields(&self) -> Result<()> {
        for field in &self.fields {
            self.check_field_flags(field)?;
            check_field(field.name, field.descriptor)?;
            self.check_attributes(field.attributes, Place::Field, |name, bytes| match name {
                b"ConstantValue" if field.flags & access::STATIC != 0 => {
                    self.check_constant_value(field, exactly(name, bytes, Reader::u16)?).map(|()| true)
                }
                _ => Ok(false),
            })?;
        }
        check_unique("field", &self.fields)
    }

    fn check_constant_value(&self, field: &Member<'a>, index: u16) -> Result<()> {
        let expected = match BasicType::of(field.descriptor) {
            BasicType::Long => Some(Tag::Long),
            BasicType::Float => Some(Tag::Float),
            BasicType::Double => Some(Tag::Double),
            BasicType::Reference => (field.descriptor == b"Ljava/lang/String;").then_some(Tag::String),
            _ => Some(Tag::Integer),
        };
        require!(expected.is_some() && self.pool.tag(index) == expected, "Inconsistent constant value type");
        Ok(())
    }

    pub(super) fn check_methods(&self) -> Result<()> {
        self.methods.iter().try_for_each(|method| self.check_one_method(method))?;
        check_unique("method", &self.methods)
    }

    fn check_one_method(&self, method: &Member<'a>) -> Result<()> {
        require!(!self.is_interface() || method.name != CONSTRUCTOR, "Interface cannot have a method named <init>");
        check_method(method.name, method.descriptor)?;
        if method.name != CLASS_INITIALIZER {
            self.check_method_flags(method)?;
        } else if self.since(major::JAVA_7) {
            require!(method.flags & access::STATIC != 0, "Method <clinit> is not static");
            require!(
                method.descriptor == b"()V",
                "Method <clinit> has illegal signature {}",
                quoted(method.descriptor)
            );
        }
        let flags = method.method_flags();
        let slots = MethodDescriptor(method.descriptor).parameter_slots() + usize::from(flags & access::STATIC == 0);
        require!(slots <= MAX_ARGUMENT_SLOTS, "Too many arguments in method signature");
        let needs_code = flags & (access::NATIVE | access::ABSTRACT) == 0;
        let mut has_code = false;
        self.check_attributes(method.attributes, Place::Method, |name, bytes| {
            match name {
                b"Code" => {
                    require!(needs_code, "Code attribute in native or abstract methods");
                    has_code = true;
                    self.check_code(&exactly(name, bytes, Code::parse)?, slots)?;
                }
                b"Exceptions" => self.check_class_list("Exception", name, bytes)?,
                b"MethodParameters" => {
                    let _parameters = exactly(name, bytes, Reader::short_table::<MethodParameter>)?;
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        require!(has_code || !needs_code, "Absent Code attribute in method that is not native or abstract");
        Ok(())
    }

    fn check_code(&self, code: &Code<'a>, argument_slots: usize) -> Result<()> {
        let length = code.bytes.len();
        require!((1..=usize::from(u16::MAX)).contains(&length), "Invalid method Code length {length}");
        require!(argument_slots <= code.max_locals.into(), "Arguments can't fit into locals");
        for handler in code.exception_table.clone() {
            let is_range = handler.start_pc < handler.end_pc && usize::from(handler.end_pc) <= length;
            require!(is_range, "Illegal exception table range");
            require!(usize::from(handler.handler_pc) < length, "Illegal exception table handler");
            let is_class = handler.catch_type == 0 || self.pool.tag(handler.catch_type) == Some(Tag::Class);
            require!(is_class, "Catch type in exception table has bad constant type");
        }
        self.check_attributes(code.attributes, Place::Code, |name, bytes| {
            match name {
                b"LineNumberTable" => {
                    let mut lines = exactly(name, bytes, Reader::table::<LineNumber>)?;
                    require!(lines.all(|line| usize::from(line.start_pc) < length), "Invalid pc in LineNumberTable");
                }
                b"LocalVariableTable" => self.check_variables(code, name, bytes, true)?,
                b"LocalVariableTypeTable" if self.since(major::JAVA_5) => {
                    self.check_variables(code, name, bytes, false)?
                }
                _ => {}
            }
            Ok(name == b"StackMapTable" && self.since(major::JAVA_6))
        })?;
        let variables =
            code.local_variables(&self.pool).map(|entry| (entry.start_pc, entry.length, entry.name, entry.slot));
        if let Some((_, _, name, _)) = duplicate(variables).filter(|_| self.since(major::JAVA_5)) {
            require!(false, "Duplicated LocalVariableTable attribute entry {}", quoted(self.pool.utf8(name)?));
        }
        Ok(())
    }

    fn check_variables(&self, code: &Code<'a>, table: &[u8], bytes: &'a [u8], has_descriptors: bool) -> Result<()> {
        for variable in exactly(table, bytes, Reader::table::<LocalVariable>)? {
            let (start, length, table) = (usize::from(variable.start_pc), variable.length, table.escape_ascii());
            require!(start < code.bytes.len(), "Invalid pc {start} in {table}");
            require!(start + usize::from(length) <= code.bytes.len(), "Invalid length {length} in {table}");
            let (name, descriptor) = (self.pool.utf8(variable.name)?, self.pool.utf8(variable.descriptor)?);
            let mut slots = 1;
            if has_descriptors {
                check_field(name, descriptor)?;
                slots = BasicType::of(descriptor).slots();
            } else {
                require!(names::is_field_name(name), "Illegal field name {}", quoted(name));
            }
            let fits = variable.slot.checked_add(slots).is_some_and(|end| end <= code.max_locals);
            require!(fits, "Invalid index {} in {table}", variable.slot);
        }
        Ok(())
    }
}
