//! Where an operand comes from, and how a value lies in the heap.
#![allow(unsafe_code)]

use merapi_memory::{Address, Object, Ref, Slot};

use crate::op::Registers;

/// What a slot, or a pair of slots, holds.
pub(crate) trait Word: Copy {
    fn from_immediate(bits: u64) -> Self;
}

macro_rules! words {
    ($($ty:ty => |$bits:ident| $value:expr),*) => {$(
        impl Word for $ty {
            #[inline(always)]
            fn from_immediate($bits: u64) -> Self {
                $value
            }
        }
    )*};
}

words! {
    i32 => |bits| bits as i32,
    i64 => |bits| bits as i64,
    f32 => |bits| f32::from_bits(bits as u32),
    f64 => |bits| f64::from_bits(bits)
}

/// Whether an operand is in a slot or in the instruction.
pub(crate) trait Source {
    fn read<T: Word>(registers: Registers, slot: u32) -> T;

    /// As `read`, where an immediate is only the low half of `wide`.
    #[inline(always)]
    fn read_narrow<T: Word>(registers: Registers, slot: u32) -> T {
        Self::read(registers, slot)
    }
}

pub(crate) struct InSlot;
pub(crate) struct Immediate;

impl Source for InSlot {
    #[inline(always)]
    fn read<T: Word>(registers: Registers, slot: u32) -> T {
        registers.get(slot)
    }
}

impl Source for Immediate {
    #[inline(always)]
    fn read<T: Word>(registers: Registers, _: u32) -> T {
        T::from_immediate(registers.wide())
    }

    #[inline(always)]
    fn read_narrow<T: Word>(registers: Registers, _: u32) -> T {
        T::from_immediate(registers.wide() as i32 as u64)
    }
}

/// The type of a field or an element. Accesses are volatile, so that Java's own volatile reads need nothing more.
pub(crate) trait Stored {
    type Word: Word;
    const BYTES: usize;

    /// # Safety
    /// A value of this type lies at `address`.
    unsafe fn load(address: Address) -> Self::Word;

    /// # Safety
    /// A value of this type lies at `address`, in `object`.
    unsafe fn store(registers: Registers, object: Object, address: Address, value: Self::Word);
}

macro_rules! stored {
    ($($name:ty: $heap:ty as $word:ty $(, masked $mask:literal)?;)*) => {$(
        impl Stored for $name {
            type Word = $word;
            const BYTES: usize = size_of::<$heap>();

            #[inline(always)]
            unsafe fn load(address: Address) -> $word {
                // SAFETY: the caller vouches for the address.
                unsafe { address.as_ptr::<$heap>().read_volatile().into() }
            }

            #[inline(always)]
            unsafe fn store(_: Registers, _: Object, address: Address, value: $word) {
                // SAFETY: the caller vouches for the address.
                unsafe { address.as_ptr::<$heap>().write_volatile((value $(& $mask)?) as $heap) }
            }
        }
    )*};
}

stored! {
    bool: u8 as i32, masked 1;
    i8: i8 as i32;
    u16: u16 as i32;
    i16: i16 as i32;
    i32: i32 as i32;
    i64: i64 as i64;
}

/// A reference, whose stores have a barrier.
impl Stored for Ref {
    type Word = i32;
    const BYTES: usize = size_of::<Ref>();

    #[inline(always)]
    unsafe fn load(address: Address) -> i32 {
        // SAFETY: the caller vouches for the address.
        unsafe { i32::load(address) }
    }

    #[inline(always)]
    unsafe fn store(registers: Registers, object: Object, address: Address, value: i32) {
        // SAFETY: the caller vouches for the address.
        registers.thread().mutator().store(object, unsafe { Slot::at(address) }, Ref::from_bits(value as u32));
    }
}
