//! Linking a lambda or a method reference: the checks that `LambdaMetafactory` specifies, then its class and its factory.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use merapi_classfile::{BasicType, Constant, MemberRef, MethodDescriptor, ReferenceKind, Tag, access, names, opcode};
use merapi_classloader::{Adapter, Annotation, ClassRef, LinkedCall, RuntimePool};

use super::common_sites::{Attempt, Signature, Site, Stop, require};
use super::lambda_class::{Lambda, Target, constructor_descriptor};
use crate::{ClassOrigin, HiddenOptions, Thread, args};

const SERIALIZABLE: i32 = 1;
const HAS_MARKERS: i32 = 2;
const HAS_BRIDGES: i32 = 4;

/// Keeps the class's constant pool far from full.
const MAX_MARKERS_OR_BRIDGES: i32 = 16;

#[derive(Default)]
struct LambdaCount(AtomicU32);

impl Site {
    fn next_int(&mut self) -> Attempt<i32> {
        if let Some(Constant::Integer(value)) = self.arguments.next() { Ok(value) } else { Err(Stop::Unusual) }
    }

    /// The length of a list that is there only under a flag.
    fn next_count(&mut self, is_flagged: bool) -> Attempt<i32> {
        let count = if is_flagged { self.next_int()? } else { 0 };
        require((0..=MAX_MARKERS_OR_BRIDGES).contains(&count)).map(|()| count)
    }
}

impl Thread {
    pub(super) fn link_lambda(&mut self, mut site: Site, has_flags: bool) -> Attempt<LinkedCall> {
        let (user, serializable) = (site.pool.class, self.known().serializable);
        // A hidden class has no name for its lambda to call it by.
        require(!user.is_hidden() && !site.dynamic.name.starts_with(b"<") && user.name.len() < 1 << 15)?;
        let factory = self.signature(user, site.dynamic.descriptor)?;
        let mut methods = vec![self.next_signature(&mut site)?];
        let Some(Constant::MethodHandle(kind, member)) = site.arguments.next() else { return Err(Stop::Unusual) };
        let target = self.lambda_target(site.pool, kind, site.pool.file.pool.member_ref(member)?)?;
        let instantiated = self.next_signature(&mut site)?;
        let flags = if has_flags { site.next_int()? } else { 0 };
        let mut interfaces = vec![factory.result];
        for _ in 0..site.next_count(flags & HAS_MARKERS != 0)? {
            let Some(Constant::Class(name)) = site.arguments.next() else { return Err(Stop::Unusual) };
            let marker = self.load_class(user.loader, name)?;
            require(user.check_class_access(marker).is_ok() && !interfaces.contains(&marker))?;
            interfaces.push(marker);
        }
        for _ in 0..site.next_count(flags & HAS_BRIDGES != 0)? {
            let bridge = self.next_signature(&mut site)?;
            require(methods.iter().all(|method| method.descriptor != bridge.descriptor))?;
            methods.push(bridge);
        }
        require(site.arguments.next().is_none() && interfaces.iter().all(|class| class.is_interface()))?;
        let is_serializable = flags & SERIALIZABLE != 0;
        match (is_serializable, interfaces.iter().any(|class| class.is_subtype_of(serializable))) {
            (true, false) => interfaces.push(serializable),
            // The library gives such a class methods that refuse serialisation.
            (false, true) => return Err(Stop::Unusual),
            _ => {}
        }
        let name = site.dynamic.name;
        let lambda = Lambda { user, name, factory, methods, target, instantiated, interfaces, is_serializable };
        let class = self.define_lambda(&lambda)?;
        self.lambda_factory(class, &lambda.factory)
    }

    fn next_signature(&mut self, site: &mut Site) -> Attempt<Signature> {
        let Some(Constant::MethodType(descriptor)) = site.arguments.next() else { return Err(Stop::Unusual) };
        self.signature(site.pool.class, descriptor)
    }

    /// Keeps an error for the library to report in its own words.
    fn or_unusual<T>(&mut self, result: crate::Result<T>) -> Attempt<T> {
        result.map_err(|thrown| match self.pending_is("java/lang/LinkageError") {
            true => self.take_exception().map_or(Stop::Thrown(thrown), |_| Stop::Unusual),
            false => Stop::Thrown(thrown),
        })
    }

    /// A method that a nestmate of the pool's class can call with a plain instruction.
    fn lambda_target(
        &mut self,
        pool: &'static RuntimePool,
        kind: ReferenceKind,
        member: MemberRef<'static>,
    ) -> Attempt<Target> {
        let (user, named) = (pool.class, self.resolve_class(pool, member.class_index)?);
        require(!kind.is_field() && !named.is_array() && named.polymorphic_method(member.name).is_none())?;
        let found = self.find_method(Some(user), named, member.name, member.descriptor, member.tag != Tag::Methodref);
        let method = self.or_unusual(found)?;
        require(method.is_static() == (kind == ReferenceKind::InvokeStatic))?;
        require(
            method.is_constructor() == (kind == ReferenceKind::NewInvokeSpecial)
                && member.name != names::CLASS_INITIALIZER,
        )?;
        require(method.flags & access::PROTECTED == 0 || user.shares_package_with(method.class))?;
        require(!method.has(Annotation::CallerSensitive))?;
        require(match kind {
            ReferenceKind::InvokeSpecial => named == user && method.class == user && method.is_private(),
            ReferenceKind::NewInvokeSpecial => method.class == named && !named.is_abstract(),
            ReferenceKind::InvokeStatic => true,
            _ => named.is_interface() == (kind == ReferenceKind::InvokeInterface),
        })?;
        let mut signature = self.signature(user, member.descriptor)?;
        match kind {
            ReferenceKind::InvokeStatic => {}
            ReferenceKind::NewInvokeSpecial => signature.result = named,
            _ => signature.parameters.insert(0, named),
        }
        Ok(Target { kind, named, method, signature })
    }

    fn define_lambda(&mut self, lambda: &Lambda) -> Attempt<ClassRef> {
        let user = lambda.user;
        let mut name = [user.name, b"$$Lambda"].concat();
        // The file has no counter in it, so that the start-up cache knows it again.
        let bytes = lambda.write(self, &name)?;
        if self.boot_class("java/lang/invoke/InnerClassLambdaMetafactory")?.field("counter").is_some() {
            name.extend(format!("${}", self.vm().extension::<LambdaCount>().0.fetch_add(1, Relaxed) + 1).bytes());
        }
        let domain = self.mirror(user).get_ref("protectionDomain").map(crate::Obj::handle);
        let hidden =
            HiddenOptions { lookup: user, is_nestmate: true, is_strong: true, is_privileged: false, class_data: None };
        let origin = ClassOrigin {
            loader: user.loader,
            name: Some(&name),
            protection_domain: domain.as_deref(),
            source: user,
            hidden: Some(hidden),
        };
        let defined = self.define_class(origin, &bytes);
        let mirror = self.or_unusual(defined)?;
        let class = self.get(&mirror).as_class().expect("defining a class gives its mirror");
        Ok(self.initialize(class).map(|()| class)?)
    }

    /// What a call of the site runs. A lambda that captures nothing has one instance.
    fn lambda_factory(&mut self, class: ClassRef, factory: &Signature) -> Attempt<LinkedCall> {
        if factory.parameters.is_empty() {
            let (instance, objects) = (self.construct(class, "()V", args![])?, self.boot_class("java/util/Objects")?);
            self.initialize(objects)?;
            let method = self.library_method(objects, "requireNonNull", "(Ljava/lang/Object;)Ljava/lang/Object;")?;
            return Ok(LinkedCall { method, appendix: Some(self.class_constant(class, Some(&instance))?) });
        }
        let mut adapter = Adapter::default();
        let Adapter { pool, code, .. } = &mut adapter;
        code.with(opcode::NEW, pool.this_class);
        code.plain(opcode::DUP);
        let mut slot = 0;
        for ty in MethodDescriptor(factory.descriptor).parameters().map(|ty| ty.basic()) {
            code.load(ty, slot);
            slot += ty.slots();
        }
        let constructor = pool.member(Tag::Methodref, pool.this_class, b"<init>", &constructor_descriptor(factory));
        code.with(opcode::INVOKESPECIAL, constructor);
        code.leave(BasicType::Reference);
        let method = self.vm().registry.add_adapter(class, "capture", factory.descriptor, slot + 2, adapter);
        Ok(LinkedCall { method, appendix: None })
    }
}
