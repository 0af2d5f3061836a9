//! Resolving symbolic references (JVMS 5.4.3). Each outcome, a `LinkageError` too, is recorded in the pool.

mod calls;
mod constants;
mod early;
mod fields;

use merapi_classloader::{ClassRef, Failure, LinkError, MemberAccess, Resolved, RuntimePool, Symbol, names};

pub use calls::{CallTarget, peek_call};
pub use fields::{FieldUse, peek_field};

use crate::{Obj, Result, Thread, Thrown};

impl Thread {
    /// Resolves a `Class` entry.
    #[inline]
    pub fn resolve_class(&mut self, pool: &'static RuntimePool, index: u16) -> Result<ClassRef> {
        if let Some(class) = pool.resolved_class(index) {
            return Ok(class);
        }
        let resolved = self.resolve_once(pool, Symbol::Entry(index), |thread| {
            // That is the only way to name a hidden class.
            if index == pool.file.this_class {
                return Ok(Resolved::Class(pool.class));
            }
            let name = thread.read_pool(pool, pool.file.pool.class_name(index))?;
            let class = thread.load_class(pool.class.loader, name)?;
            pool.class.check_class_access(class).map_err(|error| thread.raise(error))?;
            Ok(Resolved::Class(class))
        })?;
        if let Resolved::Class(class) = resolved { Ok(class) } else { Err(self.throw_wrong_entry(pool, index)) }
    }

    /// Gives the recorded outcome for `symbol`, or records that of `resolve`.
    pub(crate) fn resolve_once(
        &mut self,
        pool: &'static RuntimePool,
        symbol: Symbol,
        resolve: impl FnOnce(&mut Thread) -> Result<Resolved>,
    ) -> Result<Resolved> {
        let outcome = match pool.outcome(symbol) {
            Some(outcome) => outcome,
            None => match resolve(self) {
                Ok(resolved) => pool.settle(symbol, Ok(resolved)),
                Err(thrown) if !self.pending_is("java/lang/LinkageError") => return Err(thrown),
                Err(_) => {
                    let error = self.take_exception();
                    let failure =
                        pool.class.arena.keep(Failure { error: self.class_constant(pool.class, error.as_deref())? });
                    match (pool.settle(symbol, Err(failure)), error) {
                        (Err(first), Some(error)) if std::ptr::eq(first, failure) => {
                            return Err(self.throw_made(Ok(error)));
                        }
                        (outcome, _) => outcome,
                    }
                }
            },
        };
        outcome.map_err(|failure| self.throw_again(failure))
    }

    /// Throws an error of the same class, with the same message and cause, as an earlier one.
    #[allow(unsafe_code)]
    fn throw_again(&mut self, failure: &Failure) -> Thrown {
        // SAFETY: the cell is a constant of a live class.
        let first = unsafe { self.read_root(failure.error) }.expect("a failure has an error");
        let class = first.class();
        if !class.loader.is_boot() {
            return self.throw_object(first);
        }
        let message = first.get_ref(self.known().throwable_message).map(Obj::to_rust_string);
        let cause = first.get_ref("cause").filter(|cause| *cause != first).map(Obj::handle);
        let made = self.new_exception(&names::text(class.name), message.as_deref());
        if let (Ok(error), Some(cause)) = (&made, cause) {
            self.get(error).set_ref("cause", self.get(&cause));
        }
        self.throw_made(made)
    }

    /// Turns a fault in a constant pool that was never checked into `ClassFormatError`.
    pub(crate) fn read_pool<T>(&mut self, pool: &RuntimePool, read: merapi_classfile::Result<T>) -> Result<T> {
        read.map_err(|error| self.throw(error.java_class(), error.message(&names::text(pool.class.name))))
    }

    pub(crate) fn throw_wrong_entry(&mut self, pool: &RuntimePool, index: u16) -> Thrown {
        self.raise(LinkError::verify(format!("Illegal type at constant pool entry {index} in class {}", pool.class)))
    }

    /// Whether code in `from` may use a member of `declarer` that has `flags` and was named through `named`.
    pub fn can_access(&mut self, from: ClassRef, named: ClassRef, declarer: ClassRef, flags: u16) -> Result<bool> {
        Ok(match from.member_access(named, declarer, flags) {
            MemberAccess::IfNestmates => self.nest_host(from)? == self.nest_host(declarer)?,
            verdict => verdict == MemberAccess::Allowed,
        })
    }

    /// Makes the loaders of a member's user and declarer agree on the classes in its descriptor.
    pub fn constrain_use(
        &mut self,
        user: ClassRef,
        declarer: ClassRef,
        descriptor: &[u8],
        member: std::fmt::Arguments<'_>,
    ) -> Result<()> {
        if user.loader.kind == merapi_classloader::LoaderKind::Reflection {
            return Ok(());
        }
        self.vm().registry.constrain(descriptor, user.loader, declarer.loader).map_err(|ty| {
            let (ours, theirs) = (&user.loader.description, &declarer.loader.description);
            let disagreement = if descriptor.starts_with(b"(") {
                format!("method's defining class, {declarer}, have different Class objects for the type {ty} used in the signature")
            } else {
                format!("field's defining class, {declarer}, have different Class objects for type {ty}")
            };
            self.raise(LinkError::linkage(format!(
                "loader constraint violation: when resolving {member} the class loader {ours} of the current class, \
                 {user}, and the class loader {theirs} for the {disagreement} ({}; {})",
                user.describe_origin(),
                declarer.describe_origin()
            )))
        })
    }
}
