//! `Class`: names, supertypes and attributes.

use merapi_classfile::{access, names};
use merapi_classloader::{ClassRef, Declaration, LoaderRef};
use merapi_runtime::{Handle, Obj, Result, Root, Thread};

use super::{class_array, optional_string};
use crate::binding::{Binding, Name, NativeClass, class, full, ignored, leaf};
use crate::reflect::members::{ANNOTATIONS, TYPE_ANNOTATIONS, annotation_bytes};

pub(super) const NATIVES: &[NativeClass] =
    &[class("java/lang/Class", CLASS), class("jdk/internal/reflect/Reflection", REFLECTION)];

const CLASS: &[Binding] = &[
    ignored("registerNatives"),
    full("forName0", for_name),
    full("getPrimitiveClass", primitive_class),
    full("initClassName", name),
    leaf("isInstance", |_: &Thread, class: ClassRef, object: Option<Obj<'_>>| {
        object.is_some_and(|object| object.is_instance_of(class))
    }),
    leaf("isAssignableFrom", |_: &Thread, class: ClassRef, other: ClassRef| other.is_subtype_of(class)),
    leaf("isInterface", |_: &Thread, class: ClassRef| class.is_interface()),
    leaf("isArray", |_: &Thread, class: ClassRef| class.is_array()),
    leaf("isPrimitive", |_: &Thread, class: ClassRef| class.is_primitive()),
    leaf("isHidden", |_: &Thread, class: ClassRef| class.is_hidden()),
    leaf("isRecord0", |_: &Thread, class: ClassRef| class.is_record()),
    leaf("getModifiers", |_: &Thread, class: ClassRef| i32::from(class.modifiers())),
    leaf("getClassAccessFlagsRaw0", access_flags),
    leaf("getClassFileVersion0", file_version),
    leaf("getSuperclass", |_: &Thread, class: ClassRef| class.superclass.filter(|_| !class.is_interface())),
    full("getInterfaces0", |thread: &mut Thread, class: ClassRef| class_array(thread, class.interfaces)),
    full("getSigners", signers),
    leaf("setSigners", set_signers),
    leaf("getProtectionDomain0", protection_domain),
    full("getGenericSignature0", generic_signature),
    full("getRawAnnotations", |thread: &mut Thread, class: ClassRef| attribute(thread, class, ANNOTATIONS)),
    full("getRawTypeAnnotations", |thread: &mut Thread, class: ClassRef| attribute(thread, class, TYPE_ANNOTATIONS)),
];

const REFLECTION: &[Binding] = &[full("getCallerClass", caller_class), leaf("getClassAccessFlags", access_flags)];

fn for_name(
    thread: &mut Thread,
    name: Name,
    initialize: bool,
    loader: LoaderRef,
    _caller: Option<&Root>,
) -> Result<ClassRef> {
    let has_slash = name.0.contains(&b'/');
    let name = if has_slash { name.0 } else { name.internal() };
    let found =
        if !has_slash && names::is_class_or_array_name(&name) { thread.find_class(loader, &name)? } else { None };
    let class = found
        .ok_or_else(|| thread.throw("java/lang/ClassNotFoundException", merapi_classfile::mutf8::to_string(&name)))?;
    if initialize {
        thread.initialize(class)?;
    }
    Ok(class)
}

fn primitive_class(thread: &mut Thread, name: String) -> Result<ClassRef> {
    let found = thread.known().primitives.into_iter().find(|class| class.name == name.as_bytes());
    found.ok_or_else(|| thread.throw("java/lang/ClassNotFoundException", name))
}

/// `Class.getName`, which the mirror keeps.
pub(super) fn name(thread: &mut Thread, class: ClassRef) -> Result<Handle> {
    if let Some(name) = thread.mirror(class).get_ref(thread.known().mirror_name) {
        return Ok(name.handle());
    }
    let name = thread.intern_mutf8(&class.binary_name())?;
    thread.mirror(class).set_ref(thread.known().mirror_name, thread.get(&name));
    Ok(name)
}

fn access_flags(_: &Thread, class: ClassRef) -> i32 {
    if class.is_array() { 0 } else { (class.flags & access::OF_CLASS).into() }
}

fn file_version(thread: &Thread, class: ClassRef) -> i32 {
    let version = class.file().map(|file| i32::from(file.version.minor) << 16 | i32::from(file.version.major));
    version.unwrap_or(thread.known().class_version().into())
}

fn signers(thread: &mut Thread, mirror: &Root) -> Result<Option<Handle>> {
    thread.get(mirror).get_ref("signers").map(Obj::handle).map(|signers| thread.clone_object(&signers)).transpose()
}

fn set_signers(thread: &Thread, class: ClassRef, signers: Option<Obj<'_>>) {
    if class.file().is_some() {
        thread.mirror(class).set_ref("signers", signers);
    }
}

pub(super) fn protection_domain(thread: &Thread, class: ClassRef) -> Option<Obj<'_>> {
    thread.mirror(class.element()).get_ref("protectionDomain")
}

fn generic_signature(thread: &mut Thread, class: ClassRef) -> Result<Option<Handle>> {
    optional_string(thread, class.declaration().and_then(Declaration::signature))
}

fn attribute(thread: &mut Thread, class: ClassRef, name: &str) -> Result<Option<Handle>> {
    annotation_bytes(thread, class.declaration(), name)
}

fn caller_class(thread: &mut Thread) -> Result<Option<ClassRef>> {
    // The first frame is this native's, and the second is the method that asks.
    let (mut depth, mut is_entitled) = (0, true);
    let caller = thread.find_frame(|frame| {
        depth += 1;
        is_entitled &= depth != 2 || frame.method.has(merapi_classloader::Annotation::CallerSensitive);
        (depth > 2 && !frame.is_plumbing()).then_some(frame.method.class)
    });
    if is_entitled {
        Ok(caller)
    } else {
        Err(thread.throw("java/lang/InternalError", "CallerSensitive annotation expected at frame 1"))
    }
}
