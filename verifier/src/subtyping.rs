//! Assignability and merging of types. Classes are loaded only where names do not settle the question.

use merapi_classfile::{BasicType, names};

use crate::types::{Reference, Type};
use crate::{Hierarchy, LoadFailed};

type Answer<T> = Result<T, LoadFailed>;

const ARRAY_INTERFACES: [&[u8]; 2] = [b"java/lang/Cloneable", b"java/io/Serializable"];

pub(crate) struct Subtyping<'a, 'h> {
    pub(crate) hierarchy: &'h mut dyn Hierarchy<'a>,
    /// The verified class's superclasses.
    pub(crate) ancestors: Vec<&'a [u8]>,
}

impl<'a, 'h> Subtyping<'a, 'h> {
    pub(crate) fn new(class: &[u8], hierarchy: &'h mut dyn Hierarchy<'a>) -> Answer<Self> {
        Ok(Self { ancestors: hierarchy.superclasses(class)?, hierarchy })
    }

    #[inline]
    pub(crate) fn is_assignable(&mut self, from: Type<'a>, to: Type<'a>) -> Answer<bool> {
        match (from, to) {
            (_, Type::Top) | (Type::Null, Type::Reference(_)) => Ok(true),
            (Type::Reference(from), Type::Reference(to)) => self.is_reference_assignable(from, to),
            _ => Ok(from == to),
        }
    }

    fn is_reference_assignable(&mut self, from: Reference<'a>, to: Reference<'a>) -> Answer<bool> {
        if from == to {
            return Ok(true);
        }
        if to.element != BasicType::Reference || from.dimensions < to.dimensions {
            return Ok(false);
        }
        if from.dimensions > to.dimensions {
            return Ok(to.class == names::OBJECT || ARRAY_INTERFACES.contains(&to.class));
        }
        // Any class may be taken for an interface: the call checks it at run time.
        Ok(from.element == BasicType::Reference
            && (to.class == names::OBJECT
                || self.hierarchy.is_interface(to.class)?
                || self.hierarchy.is_subclass(from.class, to.class)?))
    }

    /// The most specific type that both fit.
    pub(crate) fn merge(&mut self, left: Type<'a>, right: Type<'a>) -> Answer<Type<'a>> {
        Ok(match (left, right) {
            _ if left == right => left,
            (Type::Null, reference @ Type::Reference(_)) | (reference @ Type::Reference(_), Type::Null) => reference,
            (Type::Reference(left), Type::Reference(right)) => Type::Reference(self.merge_references(left, right)?),
            _ => Type::Top,
        })
    }

    fn merge_references(&mut self, left: Reference<'a>, right: Reference<'a>) -> Answer<Reference<'a>> {
        // An array of primitives is an `Object` of one dimension fewer.
        let as_objects = |array: Reference<'a>| match array.element {
            BasicType::Reference => array,
            _ => Reference { dimensions: array.dimensions - 1, ..Reference::OBJECT },
        };
        let (left, right) = (as_objects(left), as_objects(right));
        let objects = Reference { dimensions: left.dimensions.min(right.dimensions), ..Reference::OBJECT };
        if left.dimensions != right.dimensions || left == objects || right == objects {
            return Ok(objects);
        }
        for class in std::iter::once(left.class).chain(self.hierarchy.superclasses(left.class)?) {
            if self.hierarchy.is_subclass(right.class, class)? {
                return Ok(Reference { class, ..objects });
            }
        }
        Ok(objects)
    }
}
