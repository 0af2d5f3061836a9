//! The constant pool (JVMS 4.4).

use std::borrow::Cow;

use crate::{Error, Reader, Result};

/// The kind of a constant-pool entry, named and numbered as in JVMS 4.4.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum Tag {
    Utf8 = 1,
    Integer = 3,
    Float = 4,
    Long = 5,
    Double = 6,
    Class = 7,
    String = 8,
    Fieldref = 9,
    Methodref = 10,
    InterfaceMethodref = 11,
    NameAndType = 12,
    MethodHandle = 15,
    MethodType = 16,
    Dynamic = 17,
    InvokeDynamic = 18,
    Module = 19,
    Package = 20,
}

impl Tag {
    /// Whether an entry of this kind takes two indices.
    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self, Self::Long | Self::Double)
    }

    /// Moves past the contents of an entry of this kind.
    #[inline]
    pub fn skip_entry(self, reader: &mut Reader<'_>) -> Result<()> {
        let size = match self {
            Self::Utf8 => reader.u16()?.into(),
            Self::Class | Self::String | Self::MethodType | Self::Module | Self::Package => 2,
            Self::MethodHandle => 3,
            Self::Long | Self::Double => 8,
            _ => 4,
        };
        reader.take(size).map(drop)
    }

    /// The kind with this number.
    #[inline]
    pub fn from_byte(byte: u8) -> Option<Self> {
        Some(match byte {
            1 => Self::Utf8,
            3 => Self::Integer,
            4 => Self::Float,
            5 => Self::Long,
            6 => Self::Double,
            7 => Self::Class,
            8 => Self::String,
            9 => Self::Fieldref,
            10 => Self::Methodref,
            11 => Self::InterfaceMethodref,
            12 => Self::NameAndType,
            15 => Self::MethodHandle,
            16 => Self::MethodType,
            17 => Self::Dynamic,
            18 => Self::InvokeDynamic,
            19 => Self::Module,
            20 => Self::Package,
            _ => return None,
        })
    }
}

/// What a method handle does, named and numbered as in JVMS 5.4.3.5.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum ReferenceKind {
    GetField = 1,
    GetStatic,
    PutField,
    PutStatic,
    InvokeVirtual,
    InvokeStatic,
    InvokeSpecial,
    NewInvokeSpecial,
    InvokeInterface,
}

impl ReferenceKind {
    /// The kind with this number.
    pub fn from_byte(byte: u8) -> Option<Self> {
        use ReferenceKind::*;
        let fields = [GetField, GetStatic, PutField, PutStatic];
        let methods = [InvokeVirtual, InvokeStatic, InvokeSpecial, NewInvokeSpecial, InvokeInterface];
        fields.into_iter().chain(methods).find(|kind| *kind as u8 == byte)
    }

    /// Whether the handle reads or writes a field.
    pub fn is_field(self) -> bool {
        self as u8 <= Self::PutStatic as u8
    }
}

/// A symbolic reference to a field or method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberRef<'a> {
    /// `Fieldref`, `Methodref` or `InterfaceMethodref`.
    pub tag: Tag,
    /// The index of the `Class` entry that holds the member.
    pub class_index: u16,
    /// The member's name.
    pub name: &'a [u8],
    /// The member's descriptor.
    pub descriptor: &'a [u8],
}

/// A dynamically computed constant or call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicRef<'a> {
    /// An index into `BootstrapMethods`.
    pub bootstrap_index: u16,
    /// The name given to the bootstrap method.
    pub name: &'a [u8],
    /// A field descriptor for a constant, a method descriptor for a call site.
    pub descriptor: &'a [u8],
}

/// A decoded entry, with its indices followed down to names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    /// Modified UTF-8 text.
    Utf8(&'a [u8]),
    /// An `int`.
    Integer(i32),
    /// A `float`.
    Float(f32),
    /// A `long`.
    Long(i64),
    /// A `double`.
    Double(f64),
    /// A class's internal name, or an array's descriptor.
    Class(&'a [u8]),
    /// A string literal's modified UTF-8.
    String(&'a [u8]),
    /// A field or method.
    Member(MemberRef<'a>),
    /// A name and a descriptor.
    NameAndType(&'a [u8], &'a [u8]),
    /// A method handle, and the index of its member.
    MethodHandle(ReferenceKind, u16),
    /// A method descriptor.
    MethodType(&'a [u8]),
    /// A dynamic constant.
    Dynamic(DynamicRef<'a>),
    /// A dynamic call site.
    InvokeDynamic(DynamicRef<'a>),
    /// A module's name.
    Module(&'a [u8]),
    /// A package's name.
    Package(&'a [u8]),
}

/// The position of every entry of a class file's constant pool.
#[derive(Clone, Debug)]
pub struct ConstantPool<'a> {
    file: &'a [u8],
    /// Where each entry's tag is. An unusable index has 0, where the magic number reads as no tag.
    offsets: Cow<'a, [[u8; 4]]>,
    /// A `Class` entry that stands for another name than the file gives.
    pub(crate) renamed: Option<(u16, &'a [u8])>,
}

impl<'a> ConstantPool<'a> {
    pub(crate) fn parse(file: &'a [u8], reader: &mut Reader<'a>) -> Result<Self> {
        let count = usize::from(reader.u16()?);
        if count == 0 {
            return Err(Error::format("Illegal constant pool size 0"));
        }
        let mut offsets = vec![[0; 4]; count];
        let mut index = 1;
        while index < count {
            offsets[index] = position(file, reader);
            let byte = reader.u8()?;
            let tag = Tag::from_byte(byte).ok_or_else(|| Error::format(format_args!("Unknown constant tag {byte}")))?;
            tag.skip_entry(reader)?;
            index += 1 + usize::from(tag.is_wide());
        }
        if index > count {
            return Err(Error::format(format_args!("Invalid constant pool entry {}", count - 1)));
        }
        // No entry has index 0, so its place is free to say where the pool ends.
        offsets[0] = position(file, reader);
        Ok(Self { file, offsets: offsets.into(), renamed: None })
    }

    /// Skips the pool, given its [`ConstantPool::index`].
    pub(crate) fn with_index(file: &'a [u8], index: &'a [u8], reader: &mut Reader<'a>) -> Result<Self> {
        let offsets = index.as_chunks().0;
        let rest = offsets.first().and_then(|&end| file.get(u32::from_le_bytes(end) as usize..));
        *reader = Reader::new(rest.ok_or_else(Error::truncated)?);
        Ok(Self { file, offsets: offsets.into(), renamed: None })
    }

    /// Where the entries are, for [`ClassFile::parse_indexed`](crate::ClassFile::parse_indexed).
    pub fn index(&self) -> &[u8] {
        self.offsets.as_flattened()
    }

    #[inline]
    fn offset(&self, index: u16) -> Option<usize> {
        self.offsets.get(usize::from(index)).filter(|_| index != 0).map(|&offset| u32::from_le_bytes(offset) as usize)
    }

    /// `constant_pool_count`: one more than the last index.
    #[inline]
    pub fn count(&self) -> u16 {
        self.offsets.len() as u16
    }

    /// The entry's kind; `None` for 0, the upper half of a wide entry, or an index out of range.
    #[inline]
    pub fn tag(&self, index: u16) -> Option<Tag> {
        Tag::from_byte(self.file[self.offset(index)?])
    }

    /// The entry's kind and a reader of its contents, if `accept` takes that kind.
    #[inline]
    fn entry(&self, index: u16, accept: impl Fn(Tag) -> bool) -> Result<(Tag, Reader<'a>)> {
        match self.tag(index).zip(self.offset(index)) {
            Some((tag, offset)) if accept(tag) => Ok((tag, Reader::new(&self.file[offset + 1..]))),
            _ => Err(invalid_index(index)),
        }
    }

    /// The bytes of a `Utf8` entry.
    #[inline]
    pub fn utf8(&self, index: u16) -> Result<&'a [u8]> {
        let (_, mut entry) = self.entry(index, |tag| tag == Tag::Utf8)?;
        let length = entry.u16()?;
        entry.take(length.into())
    }

    #[inline]
    fn text_of(&self, index: u16, expected: Tag) -> Result<&'a [u8]> {
        self.utf8(self.entry(index, |tag| tag == expected)?.1.u16()?)
    }

    /// The name in a `Class` entry.
    #[inline]
    pub fn class_name(&self, index: u16) -> Result<&'a [u8]> {
        match self.renamed {
            Some((renamed, name)) if renamed == index => Ok(name),
            _ => self.text_of(index, Tag::Class),
        }
    }

    /// The text of a `String` entry.
    pub fn string(&self, index: u16) -> Result<&'a [u8]> {
        self.text_of(index, Tag::String)
    }

    /// The name and descriptor of a `NameAndType` entry.
    #[inline]
    pub fn name_and_type(&self, index: u16) -> Result<(&'a [u8], &'a [u8])> {
        let (_, mut entry) = self.entry(index, |tag| tag == Tag::NameAndType)?;
        Ok((self.utf8(entry.u16()?)?, self.utf8(entry.u16()?)?))
    }

    /// A `Fieldref`, `Methodref` or `InterfaceMethodref` entry.
    #[inline]
    pub fn member_ref(&self, index: u16) -> Result<MemberRef<'a>> {
        let (tag, mut entry) =
            self.entry(index, |tag| matches!(tag, Tag::Fieldref | Tag::Methodref | Tag::InterfaceMethodref))?;
        let class_index = entry.u16()?;
        let (name, descriptor) = self.name_and_type(entry.u16()?)?;
        Ok(MemberRef { tag, class_index, name, descriptor })
    }

    /// A `Dynamic` or `InvokeDynamic` entry.
    pub fn dynamic_ref(&self, index: u16) -> Result<DynamicRef<'a>> {
        let (_, mut entry) = self.entry(index, |tag| matches!(tag, Tag::Dynamic | Tag::InvokeDynamic))?;
        let bootstrap_index = entry.u16()?;
        let (name, descriptor) = self.name_and_type(entry.u16()?)?;
        Ok(DynamicRef { bootstrap_index, name, descriptor })
    }

    /// The two indices that a member reference, a `NameAndType` or a dynamic entry holds, not followed.
    pub fn index_pair(&self, index: u16) -> Result<(u16, u16)> {
        use Tag::*;
        let is_pair =
            |tag| matches!(tag, Fieldref | Methodref | InterfaceMethodref | NameAndType | Dynamic | InvokeDynamic);
        let (_, mut entry) = self.entry(index, is_pair)?;
        Ok((entry.u16()?, entry.u16()?))
    }

    /// Any entry.
    pub fn get(&self, index: u16) -> Result<Constant<'a>> {
        let (tag, mut entry) = self.entry(index, |_| true)?;
        Ok(match tag {
            Tag::Utf8 => Constant::Utf8(self.utf8(index)?),
            Tag::Integer => Constant::Integer(entry.u32()? as i32),
            Tag::Float => Constant::Float(f32::from_bits(entry.u32()?)),
            Tag::Long => Constant::Long(entry.u64()? as i64),
            Tag::Double => Constant::Double(f64::from_bits(entry.u64()?)),
            Tag::Class => Constant::Class(self.class_name(index)?),
            Tag::String => Constant::String(self.utf8(entry.u16()?)?),
            Tag::MethodType => Constant::MethodType(self.utf8(entry.u16()?)?),
            Tag::Module => Constant::Module(self.utf8(entry.u16()?)?),
            Tag::Package => Constant::Package(self.utf8(entry.u16()?)?),
            Tag::Fieldref | Tag::Methodref | Tag::InterfaceMethodref => Constant::Member(self.member_ref(index)?),
            Tag::NameAndType => {
                let (name, descriptor) = self.name_and_type(index)?;
                Constant::NameAndType(name, descriptor)
            }
            Tag::MethodHandle => {
                let kind = ReferenceKind::from_byte(entry.u8()?).ok_or_else(|| {
                    Error::format(format_args!("Bad method handle kind at constant pool index {index}"))
                })?;
                Constant::MethodHandle(kind, entry.u16()?)
            }
            Tag::Dynamic => Constant::Dynamic(self.dynamic_ref(index)?),
            Tag::InvokeDynamic => Constant::InvokeDynamic(self.dynamic_ref(index)?),
        })
    }
}

fn position(file: &[u8], reader: &Reader<'_>) -> [u8; 4] {
    ((file.len() - reader.rest().len()) as u32).to_le_bytes()
}

#[cold]
pub(crate) fn invalid_index(index: u16) -> Error {
    Error::format(format_args!("Invalid constant pool index {index}"))
}
