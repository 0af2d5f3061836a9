//! Classes, and the ids of their members.

use merapi_classfile::mutf8;
use merapi_classloader::{ClassRef, FieldRef, LinkError, LoaderRef, MethodRef};
use merapi_runtime::{ClassOrigin, Handle, Result, Thread, args};

use super::pointers::Buffer;
use super::references::JObject;
use super::{CText, Env};
use crate::reflect::members::{new_executable, new_field};
use crate::reflect::{field_of, method_of};

const NATIVE_LIBRARIES: &str = "jdk/internal/loader/NativeLibraries";

pub(super) extern "C" fn define(env: Env, name: CText, loader: JObject, bytes: Buffer<u8>, length: i32) -> JObject {
    env.enter(|thread| {
        let loader = thread.loader_of(loader.get(thread));
        let origin = ClassOrigin { loader, name: name.bytes(), protection_domain: None, source: &"JNI", hidden: None };
        let mirror = thread.define_class(origin, bytes.read(length.max(0) as usize))?;
        Ok(JObject::local(thread, mirror))
    })
}

/// The loader of the native method's class; in `JNI_OnLoad`, of the class that loads the library.
fn calling_loader(thread: &mut Thread) -> Result<LoaderRef> {
    let class_of = |thread: &Thread, mirror: Option<Handle>| thread.get(mirror.as_deref()?).as_class();
    match thread.find_frame(|frame| Some(frame.method.class)) {
        Some(class) if class.name == NATIVE_LIBRARIES.as_bytes() && class.loader.is_boot() => {
            let mirror = thread.call_static(NATIVE_LIBRARIES, "getFromClass", "()Ljava/lang/Class;", args![])?.object();
            Ok(class_of(thread, mirror).unwrap_or(class).loader)
        }
        Some(class) => Ok(class.loader),
        None => {
            let loader = thread.call_static(
                "java/lang/ClassLoader",
                "getSystemClassLoader",
                "()Ljava/lang/ClassLoader;",
                args![],
            )?;
            Ok(thread.loader_of(loader.object().map(|loader| thread.get(&loader))))
        }
    }
}

pub(super) extern "C" fn find(env: Env, name: CText) -> JObject {
    env.enter(|thread| {
        let name = name.bytes().unwrap_or_default();
        // Much native code passes a descriptor, which HotSpot has always taken.
        let name = name.strip_prefix(b"L").and_then(|name| name.strip_suffix(b";")).unwrap_or(name);
        let class = calling_loader(thread).and_then(|loader| thread.load_class(loader, name))?;
        thread.initialize(class)?;
        Ok(JObject::of_class(thread, class))
    })
}

/// `JVM_FindClassFromBootLoader`, with which the JDK's launchers find their helper.
pub(crate) extern "C" fn find_boot_class(env: Env, name: CText) -> JObject {
    env.enter(|thread| {
        let class = thread.find_class(thread.vm().registry.boot, name.bytes().unwrap_or_default())?;
        Ok(class.map(|class| JObject::of_class(thread, class)).unwrap_or_default())
    })
}

pub(super) extern "C" fn superclass(env: Env, class: JObject) -> JObject {
    env.enter(|thread| {
        let class = class.class(thread)?;
        Ok(JObject::of(thread, class.superclass.filter(|_| !class.is_interface()).map(|parent| thread.mirror(parent))))
    })
}

pub(super) extern "C" fn is_assignable(env: Env, from: JObject, to: JObject) -> bool {
    env.enter(|thread| Ok(from.class(thread)?.is_subtype_of(to.class(thread)?)))
}

pub(super) extern "C" fn module(env: Env, class: JObject) -> JObject {
    env.enter(|thread| {
        class.class(thread).map(|class| JObject::of(thread, thread.mirror(class).get_ref(thread.known().mirror_module)))
    })
}

fn initialized(thread: &mut Thread, class: JObject) -> Result<ClassRef> {
    class.class(thread).and_then(|class| thread.initialize(class).map(|()| class))
}

pub(super) extern "C" fn method_id<const STATIC: bool>(
    env: Env,
    class: JObject,
    name: CText,
    descriptor: CText,
) -> Option<MethodRef> {
    env.enter(|thread| {
        let (class, name, descriptor) =
            (initialized(thread, class)?, name.bytes().unwrap_or(b"<init>"), descriptor.bytes().unwrap_or_default());
        let found =
            if name.starts_with(b"<") { class.method(name, descriptor) } else { class.lookup_method(name, descriptor) };
        let missing = || thread.raise(LinkError::no_such_method(mutf8::to_string(name)));
        found.filter(|method| method.is_static() == STATIC).ok_or_else(missing).map(Some)
    })
}

pub(super) extern "C" fn field_id<const STATIC: bool>(
    env: Env,
    class: JObject,
    name: CText,
    descriptor: CText,
) -> Option<FieldRef> {
    env.enter(|thread| {
        let (name, descriptor) = (name.bytes().unwrap_or_default(), descriptor.bytes().unwrap_or_default());
        let found =
            initialized(thread, class)?.lookup_field(name, descriptor).filter(|field| field.is_static() == STATIC);
        found.ok_or_else(|| thread.raise(LinkError::no_such_field(mutf8::to_string(name)))).map(Some)
    })
}

pub(super) extern "C" fn from_reflected_method(env: Env, object: JObject) -> Option<MethodRef> {
    env.enter(|thread| {
        object
            .get(thread)
            .and_then(method_of)
            .map(|method| thread.initialize(method.class).map(|()| method))
            .transpose()
    })
}

pub(super) extern "C" fn from_reflected_field(env: Env, object: JObject) -> Option<FieldRef> {
    env.enter(|thread| {
        object.get(thread).and_then(field_of).map(|field| thread.initialize(field.class).map(|()| field)).transpose()
    })
}

pub(super) extern "C" fn to_reflected_method(env: Env, _class: JObject, method: MethodRef) -> JObject {
    env.enter(|thread| new_executable(thread, method).map(|object| JObject::local(thread, object)))
}

pub(super) extern "C" fn to_reflected_field(env: Env, _class: JObject, field: FieldRef) -> JObject {
    env.enter(|thread| new_field(thread, field).map(|object| JObject::local(thread, object)))
}
