//! Primitive values whose type is known only at run time, as the bits that engines use.
#![allow(unsafe_code)]

use merapi_classfile::BasicType;
use merapi_classloader::{ClassKind, FieldRef, MethodRef};
use merapi_memory::layout::ARRAY_DATA_OFFSET;
use merapi_runtime::{Arg, Obj, Root, Value};
use smallvec::SmallVec;

/// Extends a narrow value, of which only its own bits mean anything.
#[inline]
pub fn extend(ty: BasicType, bits: u64) -> u64 {
    match ty {
        BasicType::Boolean => u64::from(bits as u8 != 0),
        BasicType::Byte => bits as i8 as u64,
        BasicType::Char => u64::from(bits as u16),
        BasicType::Short => bits as i16 as u64,
        BasicType::Int => bits as i32 as u64,
        BasicType::Float => u64::from(bits as u32),
        _ => bits,
    }
}

/// An identity or widening conversion (JLS 5.1.2) of an extended value; `None` if there is none.
pub fn widen(from: BasicType, bits: u64, to: BasicType) -> Option<u64> {
    use BasicType::*;
    match (from, to) {
        _ if from == to => Some(bits),
        (Byte, Short) | (Byte | Short | Char, Int) | (Byte | Short | Char | Int, Long) => Some(bits),
        (Byte | Short | Char | Int | Long, Float) => Some((bits as i64 as f32).to_bits().into()),
        (Byte | Short | Char | Int | Long, Double) => Some((bits as i64 as f64).to_bits()),
        (Float, Double) => Some(f64::from(f32::from_bits(bits as u32)).to_bits()),
        _ => None,
    }
}

/// Reads an argument from a frame's slots, and moves past it.
///
/// # Safety
/// The slots hold a value of type `ty`.
#[inline(always)]
pub unsafe fn take_argument(slots: &mut *const u32, ty: BasicType) -> u64 {
    let slot = std::mem::replace(slots, slots.wrapping_add(ty.slots().into()));
    // SAFETY: the caller vouches for the slots.
    unsafe { if ty.slots() == 2 { slot.cast::<u64>().read_unaligned() } else { *slot as i32 as u64 } }
}

/// An argument of a primitive type, from bits that need not be extended.
#[inline]
pub(crate) fn primitive_argument(ty: BasicType, bits: u64) -> Arg<'static> {
    match ty {
        BasicType::Long => Arg::Long(bits as i64),
        BasicType::Float => Arg::Float(f32::from_bits(bits as u32)),
        BasicType::Double => Arg::Double(f64::from_bits(bits)),
        narrow => Arg::Int(extend(narrow, bits) as i32),
    }
}

/// The arguments of a call, from its first, if that is given apart, and a value for each of the others.
pub fn arguments<'a>(method: MethodRef, receiver: Option<&'a Root>, values: &'a [Value]) -> SmallVec<[Arg<'a>; 8]> {
    let rest = method.argument_list()[receiver.iter().len()..].iter().copied().zip(values).map(|pair| match pair {
        (_, Value::Ref(object)) => Arg::Ref(object.as_deref()),
        (ty, &Value::Bits(bits)) => primitive_argument(ty, bits),
    });
    receiver.map(Arg::from).into_iter().chain(rest).collect()
}

/// Reads a primitive field.
pub fn field_bits(object: Obj<'_>, field: FieldRef) -> u64 {
    extend(field.ty, object.field_bits(field))
}

/// An array of any primitive type.
#[derive(Clone, Copy)]
pub(crate) struct PrimitiveArray<'t> {
    array: Obj<'t>,
    pub(crate) element: BasicType,
    element_size: usize,
}

impl<'t> PrimitiveArray<'t> {
    #[inline]
    pub(crate) fn of(array: Obj<'t>) -> Option<Self> {
        let ClassKind::Array(element) = array.class().kind else { return None };
        Some(Self { array, element, element_size: element.primitive_size()? })
    }

    /// The bytes of `count` elements from `start`, if the array has them. They move with the array.
    #[inline]
    pub(crate) fn range(self, start: usize, count: usize) -> Option<*mut [u8]> {
        start.checked_add(count).filter(|&end| end <= self.array.length())?;
        let first = self.array.raw().address() + ARRAY_DATA_OFFSET + start * self.element_size;
        Some(std::ptr::slice_from_raw_parts_mut(first.as_ptr(), count * self.element_size))
    }

    pub(crate) fn all(self) -> *mut [u8] {
        self.range(0, self.array.length()).expect("an array has all its elements")
    }

    pub(crate) fn get(self, index: usize) -> Option<u64> {
        let (element, mut bytes) = (self.range(index, 1)?, [0; 8]);
        // SAFETY: the element is in the array, and is at most 8 bytes.
        unsafe { std::ptr::copy(element.cast(), bytes.as_mut_ptr(), element.len()) };
        Some(extend(self.element, u64::from_le_bytes(bytes)))
    }

    pub(crate) fn set(self, index: usize, bits: u64) -> Option<()> {
        let element = self.range(index, 1)?;
        // SAFETY: as in `get`.
        unsafe { std::ptr::copy(bits.to_le_bytes().as_ptr(), element.cast(), element.len()) };
        Some(())
    }

    /// Copies elements to an array of the same type, which may be this one, if both have the range.
    #[inline]
    pub(crate) fn copy_to(self, start: usize, target: Self, target_start: usize, count: usize) -> Option<()> {
        let (from, to) = (self.range(start, count)?, target.range(target_start, count)?);
        // SAFETY: both ranges are inside their arrays, and equally long for equal types.
        (self.element == target.element).then(|| unsafe { std::ptr::copy(from.cast::<u8>(), to.cast(), from.len()) })
    }
}
