//! Which combinations of access flags are legal. Old versions get the leniency that their compilers needed.

use super::{major, quoted, require};
use crate::access::*;
use crate::names::CONSTRUCTOR;
use crate::{ClassFile, Member, Result};

fn has_one_visibility(flags: u16) -> bool {
    (flags & VISIBILITY).count_ones() <= 1
}

impl ClassFile<'_> {
    /// `flags` if the file's version is at least `major`, else none.
    fn flags_since(&self, major: u16, flags: u16) -> u16 {
        if self.since(major) { flags } else { 0 }
    }

    pub(super) fn check_class_flags(&self, flags: u16) -> Result<()> {
        let is_legal = if flags & INTERFACE != 0 {
            (flags & ABSTRACT != 0 || !self.since(major::JAVA_6))
                && flags & (FINAL | self.flags_since(major::JAVA_5, SUPER | ENUM)) == 0
        } else {
            flags & (ABSTRACT | FINAL) != ABSTRACT | FINAL && flags & self.flags_since(major::JAVA_5, ANNOTATION) == 0
        };
        require!(is_legal, "Illegal class modifiers {flags:#X}");
        Ok(())
    }

    pub(super) fn check_field_flags(&self, field: &Member<'_>) -> Result<()> {
        let flags = field.flags;
        let is_legal = if self.is_interface() {
            let forbidden = PRIVATE | PROTECTED | VOLATILE | TRANSIENT | self.flags_since(major::JAVA_5, ENUM);
            flags & (PUBLIC | STATIC | FINAL | forbidden) == PUBLIC | STATIC | FINAL
        } else {
            has_one_visibility(flags) && flags & (FINAL | VOLATILE) != FINAL | VOLATILE
        };
        require!(is_legal, "Illegal field modifiers {flags:#X}");
        Ok(())
    }

    pub(super) fn check_method_flags(&self, method: &Member<'_>) -> Result<()> {
        let flags = method.flags;
        let strict = if self.since(major::JAVA_17) { 0 } else { self.flags_since(major::JAVA_5, STRICT) };
        let synchronized = self.flags_since(major::JAVA_5, SYNCHRONIZED);
        let not_with_abstract = FINAL | NATIVE | PRIVATE | STATIC | synchronized | strict;
        let fits_abstract = flags & ABSTRACT == 0 || flags & not_with_abstract == 0;
        let fits_holder = if self.is_interface() && self.since(major::JAVA_8) {
            (flags & (PUBLIC | PRIVATE)).count_ones() == 1 && flags & (NATIVE | PROTECTED | FINAL | SYNCHRONIZED) == 0
        } else if self.is_interface() {
            flags & (PUBLIC | ABSTRACT | self.flags_since(major::JAVA_5, PROTECTED)) == PUBLIC | ABSTRACT
        } else if method.name == CONSTRUCTOR {
            let forbidden = STATIC | FINAL | SYNCHRONIZED | NATIVE | ABSTRACT | self.flags_since(major::JAVA_5, BRIDGE);
            has_one_visibility(flags) && flags & forbidden == 0
        } else {
            has_one_visibility(flags)
        };
        require!(fits_abstract && fits_holder, "Method {} has illegal modifiers {flags:#X}", quoted(method.name));
        Ok(())
    }
}
