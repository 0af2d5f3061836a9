//! The Rust types that natives take and return.
#![allow(unsafe_code)]

use merapi_classfile::BasicType;
use merapi_classloader::{ClassRef, LoaderRef};
use merapi_runtime::{Handle, Obj, Root, Thread};

/// A parameter type.
pub trait Argument: Sized {
    /// The Java type, erased.
    const TYPE: BasicType = BasicType::Reference;

    /// Reads an argument; `None` if it is null and this type cannot say so.
    ///
    /// # Safety
    /// `slot` holds a value of [`Self::TYPE`]. The result is not used after the call or, unless it is [`Rooted`],
    /// after the thread could collect.
    unsafe fn read(thread: &'static Thread, slot: *const u32) -> Option<Self>;
}

/// A parameter type that stays good across collections.
pub trait Rooted: Argument {}

/// A result type.
pub trait Outcome {
    /// The Java type, erased.
    const TYPE: BasicType = BasicType::Reference;

    /// The value as an engine takes it.
    fn bits(self, thread: &Thread) -> u64;
}

/// A `String` argument in modified UTF-8, for names that must survive exactly.
pub struct Name(pub Vec<u8>);

impl Name {
    /// The name with slashes for dots.
    pub fn internal(mut self) -> Vec<u8> {
        self.0.iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = b'/');
        self.0
    }
}

macro_rules! primitives {
    ($($rust:ty = $java:ident in $raw:ty, $from_raw:expr, $to_bits:expr;)+) => {$(
        impl Argument for $rust {
            const TYPE: BasicType = BasicType::$java;

            #[inline(always)]
            unsafe fn read(_: &Thread, slot: *const u32) -> Option<Self> {
                // SAFETY: the caller vouches for the slot, and for the next if the type takes two.
                Some(unsafe { slot.cast::<$raw>().read_unaligned() }).map($from_raw)
            }
        }

        impl Rooted for $rust {}

        impl Outcome for $rust {
            const TYPE: BasicType = BasicType::$java;

            #[inline(always)]
            fn bits(self, _: &Thread) -> u64 {
                Some(self).map_or(0, $to_bits)
            }
        }
    )+};
}

primitives! {
    bool = Boolean in u32, |raw| raw != 0, u64::from;
    i8 = Byte in u32, |raw| raw as i8, |value| value as u64;
    u16 = Char in u32, |raw| raw as u16, u64::from;
    i16 = Short in u32, |raw| raw as i16, |value| value as u64;
    i32 = Int in u32, u32::cast_signed, |value| value as u64;
    i64 = Long in u64, u64::cast_signed, i64::cast_unsigned;
    f32 = Float in u32, f32::from_bits, |value| value.to_bits().into();
    f64 = Double in u64, f64::from_bits, f64::to_bits;
}

impl Argument for Obj<'static> {
    #[inline(always)]
    unsafe fn read(thread: &'static Thread, slot: *const u32) -> Option<Self> {
        // SAFETY: the slot holds a current reference.
        unsafe { thread.wrap_bits(*slot) }
    }
}

impl Argument for &'static Root {
    #[inline(always)]
    unsafe fn read(_: &Thread, slot: *const u32) -> Option<Self> {
        // SAFETY: the slot is a root for as long as the call lasts.
        unsafe { Root::from_slot(&*slot.cast()) }
    }
}

impl Rooted for &'static Root {}

/// Types that are made from the object, which the frame keeps reachable.
macro_rules! derived {
    ($($rust:ty = |$thread:pat_param, $object:ident| $value:expr;)+) => {$(
        impl Argument for $rust {
            #[inline]
            unsafe fn read(thread: &'static Thread, slot: *const u32) -> Option<Self> {
                // SAFETY: the slot holds a current reference.
                let ($thread, $object) = (thread, unsafe { Obj::read(thread, slot) });
                $value
            }
        }

        impl Rooted for $rust {}
    )+};
}

derived! {
    ClassRef = |_, mirror| mirror?.as_class();
    LoaderRef = |thread, loader| Some(thread.loader_of(loader));
    String = |_, string| string.map(Obj::to_rust_string);
    Name = |_, string| string.map(|string| Name(string.to_mutf8()));
}

impl<T: Argument> Argument for Option<T> {
    const TYPE: BasicType = T::TYPE;

    #[inline(always)]
    unsafe fn read(thread: &'static Thread, slot: *const u32) -> Option<Self> {
        // SAFETY: the contract is the same.
        Some(unsafe { T::read(thread, slot) })
    }
}

impl<T: Rooted> Rooted for Option<T> {}

impl Outcome for () {
    const TYPE: BasicType = BasicType::Void;

    #[inline(always)]
    fn bits(self, _: &Thread) -> u64 {
        0
    }
}

impl Outcome for Obj<'_> {
    #[inline(always)]
    fn bits(self, _: &Thread) -> u64 {
        self.reference().bits().into()
    }
}

impl Outcome for Handle {
    #[inline(always)]
    fn bits(self, thread: &Thread) -> u64 {
        thread.get(&self).bits(thread)
    }
}

impl Outcome for ClassRef {
    #[inline(always)]
    fn bits(self, thread: &Thread) -> u64 {
        thread.mirror(self).bits(thread)
    }
}

impl<T: Outcome> Outcome for Option<T> {
    const TYPE: BasicType = T::TYPE;

    #[inline(always)]
    fn bits(self, thread: &Thread) -> u64 {
        self.map_or(0, |value| value.bits(thread))
    }
}
