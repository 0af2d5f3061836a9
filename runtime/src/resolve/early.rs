//! Resolving ahead of execution, for a compiler that knows from an earlier run what a method will use.
//!
//! Nothing here loads a class, runs Java code, throws, or binds two of a program's loaders to each other. Where the
//! ordinary resolution might, it gives up, so a program cannot tell whether this happened.

use merapi_classfile::{Constant, FieldType, Tag};
use merapi_classloader::{ClassRef, LoaderKind, LoaderRef, MemberAccess, MethodRef, Resolved, RuntimePool, Symbol};

use crate::Thread;

/// Whether a member with this descriptor can be used across two loaders with no new constraint that could ever fail.
fn agree(first: LoaderRef, second: LoaderRef, descriptor: &[u8]) -> bool {
    let mut names = descriptor.split_inclusive(|&byte| byte == b';').filter_map(|part| {
        let start = part.iter().position(|&byte| byte == b'L')?;
        FieldType(&part[start..]).class_name()
    });
    let is_shared = |name: &[u8]| {
        name.starts_with(b"java/") || first.find(name).is_some_and(|class| second.find(name) == Some(class))
    };
    first == second || names.all(is_shared)
}

impl Thread {
    /// Resolves a class, field, method or string entry if that is sure to succeed. Says whether it is resolved now.
    pub fn resolve_early(&mut self, pool: &'static RuntimePool, index: u16) -> bool {
        if let Some(outcome) = pool.outcome(Symbol::Entry(index)) {
            return outcome.is_ok();
        }
        let resolved = match pool.file.pool.get(index) {
            Ok(Constant::Class(name)) => self.early_class(pool, index, name).map(Resolved::Class),
            Ok(Constant::Member(member)) => self.early_member(pool, member),
            Ok(Constant::String(_)) => return self.try_resolve_string(pool, index),
            _ => None,
        };
        resolved.is_some_and(|resolved| pool.settle(Symbol::Entry(index), Ok(resolved)).is_ok())
    }

    fn try_resolve_string(&mut self, pool: &'static RuntimePool, index: u16) -> bool {
        // Running out of heap is for the program's own threads to report.
        let usage = self.vm().heap().usage();
        usage.max.is_none_or(|max| usage.used < max / 2)
            && self.resolve_constant(pool, index).inspect_err(|_| drop(self.take_exception())).is_ok()
    }

    fn early_class(&self, pool: &RuntimePool, index: u16, name: &[u8]) -> Option<ClassRef> {
        if index == pool.file.this_class {
            return Some(pool.class);
        }
        let class = self.loaded_class(pool.class.loader, name)?;
        pool.class.check_class_access(class).ok().map(|()| class)
    }

    /// What `loader` is sure to give for `name`, without being asked.
    pub fn loaded_class(&self, loader: LoaderRef, name: &[u8]) -> Option<ClassRef> {
        if let Some(component) = FieldType(name).component() {
            let primitive = || Some(self.known().of_type(component.basic()));
            return component
                .class_name()
                .map_or_else(primitive, |name| self.loaded_class(loader, name))?
                .array_class();
        }
        // The built-in loaders always leave these packages to the boot loader.
        let delegates =
            matches!(loader.kind, LoaderKind::Platform | LoaderKind::Application) && name.starts_with(b"java/");
        loader.find(name).or_else(|| self.vm().registry.boot.find(name).filter(|_| delegates))
    }

    fn early_member(
        &mut self,
        pool: &'static RuntimePool,
        member: merapi_classfile::MemberRef<'_>,
    ) -> Option<Resolved> {
        let (user, (name, descriptor)) = (pool.class, (member.name, member.descriptor));
        let named = self.resolve_early(pool, member.class_index).then(|| pool.resolved_class(member.class_index))??;
        let (resolved, declarer, flags) = if member.tag == Tag::Fieldref {
            let field = named.lookup_field(name, descriptor)?;
            (Resolved::Field(field), field.class, field.flags())
        } else {
            let is_interface = member.tag == Tag::InterfaceMethodref;
            let method = named.resolve_method(name, descriptor, is_interface).ok();
            let method = method.filter(|_| named.polymorphic_method(name).is_none())?;
            (Resolved::Method(method), method.class, super::calls::flags_for_access(named, method))
        };
        let is_allowed = match user.member_access(named, declarer, flags) {
            MemberAccess::IfNestmates => self.early_nest_host(user)? == self.early_nest_host(declarer)?,
            verdict => verdict == MemberAccess::Allowed,
        };
        (is_allowed && agree(user.loader, declarer.loader, descriptor)).then_some(resolved)
    }

    fn early_nest_host(&mut self, class: ClassRef) -> Option<ClassRef> {
        let pool = class.pool()?;
        let claim = pool.file.attributes.nest_host(&pool.file.pool).ok()?;
        let needs_no_loading =
            class.nest_host.get().is_some() || claim.is_none_or(|host| self.resolve_early(pool, host));
        needs_no_loading.then(|| self.nest_host(class).ok())?
    }

    /// Does [`Thread::select_method`] if that is sure to succeed. Says whether the method is selected now.
    pub fn select_early(&mut self, resolved: MethodRef, receiver: ClassRef) -> bool {
        let is_sure = |selected: MethodRef| {
            selected.is_public()
                && !selected.is_abstract()
                && agree(resolved.class.loader, selected.class.loader, resolved.member.descriptor)
        };
        receiver.is_subtype_of(resolved.class)
            && (receiver.dispatch.implementation(resolved).is_some() || receiver.select(resolved).is_ok_and(is_sure))
            && self.select_method(resolved, receiver).is_ok()
    }
}
