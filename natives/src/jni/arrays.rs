//! Arrays. An array knows its element type, so one function serves all eight.
#![allow(unsafe_code)]

use merapi_classfile::BasicType;
use merapi_runtime::{Handle, Obj, Result, Thread};

use super::Env;
use super::pointers::{Buffer, Lent};
use super::references::JObject;
use crate::values::PrimitiveArray;

/// The modes of `Release<Type>ArrayElements`.
const COMMIT: i32 = 1;
const ABORT: i32 = 2;

pub(super) extern "C" fn length(env: Env, array: JObject) -> i32 {
    env.enter(|thread| array.get(thread).map(|array| array.length() as i32).ok_or_else(|| thread.throw_null_pointer()))
}

pub(super) extern "C" fn new_primitive<const LETTER: u8>(env: Env, length: i32) -> JObject {
    env.enter(|thread| {
        let class = thread.array_class(thread.known().of_type(BasicType::of(&[LETTER])))?;
        thread.new_array(class, length).map(|array| JObject::local(thread, array))
    })
}

pub(super) extern "C" fn new_objects(env: Env, length: i32, component: JObject, initial: JObject) -> JObject {
    env.enter(|thread| {
        let class = component.class(thread).and_then(|component| thread.array_class(component))?;
        let array = thread.new_array(class, length)?;
        if let Some(initial) = initial.get(thread) {
            (0..length as usize).for_each(|index| thread.get(&array).set_element(index, initial));
        }
        Ok(JObject::local(thread, array))
    })
}

fn with_index(thread: &mut Thread, array: JObject, index: i32) -> Result<Handle> {
    let array = array.require(thread)?;
    let length = thread.get(&array).length();
    if (index as usize) < length { Ok(array) } else { Err(thread.throw_out_of_bounds(index, length)) }
}

pub(super) extern "C" fn element(env: Env, array: JObject, index: i32) -> JObject {
    env.enter(|thread| {
        with_index(thread, array, index).map(|array| JObject::of(thread, thread.get(&array).element(index as usize)))
    })
}

pub(super) extern "C" fn set_element(env: Env, array: JObject, index: i32, value: JObject) {
    env.enter(|thread| {
        let array = with_index(thread, array, index)?;
        let (array, value) = (thread.get(&array), value.get(thread));
        if let Some((class, _)) =
            value.map(Obj::class).zip(array.class().component).filter(|(class, wanted)| !class.is_subtype_of(wanted))
        {
            return Err(thread.throw_array_store(class));
        }
        array.set_element(index as usize, value);
        Ok(())
    });
}

/// The bytes of all the elements, or of `count` from `start`. They are good until the thread leaves the VM.
fn bytes(thread: &mut Thread, array: JObject, region: Option<(i32, i32)>) -> Result<*mut [u8]> {
    let Some((object, array)) = array.get(thread).and_then(|object| Some((object, PrimitiveArray::of(object)?))) else {
        return Err(thread.throw_null_pointer());
    };
    let Some((start, count)) = region else { return Ok(array.all()) };
    let (length, end) = (object.length(), i64::from(start) + i64::from(count));
    array.range(start as usize, count as usize).ok_or_else(|| {
        thread.throw(
            "java/lang/ArrayIndexOutOfBoundsException",
            format!("Array region {start}..{end} out of bounds for length {length}"),
        )
    })
}

pub(super) extern "C" fn region(env: Env, array: JObject, start: i32, count: i32, buffer: Buffer<u8>) {
    // SAFETY: the range is in the array, and native code passed room for it.
    let copy = |range: *mut [u8]| unsafe { buffer.as_ptr().copy_from(range.cast(), range.len()) };
    env.enter(|thread| bytes(thread, array, Some((start, count))).map(copy));
}

fn store(env: Env, array: JObject, region: Option<(i32, i32)>, buffer: &Buffer<u8>) {
    // SAFETY: the range is in the array, and native code passed as many elements.
    let copy = |range: *mut [u8]| unsafe { buffer.as_ptr().copy_to(range.cast(), range.len()) };
    env.enter(|thread| bytes(thread, array, region).map(copy));
}

pub(super) extern "C" fn set_region(env: Env, array: JObject, start: i32, count: i32, buffer: Buffer<u8>) {
    store(env, array, Some((start, count)), &buffer);
}

pub(super) extern "C" fn elements(env: Env, array: JObject, is_copy: Buffer<bool>) -> Lent {
    // SAFETY: the array does not move while it is copied.
    env.enter(|thread| Lent::copy_of(unsafe { &*bytes(thread, array, None)? }, is_copy).or_throw(thread))
}

pub(super) extern "C" fn release_elements(env: Env, array: JObject, copy: Lent, mode: i32) {
    if mode != ABORT {
        store(env, array, None, &copy.as_buffer());
    }
    if mode != COMMIT {
        copy.free();
    }
}

pub(super) extern "C" fn enter_critical(env: Env, array: JObject, is_copy: Buffer<bool>) -> *mut u8 {
    is_copy.write([false]);
    env.enter(|thread| bytes(thread, array, None).inspect(|_| thread.enter_critical_section()).map(<*mut [u8]>::cast))
}

pub(super) extern "C" fn exit_critical(env: Env) {
    env.enter(|thread| {
        thread.exit_critical_section();
        Ok(())
    });
}
