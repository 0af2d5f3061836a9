//! When a mutator gets a new allocation buffer, and how large.
#![allow(unsafe_code)]

use merapi_memory::layout::OBJECT_ALIGNMENT;
use merapi_memory::{Address, Mutator, Span};

use crate::HeapCore;

/// Each buffer is this much larger than the last, so that a thread which allocates little wastes little.
const GROWTH_BYTES: usize = 1 << 10;
/// A buffer is zeroed just before use, so it should still be in the cache when it is filled.
const LARGEST_BYTES: usize = 32 << 10;
/// A buffer is kept while more than this fraction of it is free.
const WASTE_DIVISOR: usize = 16;

/// Allocates `bytes` that do not fit in the mutator's buffer: from a new buffer, or else beside the present one.
///
/// `take(least, desired)` supplies zeroed memory from eden. The unused end of a buffer stays zero, which is walkable.
#[inline]
pub fn allocate_buffered(
    core: &HeapCore,
    mutator: &Mutator,
    bytes: usize,
    largest_buffer: usize,
    take: impl FnOnce(usize, usize) -> Option<Span>,
) -> Option<Address> {
    allocate_and_retire(core, mutator, bytes, largest_buffer, take, drop)
}

/// As [`allocate_buffered`], but `retire` gets the unused end of the last buffer.
#[inline]
pub(crate) fn allocate_and_retire(
    core: &HeapCore,
    mutator: &Mutator,
    bytes: usize,
    largest_buffer: usize,
    take: impl FnOnce(usize, usize) -> Option<Span>,
    retire: impl FnOnce(Span),
) -> Option<Address> {
    let size =
        ((mutator.refills() + 1) * GROWTH_BYTES).min(LARGEST_BYTES).min(largest_buffer) & !(OBJECT_ALIGNMENT - 1);
    let keep_buffer = mutator.buffer_room() > size / WASTE_DIVISOR || bytes > LARGEST_BYTES;
    if keep_buffer || core.config.stress.collects_at_allocations() {
        return take(bytes, bytes).map(|span| span.start).inspect(|_| mutator.count_direct_allocation(bytes));
    }
    let buffer = take(bytes, bytes + size)?;
    retire(mutator.retire_buffer());
    // SAFETY: `take` hands out zeroed memory that nobody else has.
    unsafe { mutator.set_buffer(buffer) };
    mutator.try_allocate(bytes)
}
