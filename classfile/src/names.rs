//! Which names and descriptors are well formed (JVMS 4.2, 4.3).

use crate::descriptor::MAX_DIMENSIONS;
use crate::{FieldType, MethodDescriptor};

/// The name of a constructor.
pub const CONSTRUCTOR: &[u8] = b"<init>";
/// The name of a class initialiser.
pub const CLASS_INITIALIZER: &[u8] = b"<clinit>";
/// The root class.
pub const OBJECT: &[u8] = b"java/lang/Object";

/// Whether `name` can name a field or a local variable.
pub fn is_field_name(name: &[u8]) -> bool {
    !name.is_empty() && !name.iter().any(|byte| matches!(byte, b'.' | b';' | b'[' | b'/'))
}

/// Whether `name` can name a method, the two special ones included.
pub fn is_method_name(name: &[u8]) -> bool {
    let is_ordinary = is_field_name(name) && !name.iter().any(|byte| matches!(byte, b'<' | b'>'));
    is_ordinary || name == CONSTRUCTOR || name == CLASS_INITIALIZER
}

/// Whether `name` is the internal name of a class or an interface.
pub fn is_class_name(name: &[u8]) -> bool {
    name.split(|&byte| byte == b'/').all(is_field_name)
}

/// Whether `name` is a class's internal name or an array's descriptor.
pub fn is_class_or_array_name(name: &[u8]) -> bool {
    if name.starts_with(b"[") { is_field_descriptor(name) } else { is_class_name(name) }
}

/// Whether `descriptor` is exactly one field descriptor.
pub fn is_field_descriptor(descriptor: &[u8]) -> bool {
    matches!(FieldType::split_first(descriptor), Some((only, [])) if is_well_formed(only))
}

/// Whether `descriptor` is a method descriptor, of any number of parameters.
pub fn is_method_descriptor(descriptor: &[u8]) -> bool {
    let method = MethodDescriptor(descriptor);
    let result = method.result().0;
    (result == b"V" || is_field_descriptor(result)) && method.parameters().all(is_well_formed)
}

fn is_well_formed(field_type: FieldType<'_>) -> bool {
    let dimensions = field_type.dimensions();
    dimensions <= MAX_DIMENSIONS && FieldType(&field_type.0[dimensions..]).class_name().is_none_or(is_class_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn malformed_names_and_descriptors_are_told_from_odd_ones() {
        for name in ["a.b", "a;b", "a//b", "/a", "", "[", "[V", "[La.b;", &("[".repeat(256) + "I")] {
            assert!(!is_class_or_array_name(name.as_bytes()), "{name}");
        }
        for descriptor in ["(V)V", "()", "I", "(I", "()VV", ")V", "(L;)V", "(La)V"] {
            assert!(!is_method_descriptor(descriptor.as_bytes()), "{descriptor}");
        }
        assert!(is_class_or_array_name(b"any name!/<b>") && is_method_descriptor(b"([[La)b;J)[I"));
    }
}
