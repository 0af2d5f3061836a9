//! Bytecode verification (JVMS 4.10), by stack maps and by inference.
//!
//! Both share one description of what each instruction does to a frame of types. The verifier never sees the heap or
//! calls Java: it asks a [`Hierarchy`] about other classes.

mod checking;
mod error;
mod frame;
mod inference;
mod method;
mod stack_map;
mod subtyping;
mod terms;
mod transfer;
mod types;

use merapi_classfile::ClassFile;

pub use error::Error;
use error::{Fault, Verdict};
use method::Method;
use subtyping::Subtyping;
pub use terms::Terms;

/// The first version whose methods have stack maps. It alone may still fall back on inference.
const STACK_MAP_VERSION: u16 = 50;

/// A class could not be loaded. The [`Hierarchy`] keeps the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoadFailed;

/// Facts about classes, as the verified class's loader sees them. The verified class's own name means that class.
pub trait Hierarchy<'a> {
    /// Whether the class is an interface.
    fn is_interface(&mut self, class: &[u8]) -> Result<bool, LoadFailed>;

    /// The names of the class's superclasses, nearest first.
    fn superclasses(&mut self, class: &[u8]) -> Result<Vec<&'a [u8]>, LoadFailed>;

    /// Whether `ancestor` is `class` or one of its superclasses.
    fn is_subclass(&mut self, class: &[u8], ancestor: &[u8]) -> Result<bool, LoadFailed>;

    /// Whether the member that `class` declares or inherits is protected, and declared in another run-time package
    /// than the verified class.
    fn is_protected_elsewhere(&mut self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Result<bool, LoadFailed>;
}

/// Verifies every method of a class that has passed its format check.
pub fn verify<'a>(class: &ClassFile<'a>, hierarchy: &mut dyn Hierarchy<'a>) -> Result<(), Error> {
    let mut subtyping = Subtyping::new(class.name, hierarchy)?;
    if class.version.major >= STACK_MAP_VERSION {
        match each_method(class, &mut subtyping, checking::check) {
            Err(Error::Verify(_) | Error::Format(_)) if class.version.major == STACK_MAP_VERSION => {}
            outcome => return outcome,
        }
    }
    each_method(class, &mut subtyping, inference::infer)
}

fn each_method<'a>(
    class: &ClassFile<'a>,
    subtyping: &mut Subtyping<'a, '_>,
    verify_method: fn(&mut Method<'a, '_, '_>) -> Verdict,
) -> Result<(), Error> {
    for member in &class.methods {
        let code = member.attributes.code(&class.pool).map_err(|error| Error::Format(error.to_string()))?;
        let Some(code) = code else { continue };
        let mut method = Method::new(class, member, code, subtyping);
        let verdict = method.find_instructions().and_then(|()| verify_method(&mut method));
        verdict.map_err(|fault: Fault| fault.into_error(&method.location()))?;
    }
    Ok(())
}
