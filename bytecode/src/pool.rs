//! What translation needs from a constant pool.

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

/// Calls `parameter` for each parameter of a method descriptor and gives its result type (`Some(None)` for `void`).
/// Gives `None` if the descriptor is malformed.
pub fn parse_signature(descriptor: &[u8], mut parameter: impl FnMut(Type)) -> Option<Option<Type>> {
    let mut rest = descriptor.strip_prefix(b"(")?;
    while *rest.first()? != b')' {
        parameter(Type::of_descriptor(rest)?);
        let element = rest.iter().position(|&byte| byte != b'[')?;
        let end = if rest[element] == b'L' { rest.iter().position(|&byte| byte == b';')? } else { element };
        rest = &rest[end + 1..];
    }
    match &rest[1..] {
        b"V" => Some(None),
        result => Type::of_descriptor(result).map(Some),
    }
}
