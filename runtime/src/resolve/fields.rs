//! Resolving the field of a `getfield`, `putfield`, `getstatic` or `putstatic`.

use merapi_classloader::{ClassRef, FieldRef, LinkError, MethodRef, Resolved, Symbol, names};

use crate::{Result, Thread};

/// Which of the four instructions uses a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldUse {
    /// Whether it expects a static field.
    pub is_static: bool,
    /// Whether it writes the field.
    pub is_write: bool,
}

/// What [`Thread::resolve_field`] would give, if that would load nothing and throw nothing. Any thread may ask.
pub fn peek_field(user: MethodRef, index: u16, usage: FieldUse) -> Option<FieldRef> {
    let Resolved::Field(field) = user.pool.resolved(index)? else { return None };
    check_use(user, field, usage).ok()
}

impl Thread {
    /// Resolves a field for an instruction of `user`. It does not initialise the field's class.
    pub fn resolve_field(&mut self, user: MethodRef, index: u16, usage: FieldUse) -> Result<FieldRef> {
        let pool = user.pool;
        let resolved = self.resolve_once(pool, Symbol::Entry(index), |thread| {
            let member = thread.read_pool(pool, pool.file.pool.member_ref(index))?;
            let named = thread.resolve_class(pool, member.class_index)?;
            thread.find_field(Some(pool.class), named, member.name, member.descriptor).map(Resolved::Field)
        })?;
        let Resolved::Field(field) = resolved else { return Err(self.throw_wrong_entry(pool, index)) };
        check_use(user, field, usage).map_err(|error| self.raise(error))
    }

    /// Field resolution in `named`, with the access check and loading constraints for `user`, if there is one.
    pub fn find_field(
        &mut self,
        user: Option<ClassRef>,
        named: ClassRef,
        name: &[u8],
        descriptor: &[u8],
    ) -> Result<FieldRef> {
        let field = named.resolve_field(name, descriptor).map_err(|error| self.raise(error))?;
        if let Some(user) = user {
            if !self.can_access(user, named, field.class, field.flags())? {
                return Err(self.raise(user.denied(field.class, field.flags(), format_args!("field {field}"))));
            }
            self.constrain_field_use(user, field)?;
        }
        Ok(field)
    }

    /// Makes the loaders of a field's user and declarer agree on its type.
    pub fn constrain_field_use(&mut self, user: ClassRef, field: FieldRef) -> Result<()> {
        let name = names::text(field.name());
        self.constrain_use(user, field.class, field.member.descriptor, format_args!("field \"{name}\""))
    }
}

fn check_use(user: MethodRef, field: FieldRef, usage: FieldUse) -> std::result::Result<FieldRef, LinkError> {
    const FIRST_WITH_STRICT_FINALS: u16 = 53;
    let (kind, initializer) = if usage.is_static { ("static", "<clinit>") } else { ("non-static", "<init>") };
    if field.is_static() != usage.is_static {
        return Err(LinkError::incompatible(format!("Expected {kind} field {field}")));
    }
    let offender = if !usage.is_write || !field.is_final() {
        return Ok(field);
    } else if user.class != field.class {
        format!("class ({}) than the field's declaring class", user.class)
    } else if user.class.version() >= FIRST_WITH_STRICT_FINALS && user.name() != initializer.as_bytes() {
        format!("method ({}) than the initializer method {initializer} ", names::text(user.name()))
    } else {
        return Ok(field);
    };
    Err(LinkError::illegal_access(format!(
        "Update to {kind} final field {field} attempted from a different {offender}"
    )))
}
