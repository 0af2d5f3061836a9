//! Attribute tables, and the attributes of classes and members (JVMS 4.7).

use crate::reader::record;
use crate::{AnnotationTypes, Code, ConstantPool, Reader, Record, Result, Table};

/// One attribute, not decoded.
#[derive(Clone, Copy, Debug)]
pub struct Attribute<'a> {
    /// The constant-pool index of its name.
    pub name_index: u16,
    /// Its contents.
    pub bytes: &'a [u8],
}

record! {
    /// An entry of `InnerClasses`.
    InnerClass {
        /// The nested class's `Class` index.
        inner_class = 0,
        /// The declaring class's `Class` index, or 0.
        outer_class = 1,
        /// The simple name's `Utf8` index, or 0.
        inner_name = 2,
        /// The flags that the source declared.
        flags = 3,
    }
}

record! {
    /// The `EnclosingMethod` attribute.
    EnclosingMethod {
        /// The enclosing class's `Class` index.
        class = 0,
        /// The method's `NameAndType` index, or 0.
        method = 1,
    }
}

record! {
    /// An entry of `MethodParameters`.
    MethodParameter {
        /// The name's `Utf8` index, or 0.
        name = 0,
        /// The parameter's flags.
        flags = 1,
    }
}

/// An entry of `BootstrapMethods`.
#[derive(Clone, Debug)]
pub struct BootstrapMethod<'a> {
    /// The `MethodHandle` index.
    pub method_handle: u16,
    /// The static arguments' indices.
    pub arguments: Table<'a, u16>,
}

/// An entry of `Record`.
#[derive(Clone, Copy, Debug)]
pub struct RecordComponent<'a> {
    /// The component's name.
    pub name: &'a [u8],
    /// Its field descriptor.
    pub descriptor: &'a [u8],
    /// Its attributes.
    pub attributes: Attributes<'a>,
}

/// An attribute table whose lengths add up. Each accessor gives `None`, or nothing, when its attribute is absent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes<'a> {
    bytes: &'a [u8],
}

fn read_attribute<'a>(reader: &mut Reader<'a>) -> Result<Attribute<'a>> {
    let (name_index, length) = (reader.u16()?, reader.u32()?);
    Ok(Attribute { name_index, bytes: reader.take(length as usize)? })
}

impl<'a> Attributes<'a> {
    #[inline]
    pub(crate) fn parse(reader: &mut Reader<'a>) -> Result<Self> {
        let count = reader.u16()?;
        let start = reader.rest();
        for _ in 0..count {
            read_attribute(reader)?;
        }
        Ok(Self { bytes: &start[..start.len() - reader.rest().len()] })
    }

    /// Every attribute, in order.
    pub fn iter(self) -> impl Iterator<Item = Attribute<'a>> + Clone {
        let mut reader = Reader::new(self.bytes);
        std::iter::from_fn(move || if reader.rest().is_empty() { None } else { read_attribute(&mut reader).ok() })
    }

    /// The contents of every attribute called `name`.
    pub fn named(self, pool: &ConstantPool<'a>, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.iter()
            .filter(move |attribute| pool.utf8(attribute.name_index).is_ok_and(|found| found == name.as_bytes()))
            .map(|attribute| attribute.bytes)
    }

    /// The contents of the first attribute called `name`, such as `RuntimeVisibleAnnotations`.
    pub fn find(self, pool: &ConstantPool<'a>, name: &str) -> Option<&'a [u8]> {
        self.named(pool, name).next()
    }

    fn decode<T>(
        self,
        pool: &ConstantPool<'a>,
        name: &str,
        read: impl FnOnce(&mut Reader<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.find(pool, name).map(|bytes| read(&mut Reader::new(bytes))).transpose()
    }

    fn table<T: Record>(self, pool: &ConstantPool<'a>, name: &str) -> Result<Table<'a, T>> {
        self.decode(pool, name, Reader::table).map(Option::unwrap_or_default)
    }

    fn text(self, pool: &ConstantPool<'a>, name: &str) -> Result<Option<&'a [u8]>> {
        self.decode(pool, name, |reader| pool.utf8(reader.u16()?))
    }

    /// A method's `Code`.
    pub fn code(self, pool: &ConstantPool<'a>) -> Result<Option<Code<'a>>> {
        self.decode(pool, "Code", Code::parse)
    }

    /// The constant-pool index in a field's `ConstantValue`.
    pub fn constant_value(self, pool: &ConstantPool<'a>) -> Result<Option<u16>> {
        self.decode(pool, "ConstantValue", Reader::u16)
    }

    /// The `Class` indices in a method's `Exceptions`.
    pub fn exceptions(self, pool: &ConstantPool<'a>) -> Result<Table<'a, u16>> {
        self.table(pool, "Exceptions")
    }

    /// A method's `MethodParameters`.
    pub fn method_parameters(self, pool: &ConstantPool<'a>) -> Result<Option<Table<'a, MethodParameter>>> {
        self.decode(pool, "MethodParameters", Reader::short_table)
    }

    /// The generic `Signature`.
    pub fn signature(self, pool: &ConstantPool<'a>) -> Result<Option<&'a [u8]>> {
        self.text(pool, "Signature")
    }

    /// A class's `SourceFile`.
    pub fn source_file(self, pool: &ConstantPool<'a>) -> Result<Option<&'a [u8]>> {
        self.text(pool, "SourceFile")
    }

    /// The `Class` index in a class's `NestHost`.
    pub fn nest_host(self, pool: &ConstantPool<'a>) -> Result<Option<u16>> {
        self.decode(pool, "NestHost", Reader::u16)
    }

    /// The `Class` indices in a class's `NestMembers`.
    pub fn nest_members(self, pool: &ConstantPool<'a>) -> Result<Table<'a, u16>> {
        self.table(pool, "NestMembers")
    }

    /// The `Class` indices in a sealed class's `PermittedSubclasses`.
    pub fn permitted_subclasses(self, pool: &ConstantPool<'a>) -> Result<Option<Table<'a, u16>>> {
        self.decode(pool, "PermittedSubclasses", Reader::table)
    }

    /// A class's `InnerClasses`.
    pub fn inner_classes(self, pool: &ConstantPool<'a>) -> Result<Table<'a, InnerClass>> {
        self.table(pool, "InnerClasses")
    }

    /// A local or anonymous class's `EnclosingMethod`.
    pub fn enclosing_method(self, pool: &ConstantPool<'a>) -> Result<Option<EnclosingMethod>> {
        self.decode(pool, "EnclosingMethod", |reader| {
            Ok(EnclosingMethod { class: reader.u16()?, method: reader.u16()? })
        })
    }

    /// A class's `BootstrapMethods`.
    pub fn bootstrap_methods(self, pool: &ConstantPool<'a>) -> Result<Vec<BootstrapMethod<'a>>> {
        self.decode(pool, "BootstrapMethods", read_bootstrap_methods).map(Option::unwrap_or_default)
    }

    /// A record class's components.
    pub fn record_components(self, pool: &ConstantPool<'a>) -> Result<Option<Vec<RecordComponent<'a>>>> {
        self.decode(pool, "Record", |reader| read_record_components(pool, reader))
    }

    /// The descriptors of the annotations in `RuntimeVisibleAnnotations`, such as `Ljava/lang/Deprecated;`.
    pub fn annotation_types<'p>(self, pool: &'p ConstantPool<'a>) -> AnnotationTypes<'a, 'p> {
        AnnotationTypes::new(pool, self.find(pool, "RuntimeVisibleAnnotations"))
    }
}

pub(crate) fn read_bootstrap_methods<'a>(reader: &mut Reader<'a>) -> Result<Vec<BootstrapMethod<'a>>> {
    (0..reader.u16()?)
        .map(|_| Ok(BootstrapMethod { method_handle: reader.u16()?, arguments: reader.table()? }))
        .collect()
}

pub(crate) fn read_record_components<'a>(
    pool: &ConstantPool<'a>,
    reader: &mut Reader<'a>,
) -> Result<Vec<RecordComponent<'a>>> {
    (0..reader.u16()?)
        .map(|_| {
            let (name, descriptor) = (pool.utf8(reader.u16()?)?, pool.utf8(reader.u16()?)?);
            Ok(RecordComponent { name, descriptor, attributes: Attributes::parse(reader)? })
        })
        .collect()
}
