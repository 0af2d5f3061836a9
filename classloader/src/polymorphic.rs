//! Signature-polymorphic methods (JVMS 2.9.3), and the few of them that the VM itself implements.

use merapi_classfile::{BasicType, MethodDescriptor, access};

use crate::injected::synthetic_member;
use crate::{Class, Method, MethodRef, Registry};

/// The methods of `MethodHandle` that jump to another method. Each exists once for every erased signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linker {
    /// Runs the lambda form of its receiver, with the same arguments.
    InvokeBasic,
    /// Drops its last argument, a `MemberName`, and calls that static method.
    ToStatic,
    /// Likewise for an instance method, with no dispatch.
    ToSpecial,
    /// Likewise, dispatching on the receiver's class.
    ToVirtual,
    /// Likewise for an interface's method.
    ToInterface,
    /// Calls the foreign function that its last argument, a `NativeEntryPoint`, describes.
    ToNative,
}

impl Linker {
    /// The linker that the method of `MethodHandle` called `name` stands for.
    pub fn named(name: &[u8]) -> Option<Linker> {
        Some(match name {
            b"invokeBasic" => Linker::InvokeBasic,
            b"linkToStatic" => Linker::ToStatic,
            b"linkToSpecial" => Linker::ToSpecial,
            b"linkToVirtual" => Linker::ToVirtual,
            b"linkToInterface" => Linker::ToInterface,
            b"linkToNative" => Linker::ToNative,
            _ => return None,
        })
    }
}

impl Class {
    /// The signature-polymorphic method called `name` that this class declares.
    pub fn polymorphic_method(&self, name: &[u8]) -> Option<MethodRef> {
        const FLAGS: u16 = access::NATIVE | access::VARARGS;
        let declares_any = matches!(self.name, b"java/lang/invoke/MethodHandle" | b"java/lang/invoke/VarHandle");
        let methods = if declares_any && self.loader.is_boot() { self.methods() } else { &[] };
        methods.iter().find(|method| method.name() == name && method.flags & FLAGS == FLAGS)
    }
}

impl Registry {
    /// The version of `generic`, which `linker` implements, for calls with `descriptor`.
    pub fn linker_method(&self, generic: MethodRef, linker: Linker, descriptor: MethodDescriptor<'_>) -> MethodRef {
        let erase = |ty: BasicType| match ty {
            BasicType::Reference => &b"Ljava/lang/Object;"[..],
            BasicType::Long => b"J",
            BasicType::Float => b"F",
            BasicType::Double => b"D",
            BasicType::Void => b"V",
            _ => b"I",
        };
        let parameters = descriptor.parameters().map(|parameter| erase(parameter.basic()));
        let parts = [&b"("[..]].into_iter().chain(parameters).chain([b")", erase(descriptor.result().basic())]);
        let erased: Vec<u8> = parts.flatten().copied().collect();
        let arena = generic.class.arena;
        let mut known = self.linker_methods.lock();
        known.entry((linker, erased)).or_insert_with_key(|(_, erased)| {
            let flags = generic.flags & !access::VARARGS | access::SYNTHETIC | access::FINAL;
            let member = arena.keep(synthetic_member(flags, generic.name(), arena.copy(erased)));
            arena.keep(Method::new(generic.pool, member, generic.index.into(), Some(linker), self.entries))
        })
    }
}
