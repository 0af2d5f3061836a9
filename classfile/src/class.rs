//! The `ClassFile` structure (JVMS 4.1).

use crate::{Attributes, ConstantPool, Error, ErrorKind, Reader, Result, Table, access, names};

pub(crate) const MAGIC: u32 = 0xCAFE_BABE;

/// A class-file version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    /// 44 plus the Java feature release.
    pub major: u16,
    /// 65535 marks preview features.
    pub minor: u16,
}

impl Version {
    const OLDEST_MAJOR: u16 = 45;
    const FIRST_MAJOR_WITH_PREVIEW: u16 = 56;
    const PREVIEW_MINOR: u16 = u16::MAX;

    /// Reads only the magic number and the version, so that a file from the future can be refused as such.
    pub fn of(bytes: &[u8]) -> Result<Self> {
        Self::read(&mut Reader::new(bytes))
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let (magic, minor, major) = (reader.u32()?, reader.u16()?, reader.u16()?);
        if magic != MAGIC {
            return Err(Error::format(format_args!("Incompatible magic value {magic}")));
        }
        Ok(Self { major, minor })
    }

    /// The Java feature release that introduced this version: 17 for 61.
    pub fn feature_release(self) -> u16 {
        self.major.saturating_sub(44)
    }

    /// Refuses a version that a class library of version `newest_major` does not run.
    pub fn check(self, newest_major: u16, preview_enabled: bool) -> Result<()> {
        let Self { major, minor } = self;
        let problem = if major < Self::OLDEST_MAJOR {
            format!("(class file version {major}.{minor}) was compiled with an invalid major version")
        } else if major > newest_major {
            format!(
                "has been compiled by a more recent version of the Java Runtime (class file version {major}.{minor}), \
                 this version of the Java Runtime only recognizes class file versions up to {newest_major}.0"
            )
        } else if major < Self::FIRST_MAJOR_WITH_PREVIEW || minor == 0 {
            return Ok(());
        } else if minor != Self::PREVIEW_MINOR {
            format!("(class file version {major}.{minor}) was compiled with an invalid non-zero minor version")
        } else if major != newest_major {
            format!(
                "(class file version {major}.{minor}) was compiled with preview features that are unsupported. \
                 This version of the Java Runtime only recognizes preview features for class file version \
                 {newest_major}.{minor}"
            )
        } else if preview_enabled {
            return Ok(());
        } else {
            return Err(Error::around_class(
                ErrorKind::UnsupportedVersion,
                "Preview features are not enabled for ",
                format_args!(" (class file version {major}.{minor}). Try running with '--enable-preview'"),
            ));
        };
        Err(Error::around_class(ErrorKind::UnsupportedVersion, "", format_args!(" {problem}")))
    }
}

/// A field or a method.
#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    /// The access flags, as written.
    pub flags: u16,
    /// The constant-pool index of `name`.
    pub name_index: u16,
    /// The constant-pool index of `descriptor`.
    pub descriptor_index: u16,
    /// The simple name.
    pub name: &'a [u8],
    /// The field or method descriptor.
    pub descriptor: &'a [u8],
    /// The attributes, not yet decoded.
    pub attributes: Attributes<'a>,
}

impl Member<'_> {
    /// A method's flags as the VM takes them: a class initialiser is static, whatever else it says.
    pub fn method_flags(&self) -> u16 {
        if self.name == names::CLASS_INITIALIZER { access::STATIC } else { self.flags & access::OF_METHOD }
    }
}

/// A class file whose structure has been found, borrowing its bytes.
#[derive(Clone, Debug)]
pub struct ClassFile<'a> {
    /// The whole file.
    pub bytes: &'a [u8],
    /// The file's version; see [`Version::check`].
    pub version: Version,
    /// The constant pool.
    pub pool: ConstantPool<'a>,
    /// The access flags, as written.
    pub flags: u16,
    /// The constant-pool index of this class.
    pub this_class: u16,
    /// The constant-pool index of the superclass, or 0.
    pub super_class: u16,
    /// This class's internal name.
    pub name: &'a [u8],
    /// The superclass's internal name.
    pub super_name: Option<&'a [u8]>,
    /// The constant-pool indices of the direct superinterfaces.
    pub interfaces: Table<'a, u16>,
    /// The fields, in the file's order.
    pub fields: Box<[Member<'a>]>,
    /// The methods, in the file's order.
    pub methods: Box<[Member<'a>]>,
    /// The class's attributes, not yet decoded.
    pub attributes: Attributes<'a>,
}

impl<'a> ClassFile<'a> {
    /// Finds the file's structure. That is enough for a trusted class.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Self::parse_indexed(bytes, None)
    }

    /// The same, and quicker given the [`ConstantPool::index`] that these very bytes had before.
    pub fn parse_indexed(bytes: &'a [u8], index: Option<&'a [u8]>) -> Result<Self> {
        let mut reader = Reader::new(bytes);
        let version = Version::read(&mut reader)?;
        let pool = match index {
            Some(index) => ConstantPool::with_index(bytes, index, &mut reader),
            None => ConstantPool::parse(bytes, &mut reader),
        }?;
        let (flags, this_class, super_class) = (reader.u16()?, reader.u16()?, reader.u16()?);
        let name = pool.class_name(this_class)?;
        let super_name = (super_class != 0).then(|| pool.class_name(super_class)).transpose()?;
        let interfaces = reader.table()?;
        let fields = parse_members(&pool, &mut reader)?;
        let methods = parse_members(&pool, &mut reader)?;
        let attributes = Attributes::parse(&mut reader)?;
        if !reader.rest().is_empty() {
            return Err(Error::around_class(ErrorKind::Format, "Extra bytes at the end of class file ", ""));
        }
        Ok(Self {
            bytes,
            version,
            pool,
            flags,
            this_class,
            super_class,
            name,
            super_name,
            interfaces,
            fields,
            methods,
            attributes,
        })
    }

    /// Gives the class another name, as a hidden class gets. Descriptors that hold the old one no longer mean it.
    pub fn rename(&mut self, name: &'a [u8]) {
        self.name = name;
        self.pool.renamed = Some((self.this_class, name));
    }

    /// Whether the file describes an interface.
    pub fn is_interface(&self) -> bool {
        self.flags & access::INTERFACE != 0
    }

    /// The names of the direct superinterfaces.
    pub fn interface_names(&self) -> impl ExactSizeIterator<Item = Result<&'a [u8]>> {
        self.interfaces.clone().map(|index| self.pool.class_name(index))
    }
}

fn parse_members<'a>(pool: &ConstantPool<'a>, reader: &mut Reader<'a>) -> Result<Box<[Member<'a>]>> {
    let count = reader.u16()?;
    let mut members = Vec::with_capacity(count.into());
    for _ in 0..count {
        let (flags, name_index, descriptor_index) = (reader.u16()?, reader.u16()?, reader.u16()?);
        members.push(Member {
            flags,
            name_index,
            descriptor_index,
            name: pool.utf8(name_index)?,
            descriptor: pool.utf8(descriptor_index)?,
            attributes: Attributes::parse(reader)?,
        });
    }
    Ok(members.into_boxed_slice())
}
