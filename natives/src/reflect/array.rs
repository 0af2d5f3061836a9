//! `java.lang.reflect.Array`.

use merapi_classfile::descriptor::MAX_DIMENSIONS;
use merapi_classfile::{BasicType, FieldType};
use merapi_classloader::ClassRef;
use merapi_runtime::{Handle, Obj, Result, Root, Thread, Thrown};

use crate::binding::{Binding, NativeClass, Outcome, class, full};
use crate::values::{PrimitiveArray, widen};

pub(super) const NATIVES: &[NativeClass] = &[class("java/lang/reflect/Array", ARRAY)];

macro_rules! typed_getter {
    ($name:literal, $type:ty, $from_bits:expr) => {
        full($name, |thread: &mut Thread, array: &Root, index: i32| -> Result<$type> {
            get_primitive(thread, array, index, <$type>::TYPE).map($from_bits)
        })
    };
}

const ARRAY: &[Binding] = &[
    full("getLength", length)
        .with_short_cut(|_: &Thread, array: Obj<'_>| array.class().is_array().then(|| array.length() as i32)),
    full("newArray", new_array).with_short_cut(Thread::try_new_array_of),
    full("multiNewArray", new_multi_array),
    full("get", get),
    full("set", set),
    typed_getter!("getBoolean", bool, |bits| bits != 0),
    typed_getter!("getByte", i8, |bits| bits as i8),
    typed_getter!("getChar", u16, |bits| bits as u16),
    typed_getter!("getShort", i16, |bits| bits as i16),
    typed_getter!("getInt", i32, |bits| bits as i32),
    typed_getter!("getLong", i64, |bits| bits as i64),
    typed_getter!("getFloat", f32, |bits| f32::from_bits(bits as u32)),
    typed_getter!("getDouble", f64, f64::from_bits),
    full("setBoolean", set_typed::<bool>),
    full("setByte", set_typed::<i8>),
    full("setChar", set_typed::<u16>),
    full("setShort", set_typed::<i16>),
    full("setInt", set_typed::<i32>),
    full("setLong", set_typed::<i64>),
    full("setFloat", set_typed::<f32>),
    full("setDouble", set_typed::<f64>),
];

const MISMATCH: &str = "argument type mismatch";

fn refuse(thread: &mut Thread, problem: &str) -> Thrown {
    thread.throw("java/lang/IllegalArgumentException", problem)
}

fn length(thread: &mut Thread, array: &Root) -> Result<i32> {
    let array = thread.get(array);
    if array.class().is_array() { Ok(array.length() as i32) } else { Err(refuse(thread, "Argument is not an array")) }
}

fn check_index(thread: &mut Thread, array: &Root, index: i32) -> Result<usize> {
    let is_inside = (0..length(thread, array)?).contains(&index);
    if is_inside { Ok(index as usize) } else { Err(thread.throw_bare("java/lang/ArrayIndexOutOfBoundsException")) }
}

fn array_class(thread: &mut Thread, element: ClassRef, dimensions: usize) -> Result<ClassRef> {
    let total = FieldType(element.name).dimensions() + dimensions;
    if element.basic_type() == BasicType::Void || dimensions == 0 || total > MAX_DIMENSIONS {
        return Err(thread.throw_bare("java/lang/IllegalArgumentException"));
    }
    (0..dimensions).try_fold(element, |component, _| thread.array_class(component))
}

fn new_array(thread: &mut Thread, component: ClassRef, length: i32) -> Result<Handle> {
    let class = array_class(thread, component, 1)?;
    thread.new_array(class, length)
}

fn new_multi_array(thread: &mut Thread, element: ClassRef, lengths: &Root) -> Result<Handle> {
    let lengths = thread.get(lengths).elements::<i32>().to_vec();
    let class = array_class(thread, element, lengths.len())?;
    thread.new_multi_array(class, &lengths)
}

fn get(thread: &mut Thread, array: &Root, index: i32) -> Result<Option<Handle>> {
    let index = check_index(thread, array, index)?;
    match PrimitiveArray::of(thread.get(array)).and_then(|array| Some((array.element, array.get(index)?))) {
        Some((ty, bits)) => thread.new_box(ty, bits).map(Some),
        None => Ok(thread.get(array).element(index).map(Obj::handle)),
    }
}

fn get_primitive(thread: &mut Thread, array: &Root, index: i32, ty: BasicType) -> Result<u64> {
    let index = check_index(thread, array, index)?;
    let Some(array) = PrimitiveArray::of(thread.get(array)) else {
        return Err(refuse(thread, "Argument is not an array of primitive type"));
    };
    array.get(index).and_then(|bits| widen(array.element, bits, ty)).ok_or_else(|| refuse(thread, MISMATCH))
}

fn set(thread: &mut Thread, array: &Root, index: i32, value: Option<&Root>) -> Result<()> {
    let position = check_index(thread, array, index)?;
    let (target, value) = (thread.get(array), value.map(|value| thread.get(value)));
    match target.class().component.filter(|component| !component.is_primitive()) {
        Some(component) if value.is_none_or(|value| value.is_instance_of(component)) => {
            target.set_element(position, value)
        }
        Some(_) => return Err(refuse(thread, "array element type mismatch")),
        None => {
            let (ty, bits) = value.and_then(Obj::unbox).ok_or_else(|| refuse(thread, MISMATCH))?;
            set_primitive(thread, array, index, ty, bits)?;
        }
    }
    Ok(())
}

fn set_typed<T: Outcome>(thread: &mut Thread, array: &Root, index: i32, value: T) -> Result<()> {
    set_primitive(thread, array, index, T::TYPE, value.bits(thread))
}

fn set_primitive(thread: &mut Thread, array: &Root, index: i32, ty: BasicType, bits: u64) -> Result<()> {
    let index = check_index(thread, array, index)?;
    let stored =
        PrimitiveArray::of(thread.get(array)).and_then(|array| array.set(index, widen(ty, bits, array.element)?));
    stored.ok_or_else(|| refuse(thread, MISMATCH))
}
