//! Asking the library to link method types, method handles, call sites and dynamic constants.

use merapi_classfile::{FieldType, MethodDescriptor, ReferenceKind};
use merapi_classloader::{ClassRef, LinkError, LinkedCall, Linker, MethodRef, Resolved, RuntimePool};
use smallvec::SmallVec;

use crate::{Arg, Handle, Result, Root, Thread, Thrown, args};

impl Thread {
    /// Calls the one method of `MethodHandleNatives` called `name`. Some JDKs want `index` as the second argument.
    fn upcall(&mut self, name: &str, index: Option<u16>, arguments: &[Arg<'_>]) -> Result<Option<Handle>> {
        let natives = self.invoke_fields()?.natives;
        let method = natives.methods().iter().find(|method| method.name() == name.as_bytes());
        let method = method.ok_or_else(|| self.raise(LinkError::no_such_method(format!("{natives}.{name}"))))?;
        let mut arguments = SmallVec::<[Arg<'_>; 8]>::from_slice(arguments);
        if let Some(index) = index.filter(|_| method.descriptor().parameters().count() > arguments.len()) {
            arguments.insert(1, Arg::Int(index.into()));
        }
        Ok(self.call(method, &arguments)?.object())
    }

    /// The class of a type that `user` names in a descriptor.
    pub(super) fn accessible_class(&mut self, user: ClassRef, ty: FieldType<'_>) -> Result<ClassRef> {
        let class = self.load_type(user.loader, ty)?;
        user.check_class_access(class).map(|()| class).map_err(|error| self.raise(error))
    }

    fn accessible_type(&mut self, user: ClassRef, ty: FieldType<'_>) -> Result<Handle> {
        self.accessible_class(user, ty).map(|class| self.mirror(class).handle())
    }

    /// The `MethodType` of a descriptor in `user`.
    pub fn method_type(&mut self, user: ClassRef, descriptor: &[u8]) -> Result<Handle> {
        let descriptor = MethodDescriptor(descriptor);
        let types: SmallVec<[FieldType<'_>; 8]> = descriptor.parameters().collect();
        let parameters =
            self.new_array_with(self.known().class, types, |thread, ty| thread.accessible_type(user, ty).map(Some))?;
        let result = self.accessible_type(user, descriptor.result())?;
        self.upcall("findMethodHandleType", None, args![&result, &parameters])?.ok_or_else(|| self.throw_null_pointer())
    }

    fn member_type(&mut self, user: ClassRef, descriptor: &[u8]) -> Result<Handle> {
        if descriptor.starts_with(b"(") {
            return self.method_type(user, descriptor);
        }
        let class = self.load_type(user.loader, FieldType(descriptor))?;
        Ok(self.mirror(class).handle())
    }

    pub(crate) fn link_method_handle(
        &mut self,
        pool: &'static RuntimePool,
        kind: ReferenceKind,
        member: u16,
    ) -> Result<Option<Handle>> {
        let member = self.read_pool(pool, pool.file.pool.member_ref(member))?;
        let named = self.resolve_class(pool, member.class_index)?;
        if !kind.is_field() && named.is_interface() != (member.tag == merapi_classfile::Tag::InterfaceMethodref) {
            let message = format!("Inconsistent constant pool data in classfile for class {named}");
            return Err(self.raise(LinkError::incompatible(message)));
        }
        // The member is resolved before its type, which decides what a reference that is wrong in both ways throws.
        if kind.is_field() {
            self.find_field(None, named, member.name, member.descriptor)?;
        } else if named.polymorphic_method(member.name).is_none() {
            self.find_method(None, named, member.name, member.descriptor, named.is_interface())?;
        }
        let (name, ty) = (self.intern_mutf8(member.name)?, self.member_type(pool.class, member.descriptor)?);
        let [user, named] = [pool.class, named].map(|class| self.mirror(class).handle());
        self.upcall("linkMethodHandleConstant", None, args![&user, kind as i32, &named, &name, &ty])
    }

    /// Links a call of the signature-polymorphic method `generic`.
    pub(crate) fn link_polymorphic(
        &mut self,
        user: ClassRef,
        generic: MethodRef,
        descriptor: &[u8],
    ) -> Result<Resolved> {
        if !self.can_access(user, generic.class, generic.class, generic.flags)? {
            return Err(self.raise(user.denied(generic.class, generic.flags, format_args!("method {generic}"))));
        }
        self.invoke_fields()?;
        if let Some(linker) = Linker::named(generic.name()) {
            return Ok(Resolved::Method(self.vm().registry.linker_method(
                generic,
                linker,
                MethodDescriptor(descriptor),
            )));
        }
        let (name, ty) = (self.intern_mutf8(generic.name())?, self.method_type(user, descriptor)?);
        let appendix = self.new_array_of(self.known().object, 1)?;
        let [caller, named] = [user, generic.class].map(|class| self.mirror(class).handle());
        let kind = ReferenceKind::InvokeVirtual as i32;
        let member = self.upcall("linkMethod", None, args![&caller, kind, &named, &name, &ty, &appendix])?;
        self.linked_call(user, member, &appendix)
    }

    pub(crate) fn link_call_site(&mut self, pool: &'static RuntimePool, index: u16) -> Result<Resolved> {
        if let Some(call) = self.link_common_site(pool, index).map_err(|thrown| self.wrap_bootstrap_failure(thrown))? {
            return Ok(Resolved::Call(pool.class.arena.keep(call)));
        }
        let appendix = self.new_array_of(self.known().object, 1)?;
        let member = self.bootstrap(pool, index, "linkCallSite", Some(&appendix))?;
        self.linked_call(pool.class, member, &appendix)
    }

    pub(crate) fn link_dynamic_constant(&mut self, pool: &'static RuntimePool, index: u16) -> Result<Option<Handle>> {
        // A constant that is among its own arguments recurses without running any Java code.
        if self.native_stack_is_full() {
            return Err(self.throw_stack_overflow());
        }
        self.bootstrap(pool, index, "linkDynamicConstant", None)
    }

    fn bootstrap(
        &mut self,
        pool: &'static RuntimePool,
        index: u16,
        upcall: &str,
        appendix: Option<&Root>,
    ) -> Result<Option<Handle>> {
        let dynamic = self.read_pool(pool, pool.file.pool.dynamic_ref(index))?;
        let specifier =
            pool.bootstrap_method(dynamic.bootstrap_index).ok_or_else(|| self.throw_wrong_entry(pool, index))?;
        let mut link = || {
            let method = self.constant_object(pool, specifier.method_handle)?;
            let (name, ty) = (self.intern_mutf8(dynamic.name)?, self.member_type(pool.class, dynamic.descriptor)?);
            let indices = specifier.arguments.clone();
            let statics =
                self.new_array_with(self.known().object, indices, |thread, index| thread.constant_object(pool, index))?;
            let user = self.mirror(pool.class).handle();
            let statics = (!specifier.arguments.is_empty()).then_some(&*statics);
            let all = args![&user, method.as_deref(), &name, &ty, statics, appendix];
            self.upcall(upcall, Some(index), &all[..all.len() - usize::from(appendix.is_none())])
        };
        link().map_err(|thrown| self.wrap_bootstrap_failure(thrown))
    }

    fn wrap_bootstrap_failure(&mut self, thrown: Thrown) -> Thrown {
        if self.pending_is("java/lang/Error") {
            return thrown;
        }
        self.throw_with_cause("java/lang/BootstrapMethodError", "bootstrap method initialization exception")
    }

    fn linked_call(&mut self, user: ClassRef, member: Option<Handle>, appendix: &Root) -> Result<Resolved> {
        let method = member.as_deref().and_then(|member| self.member_target(self.get(member)));
        let method = method.ok_or_else(|| self.raise(LinkError::linkage("the library linked a call to no method")))?;
        self.initialize(method.class)?;
        if !method.class.arena.is_permanent() {
            self.class_constant(user, member.as_deref())?;
        }
        let appendix = self.get(appendix).element(0).map(|appendix| appendix.handle());
        let appendix = appendix.map(|appendix| self.class_constant(user, Some(&appendix))).transpose()?;
        Ok(Resolved::Call(user.arena.keep(LinkedCall { method, appendix })))
    }
}
