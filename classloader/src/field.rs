//! Fields.

use merapi_classfile::{BasicType, FieldType, Member, access};

use crate::{ClassRef, names};

/// A field, which lives in its class's arena.
pub type FieldRef = &'static Field;

/// A field that a class declares, or that the VM injects into it.
pub struct Field {
    /// The declaring class.
    pub class: ClassRef,
    /// The declaration.
    pub member: &'static Member<'static>,
    /// In bytes, from the start of an instance or, for a static field, of the class's mirror.
    pub offset: u32,
    /// The position among the class's fields.
    pub index: u16,
    /// The type of its values.
    pub ty: BasicType,
}

impl Field {
    /// The simple name.
    pub fn name(&self) -> &'static [u8] {
        self.member.name
    }

    /// The declared type.
    pub fn descriptor(&self) -> FieldType<'static> {
        FieldType(self.member.descriptor)
    }

    /// The access flags.
    #[inline]
    pub fn flags(&self) -> u16 {
        self.member.flags & access::OF_FIELD
    }

    /// Whether `ACC_STATIC` is set.
    #[inline]
    pub fn is_static(&self) -> bool {
        self.flags() & access::STATIC != 0
    }

    /// Whether `ACC_FINAL` is set.
    pub fn is_final(&self) -> bool {
        self.flags() & access::FINAL != 0
    }

    /// Whether `ACC_VOLATILE` is set.
    pub fn is_volatile(&self) -> bool {
        self.flags() & access::VOLATILE != 0
    }

    /// Whether not even reflection may change the field.
    pub fn is_trusted_final(&self) -> bool {
        self.is_final() && (self.is_static() || self.class.is_hidden() || self.class.is_record())
    }

    /// Whether the JDK promises, with `@Stable`, that a value other than the default never changes.
    pub fn is_stable(&self) -> bool {
        self.class.is_privileged()
            && self.class.pool().is_some_and(|pool| {
                let mut annotations = self.member.attributes.annotation_types(&pool.file.pool);
                annotations.any(|annotation| annotation == b"Ljdk/internal/vm/annotation/Stable;")
            })
    }
}

impl PartialEq for Field {
    fn eq(&self, other: &Field) -> bool {
        std::ptr::eq(self, other)
    }
}

impl std::fmt::Display for Field {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}.{}", self.class, names::text(self.name()))
    }
}
