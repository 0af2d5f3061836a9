//! Verification types (JVMS 4.10.1.2).

use std::fmt;

use merapi_classfile::{BasicType, FieldType, mutf8, names};

/// A class or array type, as a count of dimensions over an element, so that neither wrapping nor unwrapping an array
/// builds a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reference<'a> {
    pub(crate) dimensions: u8,
    pub(crate) element: BasicType,
    /// The element's class; empty for an array of primitives.
    pub(crate) class: &'a [u8],
}

impl<'a> Reference<'a> {
    pub(crate) const OBJECT: Self = Self::class(names::OBJECT);
    pub(crate) const THROWABLE: Self = Self::class(b"java/lang/Throwable");

    pub(crate) const fn class(name: &'a [u8]) -> Self {
        Self { dimensions: 0, element: BasicType::Reference, class: name }
    }

    pub(crate) const fn primitive_array(element: BasicType) -> Self {
        Self { dimensions: 1, element, class: b"" }
    }

    /// The type that a `Class` constant names.
    pub(crate) fn named(name: &'a [u8]) -> Self {
        if name.starts_with(b"[") { Self::described(FieldType(name)) } else { Self::class(name) }
    }

    fn described(descriptor: FieldType<'a>) -> Self {
        let dimensions = descriptor.dimensions();
        let element = FieldType(&descriptor.0[dimensions..]);
        Self { dimensions: dimensions as u8, element: element.basic(), class: element.class_name().unwrap_or_default() }
    }

    /// The component of an array whose components are references.
    pub(crate) fn reference_component(self) -> Option<Self> {
        let dimensions = self.dimensions.checked_sub(1)?;
        (dimensions > 0 || self.element == BasicType::Reference).then_some(Self { dimensions, ..self })
    }

    pub(crate) fn array(self) -> Option<Self> {
        Some(Self { dimensions: self.dimensions.checked_add(1)?, ..self })
    }
}

/// What a local or stack slot holds. A `long` or `double` is followed by a `Top`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type<'a> {
    Top,
    Int,
    Float,
    Long,
    Double,
    Null,
    UninitializedThis,
    /// The result of the `new` at this offset.
    Uninitialized(u16),
    Reference(Reference<'a>),
    /// The way back from the subroutine that starts at this offset.
    ReturnAddress(u16),
}

impl<'a> Type<'a> {
    pub(crate) const OBJECT: Self = Self::Reference(Reference::OBJECT);

    pub(crate) fn class(name: &'a [u8]) -> Self {
        Self::Reference(Reference::class(name))
    }

    /// The type of a value with this descriptor; `Top` for `void`.
    pub(crate) fn of(descriptor: FieldType<'a>) -> Self {
        match descriptor.basic() {
            BasicType::Reference => Self::Reference(Reference::described(descriptor)),
            primitive => Self::of_basic(primitive),
        }
    }

    pub(crate) fn of_basic(basic: BasicType) -> Self {
        match basic {
            BasicType::Long => Self::Long,
            BasicType::Float => Self::Float,
            BasicType::Double => Self::Double,
            BasicType::Reference => Self::OBJECT,
            BasicType::Void => Self::Top,
            _ => Self::Int,
        }
    }

    pub(crate) fn is_wide(self) -> bool {
        matches!(self, Self::Long | Self::Double)
    }

    pub(crate) fn is_uninitialized(self) -> bool {
        matches!(self, Self::UninitializedThis | Self::Uninitialized(_))
    }

    /// Whether this is any kind of reference, initialised or not.
    pub(crate) fn is_reference(self) -> bool {
        matches!(self, Self::Null | Self::Reference(_)) || self.is_uninitialized()
    }

    /// Appends the slots of one value.
    pub(crate) fn append_to(self, slots: &mut Vec<Self>) {
        slots.push(self);
        if self.is_wide() {
            slots.push(Self::Top);
        }
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Top => f.write_str("top"),
            Self::Int => f.write_str("integer"),
            Self::Float => f.write_str("float"),
            Self::Long => f.write_str("long"),
            Self::Double => f.write_str("double"),
            Self::Null => f.write_str("null"),
            Self::UninitializedThis => f.write_str("uninitializedThis"),
            Self::Uninitialized(offset) => write!(f, "uninitialized {offset}"),
            Self::ReturnAddress(_) => f.write_str("returnAddress"),
            Self::Reference(Reference { dimensions, element, class }) => {
                let (brackets, class) = ("[".repeat(dimensions.into()), mutf8::to_string(class));
                match element {
                    _ if dimensions == 0 => write!(f, "'{class}'"),
                    BasicType::Reference => write!(f, "'{brackets}L{class};'"),
                    primitive => write!(f, "'{brackets}{}'", char::from(primitive.letter())),
                }
            }
        }
    }
}
