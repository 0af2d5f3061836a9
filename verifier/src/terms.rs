//! The terms on which a class verifies, so that a later run need only check that they still hold.
//!
//! Verification depends on the class's bytes and on the answers of a [`Hierarchy`], and on nothing else. Asking the
//! same questions in the same order also loads the same classes.

use borsh::{BorshDeserialize, BorshSerialize};
use merapi_classfile::ClassFile;

use crate::{Error, Hierarchy, LoadFailed, verify};

type Name = Vec<u8>;

/// A question, and the answer that it got.
#[derive(Clone, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
enum Term {
    IsInterface(Name, bool),
    Superclasses(Name, Vec<Name>),
    IsSubclass(Name, Name, bool),
    IsProtectedElsewhere(Name, Name, Name, bool),
}

impl Term {
    fn holds<'a>(&self, hierarchy: &mut dyn Hierarchy<'a>) -> Result<bool, LoadFailed> {
        Ok(match self {
            Term::IsInterface(class, answer) => hierarchy.is_interface(class)? == *answer,
            Term::Superclasses(class, answer) => hierarchy.superclasses(class)? == *answer,
            Term::IsSubclass(class, ancestor, answer) => hierarchy.is_subclass(class, ancestor)? == *answer,
            Term::IsProtectedElsewhere(class, name, descriptor, answer) => {
                hierarchy.is_protected_elsewhere(class, name, descriptor)? == *answer
            }
        })
    }
}

/// What the verifier was told about other classes while a class passed.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct Terms(Vec<Term>);

impl Terms {
    /// Verifies a class, as [`verify`] does.
    pub fn of<'a>(file: &ClassFile<'a>, hierarchy: &mut dyn Hierarchy<'a>) -> Result<Terms, Error> {
        let mut witness = Witness { hierarchy, terms: Terms::default(), seen: Default::default() };
        verify(file, &mut witness).map(|()| witness.terms)
    }

    /// Whether the same class is sure to pass among the classes of `hierarchy`.
    pub fn hold<'a>(&self, hierarchy: &mut dyn Hierarchy<'a>) -> Result<bool, LoadFailed> {
        self.0.iter().try_fold(true, |so_far, term| Ok(so_far && term.holds(hierarchy)?))
    }
}

struct Witness<'h, 'a> {
    hierarchy: &'h mut dyn Hierarchy<'a>,
    terms: Terms,
    seen: ahash::HashSet<Term>,
}

impl Witness<'_, '_> {
    fn note(&mut self, term: Term) {
        if !self.seen.contains(&term) {
            self.seen.insert(term.clone());
            self.terms.0.push(term);
        }
    }
}

impl<'a> Hierarchy<'a> for Witness<'_, 'a> {
    fn is_interface(&mut self, class: &[u8]) -> Result<bool, LoadFailed> {
        self.hierarchy.is_interface(class).inspect(|&answer| self.note(Term::IsInterface(class.into(), answer)))
    }

    fn superclasses(&mut self, class: &[u8]) -> Result<Vec<&'a [u8]>, LoadFailed> {
        let answer = self.hierarchy.superclasses(class)?;
        self.note(Term::Superclasses(class.into(), answer.iter().map(|&name| name.into()).collect()));
        Ok(answer)
    }

    fn is_subclass(&mut self, class: &[u8], ancestor: &[u8]) -> Result<bool, LoadFailed> {
        let answer = self.hierarchy.is_subclass(class, ancestor)?;
        self.note(Term::IsSubclass(class.into(), ancestor.into(), answer));
        Ok(answer)
    }

    fn is_protected_elsewhere(&mut self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Result<bool, LoadFailed> {
        let answer = self.hierarchy.is_protected_elsewhere(class, name, descriptor)?;
        self.note(Term::IsProtectedElsewhere(class.into(), name.into(), descriptor.into(), answer));
        Ok(answer)
    }
}
