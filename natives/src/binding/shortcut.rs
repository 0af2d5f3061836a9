//! Binds Rust functions to library methods that have bytecode, as a faster way to the usual result.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use merapi_classfile::BasicType;
use merapi_classloader::MethodRef;
use merapi_memory::layout::ARRAY_DATA_OFFSET;
use merapi_runtime::parts::LeafFn;
use merapi_runtime::{Obj, Thread};

use super::{Argument, Leaf, Outcome, run_short_cut};

/// A function that gives `None`, having changed nothing, wherever the bytecode would throw or collect.
pub(crate) struct Shortcut {
    name: &'static str,
    descriptor: &'static str,
    parameters: &'static [BasicType],
    result: BasicType,
    leaf: LeafFn,
}

/// Binds a function to the method with exactly this descriptor, which is what vouches for its [`Array`] parameters.
pub(crate) const fn shortcut<F, P, R>(name: &'static str, descriptor: &'static str, _: F) -> Shortcut
where
    F: Leaf<P, Output = Option<R>>,
    R: Outcome,
{
    Shortcut { name, descriptor, parameters: F::PARAMETERS, result: R::TYPE, leaf: run_short_cut::<F, P, R> }
}

impl Shortcut {
    pub(crate) fn for_method(&self, method: MethodRef) -> Option<LeafFn> {
        let fits = method.is_named(self.name.as_bytes(), self.descriptor.as_bytes())
            && method.result == self.result
            && method.argument_types().eq(self.parameters.iter().copied());
        fits.then_some(self.leaf)
    }
}

/// An array whose elements are as large as `T`, an integer type. Other threads may be writing it.
#[derive(Clone, Copy)]
pub(crate) struct Array<T>(Obj<'static>, PhantomData<T>);

impl<T> Argument for Array<T> {
    #[inline(always)]
    unsafe fn read(thread: &'static Thread, slot: *const u32) -> Option<Self> {
        // SAFETY: the contract is the same, and the shortcut's descriptor names such an array.
        unsafe { Obj::read(thread, slot).map(|array| Array::of(array)) }
    }
}

impl<T> Outcome for Array<T> {
    #[inline(always)]
    fn bits(self, thread: &Thread) -> u64 {
        self.0.bits(thread)
    }
}

impl<T> Array<T> {
    /// # Safety
    /// `array` has elements as large as `T`.
    #[inline(always)]
    pub(crate) unsafe fn of(array: Obj<'static>) -> Self {
        Array(array, PhantomData)
    }

    /// The bytes of the array as elements of type `U`.
    #[inline(always)]
    fn data<U>(self) -> *mut [U] {
        // SAFETY: the object is an array.
        let length = unsafe { self.0.raw().length() } as usize * size_of::<T>() / size_of::<U>();
        std::ptr::slice_from_raw_parts_mut((self.0.raw().address() + ARRAY_DATA_OFFSET).as_ptr(), length)
    }

    /// The elements.
    #[inline(always)]
    pub(crate) fn all(self) -> &'static [T] {
        self.view()
    }

    /// The array's bytes as integers of another size.
    #[inline(always)]
    pub(crate) fn view<U>(self) -> &'static [U] {
        // SAFETY: the data is 8-aligned, any bits are valid for an integer, and a leaf ends before anything moves.
        unsafe { &*self.data() }
    }

    /// As [`Array::view`], for writing. `None` if the array is also among those that are being read.
    #[inline(always)]
    pub(crate) fn view_mut<U>(self, read: &[Obj<'_>]) -> Option<&'static mut [U]> {
        // SAFETY: as in `view`, and the caller has named every other array that it views.
        (!read.contains(&self.0)).then(|| unsafe { &mut *self.data() })
    }

    #[inline(always)]
    pub(crate) fn object(self) -> Obj<'static> {
        self.0
    }
}

/// The positions of `count` elements from `start` on, unless either is negative.
#[inline(always)]
pub(crate) fn span(start: i32, count: i32) -> Option<std::ops::Range<usize>> {
    let start = usize::try_from(start).ok()?;
    Some(start..start + usize::try_from(count).ok()?)
}
