//! Objects, monitors and direct buffers.

use super::references::JObject;
use super::{Env, Status};
use crate::internal::{direct_buffer_range, new_direct_buffer, unsafe_classes};

pub(super) extern "C" fn allocate(env: Env, class: JObject) -> JObject {
    env.enter(|thread| {
        let object = class.class(thread).and_then(|class| unsafe_classes::allocate(thread, class))?;
        Ok(JObject::local(thread, object))
    })
}

pub(super) extern "C" fn class_of(env: Env, object: JObject) -> JObject {
    env.enter(|thread| object.require(thread).map(|object| JObject::of_class(thread, thread.get(&object).class())))
}

pub(super) extern "C" fn is_instance(env: Env, object: JObject, class: JObject) -> bool {
    env.enter(|thread| {
        class.class(thread).map(|class| object.get(thread).is_none_or(|object| object.is_instance_of(class)))
    })
}

pub(super) extern "C" fn is_virtual_thread(env: Env, object: JObject) -> bool {
    env.enter(|thread| {
        let class = object.get(thread).map(|object| object.class());
        Ok(class.is_some_and(|class| class.superclasses().any(|class| class.name == b"java/lang/BaseVirtualThread")))
    })
}

pub(super) extern "C" fn enter_monitor(env: Env, object: JObject) -> Status {
    env.enter(|thread| object.require(thread).map(|object| thread.lock(&object)).map(|()| Status::OK))
}

pub(super) extern "C" fn exit_monitor(env: Env, object: JObject) -> Status {
    env.enter(|thread| object.require(thread).and_then(|object| thread.unlock(&object)).map(|()| Status::OK))
}

pub(super) extern "C" fn new_buffer(env: Env, address: usize, capacity: i64) -> JObject {
    env.enter(|thread| new_direct_buffer(thread, address, capacity).map(|buffer| JObject::local(thread, buffer)))
}

fn buffer_range(env: Env, buffer: JObject) -> Option<(usize, usize)> {
    env.enter(|thread| Ok(buffer.get(thread).and_then(direct_buffer_range)))
}

pub(super) extern "C" fn buffer_address(env: Env, buffer: JObject) -> usize {
    buffer_range(env, buffer).map_or(0, |(address, _)| address)
}

pub(super) extern "C" fn buffer_capacity(env: Env, buffer: JObject) -> i64 {
    buffer_range(env, buffer).map_or(-1, |(_, capacity)| capacity as i64)
}
