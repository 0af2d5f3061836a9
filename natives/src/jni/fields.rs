//! Fields. A `jfieldID` is the field itself, which knows its type and whether it is static.

use std::sync::atomic::{Ordering::SeqCst, fence};

use merapi_classfile::BasicType;
use merapi_classloader::FieldRef;
use merapi_runtime::{Obj, Thread};

use super::Env;
use super::references::JObject;
use crate::values::field_bits;
use crate::x86_64::Scalar;

fn holder(thread: &Thread, object: JObject, field: FieldRef) -> Option<Obj<'_>> {
    if field.is_static() { Some(thread.mirror(field.class)) } else { object.get(thread) }
}

pub(super) extern "C" fn get(env: Env, object: JObject, field: FieldRef) -> Scalar {
    env.enter(|thread| {
        let bits = holder(thread, object, field).map(|holder| match field.ty {
            BasicType::Reference if field == thread.known().referent => JObject::of(thread, holder.referent()).bits(),
            BasicType::Reference => JObject::of(thread, holder.get_ref(field)).bits(),
            _ => field_bits(holder, field),
        });
        bits.map(Scalar::new).ok_or_else(|| thread.throw_null_pointer())
    })
}

fn write(env: Env, object: JObject, field: FieldRef, store: impl FnOnce(Obj<'_>)) {
    env.enter(|thread| holder(thread, object, field).map(store).ok_or_else(|| thread.throw_null_pointer()));
    if field.is_volatile() {
        fence(SeqCst);
    }
}

pub(super) extern "C" fn set_reference(env: Env, object: JObject, field: FieldRef, value: JObject) {
    write(env, object, field, |holder| holder.set_ref(field, value.get(holder.thread())));
}

pub(super) extern "C" fn set_primitive(env: Env, object: JObject, field: FieldRef, value: Scalar) {
    let bits = value.bits(matches!(field.ty, BasicType::Float | BasicType::Double));
    write(env, object, field, |holder| holder.set_field_bits(field, bits));
}
