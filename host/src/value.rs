//! Rust values as Java values, and back.

use std::fmt;
use std::sync::Arc;

use merapi_classfile::BasicType;
use merapi_classloader::{ClassKind, ClassRef};
use merapi_natives::values::{extend, widen};
use merapi_runtime::{Global, Handle, Obj, Result, Thread, Value};

/// A Java object, never null. It stays alive while any clone of this does, and any thread may use it.
#[derive(Clone)]
pub struct Object(pub(crate) Arc<Global>);

impl Object {
    pub(crate) fn new(object: Obj<'_>) -> Self {
        Self(Arc::new(Global::new(object)))
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object").finish_non_exhaustive()
    }
}

/// A Java value that knows its type. The bits of a primitive one are extended.
pub enum Typed {
    Primitive(BasicType, u64),
    Reference(Option<Handle>),
}

impl Typed {
    pub(crate) fn of(ty: BasicType, value: Value) -> Self {
        match value {
            Value::Bits(bits) => Self::Primitive(ty, extend(ty, bits)),
            Value::Ref(object) => Self::Reference(object),
        }
    }

    fn from_object(object: Option<Obj<'_>>) -> Self {
        Self::Reference(object.map(Obj::handle))
    }

    fn object<'t>(&self, thread: &'t Thread) -> Option<Obj<'t>> {
        if let Self::Reference(Some(object)) = self { Some(thread.get(object)) } else { None }
    }

    /// The value as a `wanted`, unboxed and widened as Java would.
    fn primitive(&self, thread: &Thread, wanted: BasicType) -> Option<u64> {
        let (ty, bits) =
            if let Self::Primitive(ty, bits) = *self { (ty, bits) } else { self.object(thread)?.unbox()? };
        widen(ty, bits, wanted)
    }

    /// Converts the value as an assignment to a `wanted` does, if there is such a conversion.
    pub(crate) fn assign(&self, thread: &mut Thread, wanted: ClassRef) -> Result<Option<Value>> {
        let object = match self {
            _ if wanted.is_primitive() => return Ok(self.primitive(thread, wanted.basic_type()).map(Value::Bits)),
            Self::Primitive(BasicType::Void, _) => return Ok(None),
            &Self::Primitive(ty, bits) => Some(thread.new_box(ty, bits)?),
            Self::Reference(_) => self.object(thread).map(Obj::handle),
        };
        let fits = object.as_ref().is_none_or(|object| thread.get(object).is_instance_of(wanted));
        Ok(fits.then_some(Value::Ref(object)))
    }

    /// The name of its type, for messages.
    pub(crate) fn type_name(&self, thread: &Thread) -> String {
        match self {
            &Self::Primitive(ty, _) => thread.known().of_type(ty).source_name(),
            Self::Reference(_) => self.object(thread).map_or("null".to_owned(), |object| object.class().source_name()),
        }
    }

    /// The value in Rust. Throws `ClassCastException`.
    pub(crate) fn to_rust<T: FromJava>(&self, thread: &mut Thread) -> Result<T> {
        T::from_java(self, thread).ok_or_else(|| {
            let (found, wanted) = (self.type_name(thread), std::any::type_name::<T>());
            thread.throw("java/lang/ClassCastException", format!("Java's {found} is not Rust's {wanted}"))
        })
    }
}

/// What Rust can pass to Java: numbers, `bool`, `u16` for `char`, strings, slices, [`Object`], and `None` for null.
pub trait ToJava {
    #[doc(hidden)]
    fn to_java(&self, thread: &mut Thread) -> Result<Typed>;
}

/// What Rust can take from Java: the owned forms of [`ToJava`]'s types, and `()`, which drops any value.
pub trait FromJava: Sized {
    #[doc(hidden)]
    fn from_java(value: &Typed, thread: &Thread) -> Option<Self>;
}

macro_rules! primitives {
    ($($rust:ty = $java:ident in $element:ty, $to_bits:expr, $from_bits:expr, $from_element:expr;)+) => {$(
        impl ToJava for $rust {
            fn to_java(&self, _: &mut Thread) -> Result<Typed> {
                Ok(Typed::Primitive(BasicType::$java, Some(*self).map_or(0, $to_bits)))
            }
        }

        impl FromJava for $rust {
            fn from_java(value: &Typed, thread: &Thread) -> Option<Self> {
                value.primitive(thread, BasicType::$java).map($from_bits)
            }
        }

        impl ToJava for [$rust] {
            fn to_java(&self, thread: &mut Thread) -> Result<Typed> {
                thread.new_array_from(self).map(|array| Typed::Reference(Some(array)))
            }
        }

        impl FromJava for Vec<$rust> {
            fn from_java(value: &Typed, thread: &Thread) -> Option<Self> {
                let array = value.object(thread)?;
                let fits = matches!(array.class().kind, ClassKind::Array(BasicType::$java));
                fits.then(|| array.elements::<$element>().iter().copied().map($from_element).collect())
            }
        }
    )+};
}

primitives! {
    bool = Boolean in u8, u64::from, |bits| bits != 0, |byte| byte != 0;
    i8 = Byte in i8, |value| value as u64, |bits| bits as i8, i8::from;
    u8 = Byte in u8, |value| value as i8 as u64, |bits| bits as u8, u8::from;
    u16 = Char in u16, u64::from, |bits| bits as u16, u16::from;
    i16 = Short in i16, |value| value as u64, |bits| bits as i16, i16::from;
    i32 = Int in i32, |value| value as u64, |bits| bits as i32, i32::from;
    i64 = Long in i64, i64::cast_unsigned, u64::cast_signed, i64::from;
    f32 = Float in f32, |value| value.to_bits().into(), |bits| f32::from_bits(bits as u32), f32::from;
    f64 = Double in f64, f64::to_bits, f64::from_bits, f64::from;
}

macro_rules! reference_arrays {
    ($($rust:ty = $class:literal;)+) => {$(
        impl ToJava for [$rust] {
            fn to_java(&self, thread: &mut Thread) -> Result<Typed> {
                let class = thread.boot_class($class)?;
                let array = thread.new_array_with(class, self, |thread, element| {
                    Ok(element.to_java(thread)?.object(thread).map(Obj::handle))
                });
                array.map(|array| Typed::Reference(Some(array)))
            }
        }
    )+};
}

reference_arrays! {
    &str = "java/lang/String";
    String = "java/lang/String";
    Object = "java/lang/Object";
}

fn elements_of<T: FromJava>(value: &Typed, thread: &Thread) -> Option<Vec<T>> {
    let array =
        value.object(thread).filter(|array| matches!(array.class().kind, ClassKind::Array(BasicType::Reference)))?;
    (0..array.length()).map(|index| T::from_java(&Typed::from_object(array.element(index)), thread)).collect()
}

impl FromJava for Vec<String> {
    fn from_java(value: &Typed, thread: &Thread) -> Option<Self> {
        elements_of(value, thread)
    }
}

impl FromJava for Vec<Object> {
    fn from_java(value: &Typed, thread: &Thread) -> Option<Self> {
        elements_of(value, thread)
    }
}

impl<T: FromJava> FromJava for Vec<Option<T>> {
    fn from_java(value: &Typed, thread: &Thread) -> Option<Self> {
        elements_of(value, thread)
    }
}

impl<T> ToJava for Vec<T>
where
    [T]: ToJava,
{
    fn to_java(&self, thread: &mut Thread) -> Result<Typed> {
        self[..].to_java(thread)
    }
}

impl<T, const N: usize> ToJava for [T; N]
where
    [T]: ToJava,
{
    fn to_java(&self, thread: &mut Thread) -> Result<Typed> {
        self[..].to_java(thread)
    }
}

impl<T: ToJava + ?Sized> ToJava for &T {
    fn to_java(&self, thread: &mut Thread) -> Result<Typed> {
        T::to_java(self, thread)
    }
}

impl ToJava for () {
    fn to_java(&self, _: &mut Thread) -> Result<Typed> {
        Ok(Typed::Primitive(BasicType::Void, 0))
    }
}

impl FromJava for () {
    fn from_java(_: &Typed, _: &Thread) -> Option<Self> {
        Some(())
    }
}

impl ToJava for str {
    fn to_java(&self, thread: &mut Thread) -> Result<Typed> {
        thread.new_string(self).map(|string| Typed::Reference(Some(string)))
    }
}

impl ToJava for String {
    fn to_java(&self, thread: &mut Thread) -> Result<Typed> {
        self.as_str().to_java(thread)
    }
}

impl FromJava for String {
    fn from_java(value: &Typed, thread: &Thread) -> Option<Self> {
        value.object(thread).filter(|object| object.class() == thread.known().string).map(Obj::to_rust_string)
    }
}

impl ToJava for Object {
    fn to_java(&self, thread: &mut Thread) -> Result<Typed> {
        Ok(Typed::from_object(Some(thread.get(&self.0))))
    }
}

impl FromJava for Object {
    fn from_java(value: &Typed, thread: &Thread) -> Option<Self> {
        value.object(thread).map(Self::new)
    }
}

impl<T: ToJava> ToJava for Option<T> {
    fn to_java(&self, thread: &mut Thread) -> Result<Typed> {
        self.as_ref().map_or(Ok(Typed::Reference(None)), |value| value.to_java(thread))
    }
}

impl<T: FromJava> FromJava for Option<T> {
    fn from_java(value: &Typed, thread: &Thread) -> Option<Self> {
        if let Typed::Reference(None) = value { Some(None) } else { T::from_java(value, thread).map(Some) }
    }
}
