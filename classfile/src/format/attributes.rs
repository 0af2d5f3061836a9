//! Checks of attribute tables, and of a class's own attributes (JVMS 4.7).

use smallvec::SmallVec;

use super::pool::check_field;
use super::{duplicate, major, require};
use crate::attribute::{read_bootstrap_methods, read_record_components};
use crate::{Attributes, ClassFile, Error, InnerClass, Reader, Result, Tag, access};

/// What holds an attribute table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Class,
    Field,
    Method,
    Code,
    RecordComponent,
}

impl Place {
    fn in_message(self) -> &'static str {
        match self {
            Self::Class => "",
            Self::Field => " for field",
            Self::Method | Self::Code => " for method",
            Self::RecordComponent => " for record component",
        }
    }
}

/// Decodes an attribute that must be exactly as long as its contents.
pub(super) fn exactly<'a, T>(
    name: &[u8],
    bytes: &'a [u8],
    read: impl FnOnce(&mut Reader<'a>) -> Result<T>,
) -> Result<T> {
    let mut reader = Reader::new(bytes);
    match read(&mut reader) {
        Ok(value) if reader.rest().is_empty() => Ok(value),
        Err(error) if error != Error::truncated() => Err(error),
        _ => Err(Error::format(format_args!("Wrong {} attribute length {}", name.escape_ascii(), bytes.len()))),
    }
}

impl<'a> ClassFile<'a> {
    /// Checks a table. `check_own` sees each attribute and says whether it is one that may occur only once.
    pub(super) fn check_attributes(
        &self,
        attributes: Attributes<'a>,
        place: Place,
        mut check_own: impl FnMut(&'a [u8], &'a [u8]) -> Result<bool>,
    ) -> Result<()> {
        let mut seen = SmallVec::<[&[u8]; 8]>::new();
        for attribute in attributes.iter() {
            let name = self.pool.utf8(attribute.name_index)?;
            if check_own(name, attribute.bytes)?
                || place != Place::Code && self.check_common(name, attribute.bytes, place)?
            {
                require!(!seen.contains(&name), "Multiple {} attributes{}", name.escape_ascii(), place.in_message());
                seen.push(name);
            }
        }
        Ok(())
    }

    fn check_common(&self, name: &[u8], bytes: &'a [u8], place: Place) -> Result<bool> {
        Ok(match name {
            b"Synthetic" | b"Deprecated" if place != Place::RecordComponent => exactly(name, bytes, |_| Ok(false))?,
            _ if !self.since(major::JAVA_5) => false,
            b"Signature" => self.pool.utf8(exactly(name, bytes, Reader::u16)?).map(|_| true)?,
            b"RuntimeVisibleAnnotations"
            | b"RuntimeInvisibleAnnotations"
            | b"RuntimeVisibleTypeAnnotations"
            | b"RuntimeInvisibleTypeAnnotations" => true,
            b"RuntimeVisibleParameterAnnotations" | b"RuntimeInvisibleParameterAnnotations" | b"AnnotationDefault" => {
                place == Place::Method
            }
            _ => false,
        })
    }

    fn check_class_index(&self, role: &str, index: u16) -> Result<()> {
        require!(self.pool.tag(index) == Some(Tag::Class), "{role} class_info_index {index} has bad constant type");
        Ok(())
    }

    pub(super) fn check_class_list(&self, role: &str, name: &[u8], bytes: &'a [u8]) -> Result<()> {
        exactly(name, bytes, Reader::table::<u16>)?.try_for_each(|index| self.check_class_index(role, index))
    }

    pub(super) fn check_class_attributes(&self) -> Result<()> {
        self.check_attributes(self.attributes, Place::Class, |name, bytes| {
            match name {
                b"SourceFile" => _ = self.pool.utf8(exactly(name, bytes, Reader::u16)?)?,
                b"SourceDebugExtension" => {}
                b"InnerClasses" => self.check_inner_classes(name, bytes)?,
                b"EnclosingMethod" if self.since(major::JAVA_5) => {
                    let (class, method) = exactly(name, bytes, |reader| Ok((reader.u16()?, reader.u16()?)))?;
                    self.pool.class_name(class)?;
                    require!(
                        self.is_zero_or(method, Tag::NameAndType),
                        "Invalid method index in EnclosingMethod attribute"
                    );
                }
                b"BootstrapMethods" if self.since(major::JAVA_7) => self.check_bootstrap_methods(name, bytes)?,
                b"NestHost" | b"NestMembers" if self.since(major::JAVA_11) => self.check_nest(name, bytes)?,
                b"Record" if self.since(major::JAVA_16) => {
                    for component in exactly(name, bytes, |reader| read_record_components(&self.pool, reader))? {
                        check_field(component.name, component.descriptor)?;
                        self.check_attributes(component.attributes, Place::RecordComponent, |_, _| Ok(false))?;
                    }
                }
                b"PermittedSubclasses" if self.since(major::JAVA_17) => {
                    require!(self.flags & access::FINAL == 0, "PermittedSubclasses attribute in final class");
                    self.check_class_list("Permitted subclass", name, bytes)?;
                }
                _ => return Ok(false),
            }
            Ok(true)
        })
    }

    fn check_nest(&self, name: &[u8], bytes: &'a [u8]) -> Result<()> {
        let other = if name == b"NestHost" { "NestMembers" } else { "NestHost" };
        require!(
            self.attributes.find(&self.pool, other).is_none(),
            "Conflicting {} and {other} attributes",
            name.escape_ascii()
        );
        if name == b"NestHost" {
            self.check_class_index("Nest-host", exactly(name, bytes, Reader::u16)?)
        } else {
            self.check_class_list("Nest member", name, bytes)
        }
    }

    fn is_zero_or(&self, index: u16, tag: Tag) -> bool {
        index == 0 || self.pool.tag(index) == Some(tag)
    }

    fn check_inner_classes(&self, name: &[u8], bytes: &'a [u8]) -> Result<()> {
        let is_strict = self.since(major::JAVA_5);
        let entries =
            if is_strict { exactly(name, bytes, Reader::table::<InnerClass>) } else { Reader::new(bytes).table() }?;
        for entry in entries.clone() {
            self.pool.class_name(entry.inner_class)?;
            let is_array = entry.outer_class != 0 && self.pool.class_name(entry.outer_class)?.starts_with(b"[");
            require!(!is_array, "Outer class is an array class in InnerClasses attribute");
            require!(self.is_zero_or(entry.inner_name, Tag::Utf8), "Invalid inner name index {}", entry.inner_name);
            require!(entry.inner_class != entry.outer_class, "Class is both outer and inner class");
            self.check_not_module(entry.flags)?;
            self.check_class_flags(entry.flags & access::OF_INNER_CLASS)?;
        }
        let keys = entries.map(|entry| (entry.inner_class, entry.outer_class, entry.inner_name, entry.flags));
        require!(!is_strict || duplicate(keys).is_none(), "Duplicate entry in InnerClasses attribute");
        Ok(())
    }

    fn check_bootstrap_methods(&self, name: &[u8], bytes: &'a [u8]) -> Result<()> {
        use Tag::*;
        for method in exactly(name, bytes, read_bootstrap_methods)? {
            let handle = method.method_handle;
            require!(
                self.pool.tag(handle) == Some(MethodHandle),
                "bootstrap_method_index {handle} has bad constant type"
            );
            for argument in method.arguments {
                let is_loadable = matches!(
                    self.pool.tag(argument),
                    Some(Integer | Float | Long | Double | Class | String | MethodHandle | MethodType | Dynamic)
                );
                require!(is_loadable, "argument_index {argument} has bad constant type");
            }
        }
        Ok(())
    }
}
