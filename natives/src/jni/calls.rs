//! Calls from native code into Java. A `jmethodID` is the method itself, which knows its types.
#![allow(unsafe_code)]

use merapi_classfile::BasicType;
use merapi_classloader::MethodRef;
use merapi_runtime::{Obj, Result, Root, Thread, Value};
use smallvec::SmallVec;

use super::Env;
use super::references::JObject;
use crate::internal::unsafe_classes::allocate;
use crate::values;
use crate::x86_64::{Scalar, VaList};

/// Arguments from native code, one for each of a method's parameters.
pub(super) trait Arguments {
    fn next(&mut self, ty: BasicType) -> u64;
}

/// A `va_list`.
#[repr(transparent)]
pub(super) struct List(*mut VaList);

impl Arguments for List {
    fn next(&mut self, ty: BasicType) -> u64 {
        // SAFETY: native code passed an argument of this type.
        unsafe {
            match ty {
                BasicType::Float => ((*self.0).double() as f32).to_bits().into(),
                BasicType::Double => (*self.0).double().to_bits(),
                _ => (*self.0).integer(),
            }
        }
    }
}

/// An array of `jvalue`.
#[repr(transparent)]
pub(super) struct Array(*const u64);

impl Arguments for Array {
    fn next(&mut self, _: BasicType) -> u64 {
        let next = self.0.wrapping_add(1);
        // SAFETY: native code passed another element.
        unsafe { std::mem::replace(&mut self.0, next).read() }
    }
}

fn invoke(
    thread: &mut Thread,
    method: MethodRef,
    receiver: Option<&Root>,
    given: &mut dyn Arguments,
) -> Result<Scalar> {
    let read = |ty: BasicType| match (ty, given.next(ty)) {
        // SAFETY: native code passed a `jobject` for this parameter.
        (BasicType::Reference, bits) => Value::Ref(unsafe { JObject::from_bits(bits) }.get(thread).map(Obj::handle)),
        (_, bits) => Value::Bits(bits),
    };
    let given: SmallVec<[Value; 6]> =
        method.descriptor().parameters().map(|parameter| parameter.basic()).map(read).collect();
    Ok(Scalar::new(match thread.call(method, &values::arguments(method, receiver, &given))? {
        Value::Ref(object) => JObject::local(thread, object).bits(),
        Value::Bits(bits) => bits,
    }))
}

pub(super) extern "C" fn call_virtual<A: Arguments>(
    env: Env,
    receiver: JObject,
    method: MethodRef,
    mut given: A,
) -> Scalar {
    env.enter(|thread| {
        let receiver = receiver.require(thread)?;
        let selected =
            if method.is_virtual() { thread.select_method(method, thread.get(&receiver).class())? } else { method };
        invoke(thread, selected, Some(&receiver), &mut given)
    })
}

pub(super) extern "C" fn call_exact<A: Arguments>(
    env: Env,
    receiver: JObject,
    _class: JObject,
    method: MethodRef,
    mut given: A,
) -> Scalar {
    env.enter(|thread| {
        receiver.require(thread).and_then(|receiver| invoke(thread, method, Some(&receiver), &mut given))
    })
}

pub(super) extern "C" fn call_static<A: Arguments>(
    env: Env,
    _class: JObject,
    method: MethodRef,
    mut given: A,
) -> Scalar {
    env.enter(|thread| invoke(thread, method, None, &mut given))
}

pub(super) extern "C" fn construct<A: Arguments>(
    env: Env,
    class: JObject,
    constructor: MethodRef,
    mut given: A,
) -> JObject {
    env.enter(|thread| {
        let object = class.class(thread).and_then(|class| allocate(thread, class))?;
        invoke(thread, constructor, Some(&object), &mut given)?;
        Ok(JObject::local(thread, object))
    })
}
