//! Addresses, references, and the one type that converts between them.
#![allow(unsafe_code)]

use std::fmt;
use std::num::NonZeroU32;
use std::ops::{Add, Sub};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::layout::REF_SHIFT;

/// A position in memory. It supports arithmetic, and promises nothing about what is there.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Address(pub usize);

impl Address {
    /// The address of a value.
    #[inline(always)]
    pub fn of<T>(value: *const T) -> Self {
        Self(value.expose_provenance())
    }

    /// This address as a pointer.
    #[inline(always)]
    pub fn as_ptr<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    /// Rounds down to a power of two.
    #[inline(always)]
    pub const fn align_down(self, alignment: usize) -> Self {
        Self(self.0 & !(alignment - 1))
    }

    /// Rounds up to a power of two.
    #[inline(always)]
    pub const fn align_up(self, alignment: usize) -> Self {
        Self((self.0 + alignment - 1) & !(alignment - 1))
    }
}

impl Add<usize> for Address {
    type Output = Self;
    #[inline(always)]
    fn add(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }
}

impl Sub<usize> for Address {
    type Output = Self;
    #[inline(always)]
    fn sub(self, bytes: usize) -> Self {
        Self(self.0 - bytes)
    }
}

impl Sub for Address {
    type Output = usize;
    #[inline(always)]
    fn sub(self, earlier: Self) -> usize {
        self.0 - earlier.0
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// The addresses from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The first address.
    pub start: Address,
    /// The first address after the span.
    pub end: Address,
}

impl Span {
    /// The span between two addresses.
    #[inline(always)]
    pub const fn new(start: Address, end: Address) -> Self {
        Self { start, end }
    }

    /// The `bytes` that follow `start`.
    #[inline(always)]
    pub fn at(start: Address, bytes: usize) -> Self {
        Self { start, end: start + bytes }
    }

    /// The span's size.
    #[inline(always)]
    pub fn bytes(self) -> usize {
        self.end - self.start
    }

    /// Whether the span holds no address.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.end <= self.start
    }

    /// Whether the span holds `address`.
    #[inline(always)]
    pub fn contains(self, address: Address) -> bool {
        address.0.wrapping_sub(self.start.0) < self.bytes()
    }

    /// The addresses that both spans hold.
    #[inline(always)]
    pub fn intersect(self, other: Self) -> Self {
        let start = self.start.max(other.start);
        Self { start, end: self.end.min(other.end).max(start) }
    }
}

/// A compressed reference to an object. `Option<Ref>` is the 32 bits of a slot, with null as zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Ref(NonZeroU32);

impl Ref {
    /// Reads a slot's bits.
    #[inline(always)]
    pub const fn from_bits(bits: u32) -> Option<Self> {
        match NonZeroU32::new(bits) {
            Some(bits) => Some(Self(bits)),
            None => None,
        }
    }

    /// The bits that a slot holds for this reference.
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self.0.get()
    }

    /// The bits that a slot holds for a reference or null.
    #[inline(always)]
    pub const fn to_bits(value: Option<Self>) -> u32 {
        match value {
            Some(reference) => reference.bits(),
            None => 0,
        }
    }
}

impl fmt::Debug for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{:x}", self.0)
    }
}

/// The address that a heap's references count from. No object lies at the base itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct HeapBase(pub Address);

impl HeapBase {
    /// The address of the object that `reference` names.
    #[inline(always)]
    pub fn decode(self, reference: Ref) -> Address {
        self.0 + ((reference.bits() as usize) << REF_SHIFT)
    }

    /// The reference to the object at `address`, which is in the heap.
    #[inline(always)]
    pub fn encode(self, address: Address) -> Ref {
        Ref::from_bits(((address - self.0) >> REF_SHIFT) as u32).expect("no object lies at the heap's base")
    }
}

/// A place that holds a reference or null: a field, an array element or a root.
///
/// Its methods run no barrier. They suit roots and collectors; a mutator writes to the heap through
/// [`Mutator`](crate::Mutator).
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Slot(pub(crate) AtomicU32);

impl Slot {
    /// A slot outside the heap.
    pub const fn new(value: Option<Ref>) -> Self {
        Self(AtomicU32::new(Ref::to_bits(value)))
    }

    /// The slot at `address`.
    ///
    /// # Safety
    /// `address` is 4-aligned, and readable and writable for `'a`.
    #[inline(always)]
    pub unsafe fn at<'a>(address: Address) -> &'a Self {
        // SAFETY: the caller vouches for the memory, and any bits make a valid slot.
        unsafe { &*address.as_ptr() }
    }

    /// Where the slot is.
    #[inline(always)]
    pub fn address(&self) -> Address {
        Address::of(self)
    }

    /// Reads the slot.
    #[inline(always)]
    pub fn get(&self) -> Option<Ref> {
        Ref::from_bits(self.0.load(Ordering::Acquire))
    }

    /// Writes the slot.
    #[inline(always)]
    pub fn set(&self, value: Option<Ref>) {
        self.0.store(Ref::to_bits(value), Ordering::Release);
    }

    /// Writes the slot and returns what it held, in one atomic step.
    #[inline(always)]
    pub fn swap(&self, value: Option<Ref>) -> Option<Ref> {
        Ref::from_bits(self.0.swap(Ref::to_bits(value), Ordering::SeqCst))
    }

    /// Writes the slot if it holds `expected`, and returns what it held.
    #[inline(always)]
    pub fn compare_exchange(&self, expected: Option<Ref>, value: Option<Ref>) -> Option<Ref> {
        let (expected, value) = (Ref::to_bits(expected), Ref::to_bits(value));
        let (Ok(found) | Err(found)) = self.0.compare_exchange(expected, value, Ordering::SeqCst, Ordering::SeqCst);
        Ref::from_bits(found)
    }
}
