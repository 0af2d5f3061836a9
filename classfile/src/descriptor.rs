//! Field and method descriptors (JVMS 4.3).

use crate::mutf8;

/// The most dimensions that an array type may have.
pub const MAX_DIMENSIONS: usize = 255;

/// A primitive type, `void`, or any reference. The discriminant is the descriptor's letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum BasicType {
    Boolean = b'Z',
    Byte = b'B',
    Char = b'C',
    Short = b'S',
    Int = b'I',
    Long = b'J',
    Float = b'F',
    Double = b'D',
    Reference = b'L',
    Void = b'V',
}

impl BasicType {
    /// The eight primitive types, in the order of `newarray`'s operand.
    pub const PRIMITIVES: [Self; 8] =
        [Self::Boolean, Self::Char, Self::Float, Self::Double, Self::Byte, Self::Short, Self::Int, Self::Long];

    /// The type of a descriptor that starts with `letter`.
    #[inline]
    pub const fn from_letter(letter: u8) -> Option<Self> {
        Some(match letter {
            b'Z' => Self::Boolean,
            b'B' => Self::Byte,
            b'C' => Self::Char,
            b'S' => Self::Short,
            b'I' => Self::Int,
            b'J' => Self::Long,
            b'F' => Self::Float,
            b'D' => Self::Double,
            b'L' | b'[' => Self::Reference,
            b'V' => Self::Void,
            _ => return None,
        })
    }

    /// The type of a field descriptor or return type. What is not a primitive counts as a reference.
    #[inline]
    pub fn of(descriptor: &[u8]) -> Self {
        descriptor.first().and_then(|&letter| Self::from_letter(letter)).unwrap_or(Self::Reference)
    }

    /// The element type that `newarray`'s operand names.
    pub fn from_array_code(code: u8) -> Option<Self> {
        Self::PRIMITIVES.get(usize::from(code.checked_sub(4)?)).copied()
    }

    /// The descriptor's letter.
    #[inline]
    pub const fn letter(self) -> u8 {
        self as u8
    }

    /// How many local or stack slots a value takes.
    #[inline]
    pub const fn slots(self) -> u16 {
        match self {
            Self::Void => 0,
            Self::Long | Self::Double => 2,
            _ => 1,
        }
    }

    /// A primitive value's size in bytes; `None` for references and `void`.
    #[inline]
    pub const fn primitive_size(self) -> Option<usize> {
        match self {
            Self::Boolean | Self::Byte => Some(1),
            Self::Char | Self::Short => Some(2),
            Self::Int | Self::Float => Some(4),
            Self::Long | Self::Double => Some(8),
            Self::Reference | Self::Void => None,
        }
    }

    /// The keyword in Java source; "object" for references.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Byte => "byte",
            Self::Char => "char",
            Self::Short => "short",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Reference => "object",
            Self::Void => "void",
        }
    }
}

/// The descriptor of one field, parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldType<'a>(pub &'a [u8]);

impl<'a> FieldType<'a> {
    /// Splits the first field descriptor off `bytes`, without checking the class name in it.
    #[inline]
    pub fn split_first(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let dimensions = Self(bytes).dimensions();
        let length = match BasicType::from_letter(*bytes.get(dimensions)?)? {
            BasicType::Void => return None,
            BasicType::Reference => bytes.iter().position(|&byte| byte == b';')? + 1,
            _ => dimensions + 1,
        };
        let (first, rest) = bytes.split_at(length);
        Some((Self(first), rest))
    }

    /// The basic type.
    #[inline]
    pub fn basic(self) -> BasicType {
        BasicType::of(self.0)
    }

    /// The number of array dimensions.
    #[inline]
    pub fn dimensions(self) -> usize {
        self.0.iter().take_while(|&&byte| byte == b'[').count()
    }

    /// An array type's component.
    pub fn component(self) -> Option<Self> {
        self.0.strip_prefix(b"[").map(Self)
    }

    /// The name by which a reference type is loaded: `java/lang/String` or `[I`. `None` for a primitive.
    #[inline]
    pub fn class_name(self) -> Option<&'a [u8]> {
        match self.0 {
            [b'L', name @ .., b';'] => Some(name),
            [b'[', ..] => Some(self.0),
            _ => None,
        }
    }

    /// The type as Java source writes it: `java.lang.String[]`.
    pub fn java_name(self) -> String {
        let dimensions = self.dimensions();
        let element = Self(&self.0[dimensions..]);
        let name = element.class_name().map_or_else(|| element.basic().name().to_owned(), binary_name);
        name + &"[]".repeat(dimensions)
    }
}

/// An internal name with dots for slashes, as `Class.getName` gives it.
pub fn binary_name(internal_name: &[u8]) -> String {
    mutf8::to_string(internal_name).replace('/', ".")
}

/// A method descriptor. A malformed one yields fewer parameters and never panics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodDescriptor<'a>(pub &'a [u8]);

impl<'a> MethodDescriptor<'a> {
    /// The parameter types, without a receiver.
    #[inline]
    pub fn parameters(self) -> Parameters<'a> {
        Parameters { rest: self.0.strip_prefix(b"(").unwrap_or_default() }
    }

    /// The result type, which may be `V`.
    #[inline]
    pub fn result(self) -> FieldType<'a> {
        // A class name may hold a parenthesis, so the parameters have to be walked.
        let mut parameters = self.parameters();
        parameters.by_ref().for_each(drop);
        FieldType(parameters.rest.strip_prefix(b")").unwrap_or_default())
    }

    /// The local slots that the parameters take, without a receiver.
    #[inline]
    pub fn parameter_slots(self) -> usize {
        self.parameters().map(|parameter| usize::from(parameter.basic().slots())).sum()
    }

    /// The parameter types as Java source writes them: `int, java.lang.String`.
    pub fn java_parameters(self) -> String {
        self.parameters().map(FieldType::java_name).collect::<Vec<_>>().join(", ")
    }
}

/// The parameter types of a [`MethodDescriptor`].
#[derive(Clone, Debug)]
pub struct Parameters<'a> {
    rest: &'a [u8],
}

impl<'a> Iterator for Parameters<'a> {
    type Item = FieldType<'a>;

    #[inline]
    fn next(&mut self) -> Option<FieldType<'a>> {
        let (first, rest) = FieldType::split_first(self.rest)?;
        self.rest = rest;
        Some(first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_descriptor_splits_into_its_types() {
        let descriptor = MethodDescriptor(b"(IJ[[Lodd)name;D)[Ljava/lang/String;");
        assert_eq!(descriptor.java_parameters(), "int, long, odd)name[][], double");
        assert_eq!(descriptor.parameter_slots(), 6);
        assert_eq!(descriptor.result().java_name(), "java.lang.String[]");
        assert_eq!(MethodDescriptor(b"()V").result().basic(), BasicType::Void);
    }
}
