//! A pointer to an object, and what can be done with one without knowing its shape.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::layout::{ARRAY_DATA_OFFSET, ARRAY_LENGTH_OFFSET, HEADER_BYTES, OBJECT_ALIGNMENT};
use crate::{Address, Header, HeaderCell, LockState, ShapeId, Slot, Span};

/// A decoded reference. It is good until the next collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Object(Address);

impl Object {
    /// The object at `address`.
    ///
    /// # Safety
    /// An object starts at `address`, and neither the result nor a slot taken from it is used once the object has
    /// moved or been freed.
    #[inline(always)]
    pub const unsafe fn at(address: Address) -> Self {
        Self(address)
    }

    /// Makes an instance in fresh memory.
    ///
    /// # Safety
    /// The caller owns zeroed heap memory of the shape's size at `address`. See also [`Self::at`].
    #[inline(always)]
    pub unsafe fn init_instance(address: Address, shape: ShapeId) -> Self {
        let object = Self(address);
        object.set_header(Header::new(shape));
        object
    }

    /// Makes an array in fresh memory.
    ///
    /// # Safety
    /// The caller owns zeroed heap memory of the array's size at `address`. See also [`Self::at`].
    #[inline(always)]
    pub unsafe fn init_array(address: Address, shape: ShapeId, length: u32) -> Self {
        // SAFETY: the caller owns the memory. The header comes last, so a concurrent scan that sees it sees the length.
        unsafe {
            Self(address).word(ARRAY_LENGTH_OFFSET).store(length, Ordering::Relaxed);
            Self::init_instance(address, shape)
        }
    }

    /// Covers unused memory with one dead object of a reserved shape, so that a walk over its space can step over it.
    ///
    /// # Safety
    /// The caller owns `span`, which is aligned heap memory.
    #[inline]
    pub unsafe fn fill(span: Span, shape: ShapeId) {
        // SAFETY: the caller owns the span, and each filler is exactly as large.
        unsafe {
            match span.bytes() {
                0 => {}
                HEADER_BYTES => _ = Self::init_instance(span.start, ShapeId::WORD_FILLER),
                bytes => {
                    _ = Self::init_array(span.start, shape, ((bytes - ARRAY_DATA_OFFSET) / OBJECT_ALIGNMENT) as u32)
                }
            }
        }
    }

    /// Where the object starts.
    #[inline(always)]
    pub const fn address(self) -> Address {
        self.0
    }

    #[inline(always)]
    fn header_cell<'a>(self) -> &'a AtomicU64 {
        // SAFETY: an object starts with an aligned header, which is only ever accessed atomically.
        unsafe { AtomicU64::from_ptr(self.0.as_ptr()) }
    }

    /// Reads the header.
    #[inline(always)]
    pub fn header(self) -> Header {
        Header(self.header_cell().load(Ordering::Acquire))
    }

    /// Overwrites the header. Only the owner of a fresh object, or a collector in a pause, may.
    #[inline(always)]
    pub fn set_header(self, header: Header) {
        self.header_cell().store(header.0, Ordering::Release);
    }

    /// Replaces the header if it is still `expected`, and otherwise returns what it is.
    #[inline(always)]
    pub fn exchange_header(self, expected: Header, header: Header) -> Result<(), Header> {
        let cell = self.header_cell();
        cell.compare_exchange(expected.0, header.0, Ordering::AcqRel, Ordering::Acquire).map(drop).map_err(Header)
    }

    /// The object's shape.
    #[inline(always)]
    pub fn shape(self) -> ShapeId {
        self.header().shape()
    }

    /// The identity hash. The first call takes it from the low 31 bits of `generate`'s result, avoiding zero.
    #[inline]
    pub fn identity_hash(self, generate: impl FnOnce() -> u32) -> u32 {
        HeaderCell::identity_hash(&self, generate)
    }

    /// Changes the lock bits from `from` to `to`, or returns what they are instead.
    #[inline(always)]
    pub fn exchange_lock(self, from: LockState, to: LockState) -> Result<(), LockState> {
        HeaderCell::exchange_lock(&self, from, to)
    }

    /// The 32-bit field at `offset`.
    ///
    /// # Safety
    /// The object has such a field.
    #[inline(always)]
    pub(crate) unsafe fn word<'a>(self, offset: usize) -> &'a AtomicU32 {
        // SAFETY: the caller vouches for the offset.
        unsafe { AtomicU32::from_ptr((self.0 + offset).as_ptr()) }
    }

    /// The reference field or element at `offset`.
    ///
    /// # Safety
    /// The object has a reference slot there.
    #[inline(always)]
    pub unsafe fn slot<'a>(self, offset: usize) -> &'a Slot {
        // SAFETY: the caller vouches for the offset.
        unsafe { Slot::at(self.0 + offset) }
    }

    /// An array's length.
    ///
    /// # Safety
    /// The object is an array.
    #[inline(always)]
    pub unsafe fn length(self) -> u32 {
        // SAFETY: every array has a length.
        unsafe { self.word(ARRAY_LENGTH_OFFSET) }.load(Ordering::Relaxed)
    }

    /// A reference array's elements.
    ///
    /// # Safety
    /// The object is a reference array.
    #[inline(always)]
    pub unsafe fn elements<'a>(self) -> &'a [Slot] {
        // SAFETY: a reference array holds `length` slots from its data offset on.
        unsafe { std::slice::from_raw_parts((self.0 + ARRAY_DATA_OFFSET).as_ptr(), self.length() as usize) }
    }
}

impl HeaderCell for Object {
    #[inline(always)]
    fn load(&self) -> Header {
        self.header()
    }

    #[inline(always)]
    fn exchange(&self, expected: Header, header: Header) -> Result<(), Header> {
        self.exchange_header(expected, header)
    }
}
