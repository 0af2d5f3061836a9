//! What a collector knows about a class: the size of its objects and where their references are.

use crate::layout::REF_BYTES;

/// An index into a heap's [`ShapeTable`](crate::ShapeTable).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct ShapeId(pub u32);

impl ShapeId {
    /// Eight bytes of unused memory. It is zero, so zeroed memory parses as a run of these.
    pub const WORD_FILLER: Self = Self(0);
    /// A longer stretch of unused memory, laid out as an array of 8-byte elements.
    pub const FILLER: Self = Self(1);
    /// A filler that belongs to a free list.
    pub const FREE_CHUNK: Self = Self(2);
    /// The first id that [`ShapeTable::add`](crate::ShapeTable::add) hands out.
    pub const FIRST: Self = Self(3);

    /// Whether this shape marks unused memory rather than an object.
    #[inline(always)]
    pub const fn is_filler(self) -> bool {
        self.0 < Self::FIRST.0
    }
}

/// How firmly a `Reference` holds its referent, from the firmest to the loosest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// Cleared when memory is short or the reference has long gone unused.
    Soft,
    /// Cleared once the referent is neither strongly nor softly reachable.
    Weak,
    /// Never cleared: the referent is kept for its finalizer, once.
    Final,
    /// Cleared once the referent is unreachable even from objects that await finalization.
    Phantom,
}

/// The offsets of the fields of a `Reference` that a collector uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReferenceFields {
    /// How firmly the referent is held.
    pub strength: Strength,
    /// The referent.
    pub referent: u32,
    /// The queue link. A final reference is active while this is null, and the collector then points it at itself.
    pub next: u32,
    /// The link of the pending list.
    pub discovered: u32,
    /// A soft reference's 64-bit time of last use. Other strengths ignore it.
    pub timestamp: u32,
}

/// The offsets of the two 32-bit fields in which a mirror describes itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MirrorFields {
    /// The mirror's whole size in bytes.
    pub size: u32,
    /// The number of static reference slots, which start where the instance part ends.
    pub static_refs: u32,
}

/// A shape to add to the table. Sizes include the header and are rounded up to 8; offsets count from the header.
#[derive(Clone, Copy, Debug)]
pub enum ShapeSpec<'a> {
    /// An ordinary object.
    Instance {
        /// Its size.
        bytes: u32,
        /// The offsets of all its reference fields.
        refs: &'a [u32],
    },
    /// An array of primitives.
    PrimitiveArray {
        /// An element takes `1 << element_shift` bytes.
        element_shift: u8,
    },
    /// An array of references.
    RefArray,
    /// An instance of a subclass of `Reference`.
    Reference {
        /// Its size.
        bytes: u32,
        /// The offsets of all its reference fields. The referent's may be among them.
        refs: &'a [u32],
        /// The fields that the collector uses.
        fields: ReferenceFields,
    },
    /// A class's mirror, which holds the class's statics after its own fields.
    Mirror {
        /// The size of the instance part. Static references start at this offset, rounded up to 8.
        bytes: u32,
        /// The offsets of the instance part's reference fields.
        refs: &'a [u32],
        /// Where a mirror describes itself.
        fields: MirrorFields,
    },
}

/// The families of shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ShapeKind {
    /// A fixed size, with references at fixed offsets.
    Instance,
    /// An instance with a referent besides.
    Reference,
    /// A length and no references.
    PrimitiveArray,
    /// A length and as many references.
    RefArray,
    /// An instance followed by statics.
    Mirror,
}

/// The part of a shape that tracing reads for every object: 16 bytes, so that the table stays in cache.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub struct Shape {
    /// Bit `n` is set if there is a strong reference at offset `4 * n`. See also [`Self::OVERFLOWS`].
    pub(crate) ref_map: u64,
    pub(crate) bytes: u32,
    pub(crate) kind: ShapeKind,
    pub(crate) element_shift: u8,
}

impl Shape {
    /// No reference overlaps the header, so this bit of the map can say that there are more than the map can name.
    pub(crate) const OVERFLOWS: u64 = 1;

    /// The shape's family.
    #[inline(always)]
    pub const fn kind(self) -> ShapeKind {
        self.kind
    }

    /// An instance's size, or the size of what comes before an array's elements or a mirror's statics.
    #[inline(always)]
    pub const fn fixed_bytes(self) -> usize {
        self.bytes as usize
    }

    /// An array's element takes `1 << element_shift` bytes.
    #[inline(always)]
    pub const fn element_shift(self) -> u32 {
        self.element_shift as u32
    }

    /// The offsets of the strong reference fields within the first 256 bytes, which is usually all of them.
    #[inline(always)]
    pub fn near_fields(self) -> impl Iterator<Item = usize> {
        let mut map = self.ref_map & !Self::OVERFLOWS;
        std::iter::from_fn(move || {
            let index = std::num::NonZeroU64::new(map)?.trailing_zeros();
            map &= map - 1;
            Some(index as usize * REF_BYTES)
        })
    }

    /// Whether objects of this shape hold no references but their [`Self::near_fields`].
    #[inline(always)]
    pub const fn has_only_near_fields(self) -> bool {
        self.ref_map & Self::OVERFLOWS == 0 && matches!(self.kind, ShapeKind::Instance | ShapeKind::PrimitiveArray)
    }

    /// Whether objects of this shape hold no references at all.
    #[inline(always)]
    pub const fn is_leaf(self) -> bool {
        self.ref_map == 0 && matches!(self.kind, ShapeKind::Instance | ShapeKind::PrimitiveArray)
    }
}
