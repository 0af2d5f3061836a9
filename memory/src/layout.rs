//! The numbers that interpreted and compiled code rely on.

/// Objects start at multiples of this, and their sizes are multiples of it.
pub const OBJECT_ALIGNMENT: usize = 8;
/// A reference is an offset from the heap's base, shifted right by this.
pub const REF_SHIFT: u32 = 3;
/// The size of a reference slot.
pub const REF_BYTES: usize = 4;
/// The largest heap that 32-bit references can address, less room for null and alignment.
pub const MAX_HEAP_BYTES: usize = (32 << 30) - (64 << 20);

/// The size of the header. An instance's fields start here.
pub const HEADER_BYTES: usize = 8;
/// Where an array keeps its 32-bit length.
pub const ARRAY_LENGTH_OFFSET: usize = 8;
/// Where an array's elements start.
pub const ARRAY_DATA_OFFSET: usize = 16;

/// The header's lock bits, which hold a [`LockState`](crate::LockState).
pub const LOCK_MASK: u64 = 0b11;
/// The position of the identity hash in the header. Zero means that the object has none yet.
pub const HASH_SHIFT: u32 = 10;
/// The identity hash's bits, once shifted down.
pub const HASH_MASK: u64 = (1 << 31) - 1;
/// The position of the shape id in the header. A fresh object's header is its shape id shifted by this.
pub const SHAPE_SHIFT: u32 = 42;
/// The offset of the 32-bit half of the header that holds the shape id.
pub const SHAPE_WORD_OFFSET: usize = 4;
/// The shape id is the word at [`SHAPE_WORD_OFFSET`] shifted right by this.
pub const SHAPE_WORD_SHIFT: u32 = SHAPE_SHIFT - 32;
/// The number of shape ids.
pub const MAX_SHAPES: usize = 1 << (64 - SHAPE_SHIFT);

/// A slot's card is the byte at `card table + (slot address >> CARD_SHIFT)`.
pub const CARD_SHIFT: u32 = 9;
/// The bytes of heap that one card covers.
pub const CARD_BYTES: usize = 1 << CARD_SHIFT;
/// What the barrier writes to a card. Clean cards are zero.
pub const CARD_DIRTY: u8 = 1;
/// The largest object that counts as fresh for [`Barrier::fresh_objects_skip`](crate::Barrier::fresh_objects_skip).
pub const FRESH_OBJECT_MAX_BYTES: usize = 1024;

/// Rounds a size up to [`OBJECT_ALIGNMENT`].
#[inline(always)]
pub const fn align_object(bytes: usize) -> usize {
    (bytes + OBJECT_ALIGNMENT - 1) & !(OBJECT_ALIGNMENT - 1)
}

/// The size of an array of `length` elements of `1 << element_shift` bytes.
#[inline(always)]
pub const fn array_bytes(length: u32, element_shift: u32) -> usize {
    align_object(ARRAY_DATA_OFFSET + ((length as usize) << element_shift))
}
