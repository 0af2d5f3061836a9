//! The 64-bit word that starts every object.
//!
//! | Bits | 63-42 | 41-10 | 7-4 | 3 | 2 | 1-0 |
//! |---|---|---|---|---|---|---|
//! | Holds | shape id | identity hash (31 bits) or forwardee | age | self-forwarded | forwarded | lock |

use crate::layout::{HASH_MASK, HASH_SHIFT, LOCK_MASK, SHAPE_SHIFT};
use crate::{Ref, ShapeId};

const FORWARDED: u64 = 1 << 2;
const SELF_FORWARDED: u64 = 1 << 3;
const AGE_SHIFT: u32 = 4;
const FORWARDEE_BITS: u64 = (u32::MAX as u64) << HASH_SHIFT;

/// What the lock bits say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum LockState {
    /// Nobody holds the lock.
    Unlocked = 0,
    /// One thread holds the lock, and has the object on its lock stack.
    Thin = 1,
    /// The object has a monitor in a side table.
    Inflated = 2,
}

/// The value of an object's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Header(pub u64);

impl Header {
    /// The greatest age that a header can record.
    pub const MAX_AGE: u8 = 15;

    /// The header of a fresh object.
    #[inline(always)]
    pub const fn new(shape: ShapeId) -> Self {
        Self((shape.0 as u64) << SHAPE_SHIFT)
    }

    /// The object's shape, which survives forwarding.
    #[inline(always)]
    pub const fn shape(self) -> ShapeId {
        ShapeId((self.0 >> SHAPE_SHIFT) as u32)
    }

    /// The identity hash, or zero if there is none yet.
    #[inline(always)]
    pub const fn hash(self) -> u32 {
        ((self.0 >> HASH_SHIFT) & HASH_MASK) as u32
    }

    /// This header with the low 31 bits of `hash` as its identity hash.
    #[inline(always)]
    pub const fn with_hash(self, hash: u32) -> Self {
        Self(self.0 & !FORWARDEE_BITS | (hash as u64 & HASH_MASK) << HASH_SHIFT)
    }

    /// The lock bits.
    #[inline(always)]
    pub const fn lock(self) -> LockState {
        match self.0 & LOCK_MASK {
            0 => LockState::Unlocked,
            1 => LockState::Thin,
            _ => LockState::Inflated,
        }
    }

    /// This header with other lock bits.
    #[inline(always)]
    pub const fn with_lock(self, state: LockState) -> Self {
        Self(self.0 & !LOCK_MASK | state as u64)
    }

    /// The number of young collections that the object has survived.
    #[inline(always)]
    pub const fn age(self) -> u8 {
        (self.0 >> AGE_SHIFT) as u8 & Self::MAX_AGE
    }

    /// This header one collection older, up to [`Self::MAX_AGE`].
    #[inline(always)]
    pub const fn aged(self) -> Self {
        Self(self.0 + (((self.age() < Self::MAX_AGE) as u64) << AGE_SHIFT))
    }

    /// Whether a collection has dealt with the object, by copying it or by leaving it in place.
    #[inline(always)]
    pub const fn is_forwarded(self) -> bool {
        self.0 & (FORWARDED | SELF_FORWARDED) != 0
    }

    /// Where a forwarded object is now, given that this header was read through `original`.
    #[inline(always)]
    pub const fn forwardee(self, original: Ref) -> Ref {
        match Ref::from_bits((self.0 >> HASH_SHIFT) as u32) {
            Some(copy) if self.0 & FORWARDED != 0 => copy,
            _ => original,
        }
    }

    /// The header to leave behind in an object that was copied to `copy`.
    #[inline(always)]
    pub const fn forwarded_to(self, copy: Ref) -> Self {
        Self(self.0 & !FORWARDEE_BITS | (copy.bits() as u64) << HASH_SHIFT | FORWARDED)
    }

    /// The header of an object that could not be copied. It keeps its hash and its lock.
    #[inline(always)]
    pub const fn self_forwarded(self) -> Self {
        Self(self.0 | SELF_FORWARDED)
    }

    /// Undoes [`Self::self_forwarded`].
    #[inline(always)]
    pub const fn restored(self) -> Self {
        Self(self.0 & !SELF_FORWARDED)
    }
}

/// A header that threads share: an object's, or a model checker's. The provided methods are the protocols on it.
pub trait HeaderCell {
    /// Reads the header.
    fn load(&self) -> Header;

    /// Replaces the header if it is still `expected`, and otherwise returns what it is.
    fn exchange(&self, expected: Header, header: Header) -> Result<(), Header>;

    /// See [`Object::identity_hash`](crate::Object::identity_hash).
    #[inline(always)]
    fn identity_hash(&self, generate: impl FnOnce() -> u32) -> u32 {
        let mut header = self.load();
        if header.hash() != 0 {
            return header.hash();
        }
        let hash = header.with_hash(generate()).hash().max(1);
        loop {
            match self.exchange(header, header.with_hash(hash)) {
                Ok(()) => return hash,
                Err(found) if found.hash() != 0 => return found.hash(),
                Err(found) => header = found,
            }
        }
    }

    /// See [`Object::exchange_lock`](crate::Object::exchange_lock).
    #[inline(always)]
    fn exchange_lock(&self, from: LockState, to: LockState) -> Result<(), LockState> {
        let mut header = self.load();
        while header.lock() == from {
            match self.exchange(header, header.with_lock(to)) {
                Ok(()) => return Ok(()),
                Err(found) => header = found,
            }
        }
        Err(header.lock())
    }

    /// In an evacuation: replaces `header`, which the caller read from `object`, with the forwarding header. If another
    /// worker has forwarded the object first, the error says where to.
    #[inline(always)]
    fn forward(&self, object: Ref, header: Header, forwarding: Header) -> Result<(), Ref> {
        self.exchange(header, forwarding).map_err(|winner| winner.forwardee(object))
    }
}
