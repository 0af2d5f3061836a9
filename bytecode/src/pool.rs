//! What translation needs from a constant pool.

use merapi_classfile::{Constant, ConstantPool, FieldType, Tag};

use crate::{Kind, Type};

/// An operand of `ldc`, `ldc_w` or `ldc2_w`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loadable {
    /// A number, as its bits; those of an `int` or `float` are sign-extended.
    Number(Kind, i64),
    /// A string, class, method type, method handle or dynamic constant, which the runtime resolves.
    Resolved(Kind),
}

/// A class's constant pool. Both methods give `None` for an index of the wrong sort.
pub trait Pool {
    /// The descriptor of a field, method, interface method or `invokedynamic` entry.
    fn descriptor(&self, index: u16) -> Option<&[u8]>;
    /// The loadable constant at `index`.
    fn loadable(&self, index: u16) -> Option<Loadable>;
}

impl Pool for ConstantPool<'_> {
    fn descriptor(&self, index: u16) -> Option<&[u8]> {
        let (_, name_and_type) = self.index_pair(index).ok().filter(|_| self.tag(index) != Some(Tag::NameAndType))?;
        self.utf8(self.index_pair(name_and_type).ok()?.1).ok()
    }

    fn loadable(&self, index: u16) -> Option<Loadable> {
        Some(match self.get(index).ok()? {
            Constant::Integer(value) => Loadable::Number(Kind::Int, value.into()),
            Constant::Float(value) => Loadable::Number(Kind::Float, (value.to_bits() as i32).into()),
            Constant::Long(value) => Loadable::Number(Kind::Long, value),
            Constant::Double(value) => Loadable::Number(Kind::Double, value.to_bits() as i64),
            Constant::Dynamic(constant) => Loadable::Resolved(Type::of_descriptor(constant.descriptor)?.kind()),
            Constant::Class(_) | Constant::String(_) | Constant::MethodHandle(..) | Constant::MethodType(_) => {
                Loadable::Resolved(Kind::Ref)
            }
            _ => return None,
        })
    }
}

/// Calls `parameter` for each parameter of a method descriptor and gives its result type (`Some(None)` for `void`).
/// Gives `None` if the descriptor is malformed.
pub(crate) fn parse_signature(descriptor: &[u8], mut parameter: impl FnMut(Type)) -> Option<Option<Type>> {
    let mut rest = descriptor.strip_prefix(b"(")?;
    while let Some((first, others)) = FieldType::split_first(rest) {
        parameter(Type::of_descriptor(first.0)?);
        rest = others;
    }
    match rest.strip_prefix(b")")? {
        b"V" => Some(None),
        result => Type::of_descriptor(result).map(Some),
    }
}
