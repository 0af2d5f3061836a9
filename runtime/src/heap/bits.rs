//! Primitive fields whose type is known only at run time.

use merapi_classfile::BasicType;
use merapi_classloader::FieldRef;

use crate::Obj;

impl Obj<'_> {
    /// Reads a primitive field. Only as many low bits count as the field has.
    pub fn field_bits(self, field: FieldRef) -> u64 {
        match field.ty {
            BasicType::Boolean | BasicType::Byte => self.get::<u8>(field).into(),
            BasicType::Char => self.get::<u16>(field).into(),
            BasicType::Short => self.get::<i16>(field) as u64,
            BasicType::Int => self.get::<i32>(field) as u64,
            BasicType::Float => self.get::<f32>(field).to_bits().into(),
            BasicType::Double => self.get::<f64>(field).to_bits(),
            _ => self.get::<i64>(field) as u64,
        }
    }

    /// Writes a primitive field.
    pub fn set_field_bits(self, field: FieldRef, bits: u64) {
        match field.ty {
            BasicType::Boolean => self.set(field, bits & 1 != 0),
            BasicType::Byte => self.set(field, bits as u8),
            BasicType::Char => self.set(field, bits as u16),
            BasicType::Short => self.set(field, bits as i16),
            BasicType::Int => self.set(field, bits as i32),
            BasicType::Float => self.set(field, f32::from_bits(bits as u32)),
            BasicType::Double => self.set(field, f64::from_bits(bits)),
            _ => self.set(field, bits as i64),
        }
    }
}
