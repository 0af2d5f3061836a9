//! `MethodHandleNatives`: resolving and filling in `MemberName`s.

use merapi_classfile::{BasicType, MethodDescriptor, ReferenceKind};
use merapi_classloader::{Annotation, ClassRef, FieldRef, LinkError, Linker, MethodRef, describe_method};
use merapi_runtime::{Handle, Obj, Result, Root, Thread};

use crate::binding::{NativeClass, class, full, ignored, leaf};
use crate::reflect::{field_of, method_of};

pub(crate) const NATIVES: &[NativeClass] = &[class(
    "java/lang/invoke/MethodHandleNatives",
    &[
        ignored("registerNatives"),
        ignored("clearCallSiteContext"),
        full("init", init),
        full("expand", expand),
        full("resolve", resolve),
        full("getMemberVMInfo", vm_info),
        leaf("objectFieldOffset", field_offset),
        leaf("staticFieldOffset", field_offset),
        leaf("staticFieldBase", field_base),
        full("setCallSiteTargetNormal", set_target),
        full("setCallSiteTargetVolatile", set_target),
        // The library checks its constants against those that the VM names here, which are none.
        leaf("getNamedCon", |_: &Thread, _: i32, _: Obj<'_>| 0),
    ],
)];

const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const IS_FIELD: i32 = 0x4_0000;
const CALLER_SENSITIVE: i32 = 0x10_0000;
const TRUSTED_FINAL: i32 = 0x20_0000;
const KIND_SHIFT: u32 = 24;
const UNCONDITIONAL_LOOKUP: i32 = 0x20;
const TRUSTED_LOOKUP: i32 = -1;

fn kind_of(member: Obj<'_>) -> Option<ReferenceKind> {
    ReferenceKind::from_byte((member.get::<i32>("flags") >> KIND_SHIFT) as u8 & 0xF)
}

fn field_offset(_: &Thread, member: Obj<'_>) -> i64 {
    member.get("vmindex")
}

fn field_base<'t>(_: &Thread, member: Obj<'t>) -> Option<Obj<'t>> {
    member.get_ref("clazz")
}

fn set_target(thread: &mut Thread, site: &Root, target: &Root) -> Result<()> {
    thread.set_call_site_target(site, target);
    Ok(())
}

fn set_field(thread: &Thread, member: &Root, field: FieldRef, is_setter: bool) {
    use ReferenceKind::*;
    let kind = [[GetField, PutField], [GetStatic, PutStatic]][usize::from(field.is_static())][usize::from(is_setter)];
    let trusted = if field.is_trusted_final() { TRUSTED_FINAL } else { 0 };
    let member = thread.get(member);
    member.set("flags", i32::from(field.flags()) | IS_FIELD | trusted | (kind as i32) << KIND_SHIFT);
    member.set("vmindex", i64::from(field.offset));
    member.set_ref("clazz", thread.mirror(field.class));
}

/// Makes `member` name `method`, reached through the class `named`, with or without dispatch on the receiver.
pub(crate) fn set_method(
    thread: &mut Thread,
    member: &Root,
    method: MethodRef,
    named: ClassRef,
    dispatches: bool,
) -> Result<()> {
    let (kind, class) = match () {
        () if method.is_static() => (ReferenceKind::InvokeStatic, method.class),
        () if !dispatches || method.is_statically_bound() => (ReferenceKind::InvokeSpecial, method.class),
        () if !method.class.is_interface() => (ReferenceKind::InvokeVirtual, method.class),
        () if named.is_interface() => (ReferenceKind::InvokeInterface, method.class),
        () => (ReferenceKind::InvokeVirtual, named),
    };
    let sort = if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD };
    let sensitive = if method.has(Annotation::CallerSensitive) { CALLER_SENSITIVE } else { 0 };
    let resolved = thread.new_resolved_name(method)?;
    let member = thread.get(member);
    member.set("flags", i32::from(method.flags) | sort | sensitive | (kind as i32) << KIND_SHIFT);
    let index =
        method.table_index().filter(|_| matches!(kind, ReferenceKind::InvokeVirtual | ReferenceKind::InvokeInterface));
    member.set("vmindex", index.map_or(-1, |index| index as i64));
    member.set_ref("method", thread.get(&resolved));
    member.set_ref("clazz", thread.mirror(class));
    Ok(())
}

/// Fills in a `MemberName` from a `Field`, `Method` or `Constructor`.
fn init(thread: &mut Thread, member: &Root, reflected: &Root) -> Result<()> {
    let reflected = thread.get(reflected);
    if reflected.class().name == b"java/lang/reflect/Field" {
        field_of(reflected).inspect(|field| set_field(thread, member, field, false));
        return Ok(());
    }
    // A signature-polymorphic method means nothing without a signature, so the library finds it unresolved.
    let method = method_of(reflected).filter(|method| method.class.polymorphic_method(method.name()).is_none());
    method.map_or(Ok(()), |method| set_method(thread, member, method, method.class, true))
}

/// Fills in the name and the type of a resolved `MemberName` that lacks them.
fn expand(thread: &mut Thread, member: &Root) -> Result<()> {
    let object = thread.get(member);
    let declared = thread.member_target(object).map(|method| (method.class, method.member)).or_else(|| {
        let is_static = matches!(kind_of(object)?, ReferenceKind::GetStatic | ReferenceKind::PutStatic);
        let (class, offset) = (object.get_ref("clazz")?.as_class()?, object.get::<i64>("vmindex"));
        let field =
            class.fields().iter().find(|field| field.is_static() == is_static && i64::from(field.offset) == offset)?;
        Some((class, field.member))
    });
    let Some((class, declared)) = declared else {
        return Err(thread.throw("java/lang/InternalError", "nothing to expand"));
    };
    for (field, text) in [("name", declared.name), ("type", declared.descriptor)] {
        if thread.get(member).get_ref(field).is_none() {
            let text = thread.intern_mutf8(text)?;
            thread.get(member).set_ref(field, thread.get(&text));
        }
    }
    if thread.get(member).get_ref("clazz").is_none() {
        thread.get(member).set_ref("clazz", thread.mirror(class));
    }
    Ok(())
}

/// For the library's assertions: the index or offset, and the target.
fn vm_info(thread: &mut Thread, member: &Root) -> Result<Handle> {
    let index = thread.new_box(BasicType::Long, thread.get(member).get::<i64>("vmindex") as u64)?;
    let pair = thread.new_array_of(thread.known().object, 2)?;
    let member = thread.get(member);
    thread.get(&pair).set_element(0, thread.get(&index));
    thread.get(&pair).set_element(
        1,
        if member.get::<i32>("flags") & IS_FIELD != 0 { member.get_ref("clazz") } else { Some(member) },
    );
    Ok(pair)
}

fn resolve(
    thread: &mut Thread,
    member: &Root,
    caller: Option<ClassRef>,
    mode: i32,
    speculative: bool,
) -> Result<Option<Handle>> {
    // The public lookup has no class of its own, and the library has done its access checks.
    let user = caller.filter(|_| mode == TRUSTED_LOOKUP || mode & UNCONDITIONAL_LOOKUP == 0);
    match link(thread, member, user) {
        Ok(()) => Ok(Some(thread.get(member).handle())),
        Err(_) if speculative && thread.pending_is("java/lang/LinkageError") => Ok(thread.take_exception().and(None)),
        Err(thrown) => Err(thrown),
    }
}

/// The descriptor of a `MethodType`, a `Class`, or a `String` that is one already.
fn descriptor_of(ty: Obj<'_>) -> Option<Vec<u8>> {
    if ty.class().name != b"java/lang/invoke/MethodType" {
        return ty
            .as_class()
            .map(|class| class.descriptor())
            .or_else(|| (ty.class() == ty.thread().known().string).then(|| ty.to_mutf8()));
    }
    let parameters = ty.get_ref("ptypes")?;
    let mut descriptor = b"(".to_vec();
    for index in 0..parameters.length() {
        descriptor.extend(parameters.element(index)?.as_class()?.descriptor());
    }
    descriptor.push(b')');
    descriptor.extend(ty.get_ref("rtype")?.as_class()?.descriptor());
    Some(descriptor)
}

fn link(thread: &mut Thread, member: &Root, user: Option<ClassRef>) -> Result<()> {
    let object = thread.get(member);
    if object.get_ref("method").is_some() {
        return Ok(());
    }
    let symbolic = || {
        let (named, name) = (object.get_ref("clazz")?.as_class()?, object.get_ref("name")?.to_mutf8());
        Some((kind_of(object)?, named, name, descriptor_of(object.get_ref("type")?)?))
    };
    let Some((kind, named, name, descriptor)) = symbolic() else {
        return Err(thread.raise(LinkError::illegal_argument("nothing to resolve")));
    };
    user.map_or(Ok(()), |user| user.check_class_access(named)).map_err(|error| thread.raise(error))?;
    thread.link(named)?;
    if kind.is_field() {
        // The library checks access to a field itself, and would report a refusal from here as a missing field.
        let field = thread.find_field(None, named, &name, &descriptor)?;
        user.map_or(Ok(()), |user| thread.constrain_field_use(user, field))?;
        set_field(thread, member, field, matches!(kind, ReferenceKind::PutField | ReferenceKind::PutStatic));
        return Ok(());
    }
    let method = match (named.polymorphic_method(&name), Linker::named(&name)) {
        (Some(generic), Some(linker)) => {
            thread.vm().registry.linker_method(generic, linker, MethodDescriptor(&descriptor))
        }
        (Some(_), None) => {
            return Err(thread.raise(LinkError::no_such_method(describe_method(named, &name, &descriptor))));
        }
        (None, _) => {
            let either = matches!(kind, ReferenceKind::InvokeStatic | ReferenceKind::InvokeSpecial);
            let expects_interface = kind == ReferenceKind::InvokeInterface || (either && named.is_interface());
            thread.find_method(user, named, &name, &descriptor, expects_interface)?
        }
    };
    if method.is_static() != (kind == ReferenceKind::InvokeStatic) {
        let expected = if method.is_static() { "Expecting non-static" } else { "Expected static" };
        return Err(thread.raise(LinkError::incompatible(format!("{expected} method {method}"))));
    }
    let method = match kind {
        ReferenceKind::InvokeSpecial if method.is_virtual() => {
            named.special_method(user, method).map_err(|error| thread.raise(error))?
        }
        _ => method,
    };
    set_method(
        thread,
        member,
        method,
        named,
        matches!(kind, ReferenceKind::InvokeVirtual | ReferenceKind::InvokeInterface),
    )
}
