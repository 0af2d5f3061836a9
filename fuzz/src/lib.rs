//! What the targets share.

use merapi_classfile::{ClassFile, names};
use merapi_verifier::{Hierarchy, LoadFailed};

/// Lets as much code as possible verify: any class extends `Object`, and may be taken for any other.
struct Lenient;

impl<'a> Hierarchy<'a> for Lenient {
    fn is_interface(&mut self, class: &[u8]) -> Result<bool, LoadFailed> {
        Ok(class.len().is_multiple_of(2))
    }

    fn superclasses(&mut self, class: &[u8]) -> Result<Vec<&'a [u8]>, LoadFailed> {
        Ok(if class == names::OBJECT { Vec::new() } else { vec![names::OBJECT] })
    }

    fn is_subclass(&mut self, _: &[u8], _: &[u8]) -> Result<bool, LoadFailed> {
        Ok(true)
    }

    fn is_protected_elsewhere(&mut self, _: &[u8], name: &[u8], _: &[u8]) -> Result<bool, LoadFailed> {
        Ok(name == b"clone")
    }
}

/// The class, if it is well formed and verifies.
pub fn verified(bytes: &[u8]) -> Option<ClassFile<'_>> {
    let class = ClassFile::parse(bytes).ok()?;
    class.check_format().ok()?;
    merapi_verifier::verify(&class, &mut Lenient).ok().map(|()| class)
}
