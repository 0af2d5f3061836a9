//! `jdk.internal.reflect.ConstantPool`, through which the library reads annotations. Its token is the class's mirror.

use merapi_classfile::{Constant, ConstantPool, MemberRef, Tag};
use merapi_classloader::{ClassRef, RuntimePool};
use merapi_runtime::{Handle, Result, Root, Thread};

use super::members::{new_executable, new_field};
use crate::binding::{Binding, NativeClass, class, full};

const CLASS_NAME: &str = "jdk/internal/reflect/ConstantPool";

pub(super) const NATIVES: &[NativeClass] =
    &[class("java/lang/Class", &[full("getConstantPool", pool_of)]), class(CLASS_NAME, CONSTANT_POOL)];

macro_rules! number {
    ($name:literal, $variant:ident) => {
        full($name, |thread: &mut Thread, _: &Root, class: ClassRef, index: i32| {
            read(thread, class, index, |pool, index| {
                if let Ok(Constant::$variant(value)) = pool.get(index) { Some(value) } else { None }
            })
        })
    };
}

const CONSTANT_POOL: &[Binding] = &[
    full("getSize0", |_: &mut Thread, _: &Root, class: ClassRef| {
        Ok(class.file().map_or(0, |file| i32::from(file.pool.count())))
    }),
    full("getTagAt0", tag),
    number!("getIntAt0", Integer),
    number!("getLongAt0", Long),
    number!("getFloatAt0", Float),
    number!("getDoubleAt0", Double),
    full("getUTF8At0", text),
    full("getStringAt0", string),
    full("getClassAt0", class_at::<true>),
    full("getClassAtIfLoaded0", class_at::<false>),
    full("getFieldAt0", member::<true, true>),
    full("getFieldAtIfLoaded0", member::<true, false>),
    full("getMethodAt0", member::<false, true>),
    full("getMethodAtIfLoaded0", member::<false, false>),
    full("getMemberRefInfoAt0", member_names),
    full("getClassRefIndexAt0", class_index),
    full("getNameAndTypeRefIndexAt0", name_and_type_index),
    full("getNameAndTypeRefInfoAt0", name_and_type),
];

fn pool_of(thread: &mut Thread, class: ClassRef) -> Result<Option<Handle>> {
    if class.pool().is_none() {
        return Ok(None);
    }
    let pool_class = thread.boot_class(CLASS_NAME)?;
    let pool = thread.instantiate(pool_class)?;
    thread.get(&pool).set_ref("constantPoolOop", thread.mirror(class));
    Ok(Some(pool))
}

fn read<T>(
    thread: &mut Thread,
    class: ClassRef,
    index: i32,
    entry: impl FnOnce(&ConstantPool<'static>, u16) -> Option<T>,
) -> Result<T> {
    let found = match u16::try_from(index).ok().filter(|&index| index != 0).and_then(|index| class.constant(index)) {
        Some((pool, index)) => entry(&pool.file.pool, index).ok_or("Wrong type at constant pool index"),
        None => Err("Constant pool index out of bounds"),
    };
    found.map_err(|problem| thread.throw("java/lang/IllegalArgumentException", problem))
}

fn strings(thread: &mut Thread, texts: &[&[u8]]) -> Result<Handle> {
    thread.new_array_with(thread.known().string, texts, |thread, text| thread.new_string_mutf8(text).map(Some))
}

fn tag(thread: &mut Thread, _: &Root, class: ClassRef, index: i32) -> Result<i8> {
    read(thread, class, index, |pool, index| Some(pool.tag(index).map_or(0, |tag| tag as i8)))
}

fn text(thread: &mut Thread, _: &Root, class: ClassRef, index: i32) -> Result<Handle> {
    read(thread, class, index, |pool, index| pool.utf8(index).ok()).and_then(|text| thread.new_string_mutf8(text))
}

fn string(thread: &mut Thread, _: &Root, class: ClassRef, index: i32) -> Result<Handle> {
    read(thread, class, index, |pool, index| pool.string(index).ok()).and_then(|text| thread.intern_mutf8(text))
}

fn class_at<const LOAD: bool>(thread: &mut Thread, _: &Root, class: ClassRef, index: i32) -> Result<Option<ClassRef>> {
    let name = read(thread, class, index, |pool, index| pool.class_name(index).ok())?;
    let resolved = |pool: &RuntimePool| pool.resolved_class(index as u16).or_else(|| class.loader.find(name));
    if LOAD {
        class.pool().map(|pool| thread.resolve_class(pool, index as u16)).transpose()
    } else {
        Ok(class.pool().and_then(resolved))
    }
}

fn member_ref(
    thread: &mut Thread,
    class: ClassRef,
    index: i32,
    accept: impl Fn(Tag) -> bool,
) -> Result<MemberRef<'static>> {
    read(thread, class, index, |pool, index| pool.member_ref(index).ok().filter(|member| accept(member.tag)))
}

fn member<const FIELD: bool, const LOAD: bool>(
    thread: &mut Thread,
    this: &Root,
    class: ClassRef,
    index: i32,
) -> Result<Option<Handle>> {
    let MemberRef { class_index, name, descriptor, .. } =
        member_ref(thread, class, index, |tag| (tag == Tag::Fieldref) == FIELD)?;
    let Some(holder) = class_at::<LOAD>(thread, this, class, class_index.into())? else { return Ok(None) };
    let made = if FIELD {
        holder.lookup_field(name, descriptor).map(|field| new_field(thread, field))
    } else {
        holder.lookup_method(name, descriptor).map(|method| new_executable(thread, method))
    };
    made.unwrap_or_else(|| Err(thread.throw("java/lang/RuntimeException", "Unable to look up member in target class")))
        .map(Some)
}

fn member_names(thread: &mut Thread, _: &Root, class: ClassRef, index: i32) -> Result<Handle> {
    let member = member_ref(thread, class, index, |_| true)?;
    let holder = read(thread, class, member.class_index.into(), |pool, index| pool.class_name(index).ok())?;
    strings(thread, &[holder, member.name, member.descriptor])
}

fn class_index(thread: &mut Thread, _: &Root, class: ClassRef, index: i32) -> Result<i32> {
    Ok(member_ref(thread, class, index, |_| true)?.class_index.into())
}

fn name_and_type_index(thread: &mut Thread, _: &Root, class: ClassRef, index: i32) -> Result<i32> {
    read(thread, class, index, |pool, index| {
        pool.index_pair(index).ok().filter(|_| pool.tag(index) != Some(Tag::NameAndType)).map(|pair| pair.1.into())
    })
}

fn name_and_type(thread: &mut Thread, _: &Root, class: ClassRef, index: i32) -> Result<Handle> {
    let (name, descriptor) = read(thread, class, index, |pool, index| pool.name_and_type(index).ok())?;
    strings(thread, &[name, descriptor])
}
