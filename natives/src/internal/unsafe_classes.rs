//! `Unsafe`: layout, classes and threads.

use std::time::Duration;

use merapi_classloader::{ClassRef, FieldRef, LoaderRef};
use merapi_memory::layout::{ARRAY_DATA_OFFSET, REF_BYTES};
use merapi_runtime::{Handle, Obj, Result, Root, Thread};

use super::unsafe_memory::UNSAFE;
use crate::binding::{Binding, Name, NativeClass, class, full, ignored, leaf};
use crate::lang::class_loader::define_from_array;
use crate::linux::system;
use crate::reflect::field_of;

pub(super) const NATIVES: &[NativeClass] = &[class(UNSAFE, CLASSES)];

const CLASSES: &[Binding] = &[
    ignored("registerNatives"),
    full("objectFieldOffset0", |thread: &mut Thread, _: &Root, object: &Root| {
        Ok(i64::from(field(thread, object, false)?.offset))
    }),
    full("staticFieldOffset0", |thread: &mut Thread, _: &Root, object: &Root| {
        Ok(i64::from(field(thread, object, true)?.offset))
    }),
    full("staticFieldBase0", |thread: &mut Thread, _: &Root, object: &Root| Ok(field(thread, object, true)?.class)),
    full("objectFieldOffset1", named_field_offset),
    full("arrayBaseOffset0", |thread: &mut Thread, _: &Root, class: ClassRef| {
        element_size(thread, class).map(|_| ARRAY_DATA_OFFSET as i32)
    }),
    full("arrayIndexScale0", |thread: &mut Thread, _: &Root, class: ClassRef| element_size(thread, class)),
    leaf("shouldBeInitialized0", |_: &Thread, _: Obj<'_>, class: ClassRef| !class.is_initialized()),
    full("ensureClassInitialized0", |thread: &mut Thread, _: &Root, class: ClassRef| thread.initialize(class)),
    full("allocateInstance", |thread: &mut Thread, _: &Root, class: ClassRef| allocate(thread, class)),
    full("defineClass0", define_class),
    full("throwException", |thread: &mut Thread, _: &Root, exception: &Root| {
        Err::<(), _>(thread.throw_object(thread.get(exception)))
    }),
    full("park", park),
    leaf("unpark", |thread: &Thread, _: Obj<'_>, target: Option<Obj<'_>>| {
        target.into_iter().for_each(|target| thread.unpark(target))
    }),
    full("getLoadAverage0", load_average),
];

fn field(thread: &mut Thread, object: &Root, is_static: bool) -> Result<FieldRef> {
    let field = field_of(thread.get(object)).filter(|field| field.is_static() == is_static);
    field.ok_or_else(|| thread.throw_bare("java/lang/IllegalArgumentException"))
}

fn named_field_offset(thread: &mut Thread, _: &Root, class: ClassRef, Name(name): Name) -> Result<i64> {
    let offset = class.fields().iter().find(|field| field.name() == name).map(|field| field.offset.into());
    offset.ok_or_else(|| thread.throw("java/lang/InternalError", String::from_utf8_lossy(&name)))
}

fn element_size(thread: &mut Thread, class: ClassRef) -> Result<i32> {
    let component =
        class.component.ok_or_else(|| thread.throw("java/lang/IllegalArgumentException", "not an array class"))?;
    Ok(component.basic_type().primitive_size().unwrap_or(REF_BYTES) as i32)
}

/// As `new`, but with the exceptions that reflection, `Unsafe` and JNI throw.
pub(crate) fn allocate(thread: &mut Thread, class: ClassRef) -> Result<Handle> {
    if class.is_abstract() {
        return Err(thread.throw("java/lang/InstantiationException", class.to_string()));
    }
    if class == thread.known().class {
        return Err(thread.throw("java/lang/IllegalAccessException", class.to_string()));
    }
    thread.instantiate(class)
}

#[expect(clippy::too_many_arguments, reason = "the signature is the library's")]
fn define_class(
    thread: &mut Thread,
    _: &Root,
    name: Option<Name>,
    array: &Root,
    offset: i32,
    length: i32,
    loader: LoaderRef,
    domain: Option<&Root>,
) -> Result<Handle> {
    define_from_array(thread, loader, name, array, offset, length, domain, None)
}

/// An absolute time is in milliseconds since 1970; a relative one is in nanoseconds, with 0 for no limit.
fn park(thread: &mut Thread, _: &Root, is_absolute: bool, time: i64) -> Result<()> {
    thread.park(if is_absolute {
        Some(Duration::from_millis(time.saturating_sub(system::wall_millis()).max(0) as u64))
    } else {
        (time != 0).then(|| Duration::from_nanos(time.max(0) as u64))
    });
    Ok(())
}

fn load_average(thread: &mut Thread, _: &Root, array: &Root, count: i32) -> Result<i32> {
    let array = thread.get(array);
    let averages = system::load_averages(array.length().min(count as usize));
    Ok(averages.inspect(|averages| array.write_elements(0, averages)).map_or(-1, |averages| averages.len() as i32))
}
