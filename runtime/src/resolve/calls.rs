//! Resolving calls, and selecting the method that one runs.

use merapi_bytecode::InvokeKind;
use merapi_classfile::{Tag, access};
use merapi_classloader::{ClassRef, LinkError, LinkedCall, MethodRef, Resolved, Symbol};

use crate::{Result, Thread};

/// What a call instruction does. All but `Static`, and `Linked` from `invokedynamic`, throw on a null receiver.
#[derive(Clone, Copy)]
pub enum CallTarget {
    /// Initialises the method's class, and calls the method.
    Static(MethodRef),
    /// Calls exactly this method.
    Direct(MethodRef),
    /// Calls the entry of the receiver's vtable at this method's table index.
    Virtual(MethodRef),
    /// Checks that the receiver is an instance of `named`, and calls what [`Thread::select_method`] gives for
    /// `method`, which may be of an interface or of a class, and may be private.
    Interface {
        /// The resolved method.
        method: MethodRef,
        /// The class that the instruction names.
        named: ClassRef,
    },
    /// Checks that the receiver is an instance of `required`, and calls exactly this method.
    Checked {
        /// The method to call.
        method: MethodRef,
        /// An interface.
        required: ClassRef,
    },
    /// Calls an adapter, whose class is initialised, with the arguments and then the appendix, if there is one.
    Linked(&'static LinkedCall),
}

/// What [`Thread::resolve_call`] would give, if that would load nothing and throw nothing. Any thread may ask.
pub fn peek_call(user: MethodRef, kind: InvokeKind, index: u16, site: u16) -> Option<CallTarget> {
    let resolved = match kind {
        InvokeKind::Dynamic => user.pool.outcome(Symbol::CallSite(user.index, site))?.ok()?,
        _ => user.pool.resolved(index)?,
    };
    target_of(user, kind, index, resolved).ok()
}

impl Thread {
    /// Resolves a call instruction of `user`. `site` matters only to `invokedynamic`.
    pub fn resolve_call(&mut self, user: MethodRef, kind: InvokeKind, index: u16, site: u16) -> Result<CallTarget> {
        let pool = user.pool;
        let resolved = if kind == InvokeKind::Dynamic {
            self.resolve_once(pool, Symbol::CallSite(user.index, site), |thread| thread.link_call_site(pool, index))?
        } else {
            self.resolve_once(pool, Symbol::Entry(index), |thread| {
                let member = thread.read_pool(pool, pool.file.pool.member_ref(index))?;
                let named = thread.resolve_class(pool, member.class_index)?;
                if let Some(generic) = named.polymorphic_method(member.name) {
                    return thread.link_polymorphic(pool.class, generic, member.descriptor);
                }
                let expects_interface = member.tag == Tag::InterfaceMethodref;
                thread
                    .find_method(Some(pool.class), named, member.name, member.descriptor, expects_interface)
                    .map(Resolved::Method)
            })?
        };
        target_of(user, kind, index, resolved).map_err(|error| self.raise(error))
    }

    /// Method resolution in `named`, with the access check and loading constraints for `user`, if there is one.
    pub fn find_method(
        &mut self,
        user: Option<ClassRef>,
        named: ClassRef,
        name: &[u8],
        descriptor: &[u8],
        expects_interface: bool,
    ) -> Result<MethodRef> {
        let method = named.resolve_method(name, descriptor, expects_interface).map_err(|error| self.raise(error))?;
        if let Some(user) = user {
            let flags = flags_for_access(named, method);
            if !self.can_access(user, named, method.class, flags)? {
                let is_abstract = if method.is_abstract() { "abstract " } else { "" };
                return Err(self.raise(user.denied(method.class, flags, format_args!("{is_abstract}method {method}"))));
            }
            self.constrain_use(user, method.class, descriptor, format_args!("method {method}"))?;
        }
        Ok(method)
    }

    /// Throws `IncompatibleClassChangeError` unless a receiver of class `receiver` implements `interface`.
    pub fn check_implements(&mut self, receiver: ClassRef, interface: ClassRef) -> Result<()> {
        if receiver.is_subtype_of(interface) {
            return Ok(());
        }
        let message = format!("Class {receiver} does not implement the requested interface {interface}");
        Err(self.raise(LinkError::incompatible(message)))
    }

    /// Throws `IllegalAccessError` unless the receiver of an `invokespecial` in the interface `user` implements it.
    /// The verifier cannot see to that, as it lets any object pass for an interface.
    pub fn check_special_receiver(&mut self, receiver: ClassRef, user: ClassRef) -> Result<()> {
        if receiver.is_subtype_of(user) {
            return Ok(());
        }
        let message = format!("Receiver class {receiver} must be the current class or a subtype of interface {user}");
        Err(self.raise(LinkError::illegal_access(message)))
    }

    /// The method, never an abstract one, that a virtual or interface call of `resolved` runs on an instance of
    /// `receiver`. It fills the class's interface table.
    pub fn select_method(&mut self, resolved: MethodRef, receiver: ClassRef) -> Result<MethodRef> {
        if let Some(selected) = receiver.dispatch.implementation(resolved) {
            return Ok(selected);
        }
        self.check_implements(receiver, resolved.class)?;
        let selected = receiver.select(resolved).map_err(|error| self.raise(error))?;
        if selected.is_abstract() {
            let mut error = receiver.missing_implementation(resolved);
            if selected != resolved {
                error.message += &format!(" Selected method is 'abstract {}.", &selected.to_string()[1..]);
            }
            return Err(self.raise(error));
        }
        if resolved.class.is_interface() && resolved.is_virtual() {
            if !selected.is_public() {
                return Err(self.raise(LinkError::illegal_access(selected.to_string())));
            }
            self.constrain_override(resolved, selected)?;
            receiver.dispatch.implement(resolved, selected);
        }
        Ok(selected)
    }
}

/// An array's `clone` is public, though `Object`'s is not.
pub(super) fn flags_for_access(named: ClassRef, method: MethodRef) -> u16 {
    if named.is_array() && method.name() == b"clone" { access::PUBLIC } else { method.flags }
}

fn target_of(
    user: MethodRef,
    kind: InvokeKind,
    index: u16,
    resolved: Resolved,
) -> std::result::Result<CallTarget, LinkError> {
    let pool = user.pool;
    let named = pool.file.pool.index_pair(index).ok().and_then(|(class_index, _)| pool.resolved_class(class_index));
    let (method, named) = match (resolved, named) {
        (Resolved::Call(call), _) if matches!(kind, InvokeKind::Dynamic | InvokeKind::Virtual) => {
            return Ok(CallTarget::Linked(call));
        }
        (Resolved::Method(method), Some(named)) => (method, named),
        _ => {
            return Err(LinkError::incompatible(format!(
                "Constant pool entry {index} of {} does not suit this call",
                user.class
            )));
        }
    };
    if method.is_static() != (kind == InvokeKind::Static) {
        let expected = if method.is_static() { "Expecting non-static" } else { "Expected static" };
        return Err(LinkError::incompatible(format!("{expected} method {method}")));
    }
    match kind {
        InvokeKind::Static => Ok(CallTarget::Static(method)),
        InvokeKind::Special => special_target(user.class, named, method),
        _ if named.is_interface() != (kind == InvokeKind::Interface) => {
            let (found, expected) = if named.is_interface() { ("interface", "class") } else { ("class", "interface") };
            Err(LinkError::incompatible(format!("Found {found} {named}, but {expected} was expected")))
        }
        InvokeKind::Interface if method.is_statically_bound() => Ok(CallTarget::Checked { method, required: named }),
        _ if named.is_interface() || method.class.is_interface() => Ok(CallTarget::Interface { method, named }),
        _ if method.is_statically_bound() => Ok(CallTarget::Direct(method)),
        _ if named.is_final() => named.select(method).map(CallTarget::Direct),
        _ => Ok(CallTarget::Virtual(method)),
    }
}

fn special_target(user: ClassRef, named: ClassRef, resolved: MethodRef) -> std::result::Result<CallTarget, LinkError> {
    if resolved.is_constructor() {
        return Ok(CallTarget::Direct(resolved));
    }
    let method = named.special_method(Some(user), resolved)?;
    Ok(if user.is_interface() { CallTarget::Checked { method, required: user } } else { CallTarget::Direct(method) })
}
