//! Free chunks, segregated by size. The lists lie outside the heap, so neither sweeping nor a search touches it.

use merapi_memory::Span;
use merapi_memory::layout::OBJECT_ALIGNMENT;

/// Each size below this many words has a list of its own. Larger ones share two lists per power of two.
const EXACT_WORDS: usize = 32;
/// A smaller chunk is not worth listing. It comes back when a neighbour dies.
const SMALLEST_BYTES: usize = 24;
/// A worker would rather have a buffer from untouched memory than one smaller than this.
pub(crate) const GOOD_BUFFER_BYTES: usize = 1 << 10;
/// How many chunks of a shared list are tried, before a larger list is.
const TRIES: usize = 16;

#[derive(Default)]
pub(crate) struct FreeLists {
    lists: Vec<Vec<Span>>,
    /// A bit for each list that is not empty.
    occupied: u128,
    good_bytes: usize,
}

fn good_bytes(chunk: Span) -> usize {
    if chunk.bytes() >= GOOD_BUFFER_BYTES { chunk.bytes() } else { 0 }
}

fn list_of(bytes: usize) -> usize {
    let words = bytes / OBJECT_ALIGNMENT;
    if words < EXACT_WORDS {
        return words;
    }
    let power = words.ilog2();
    EXACT_WORDS + 2 * (power - EXACT_WORDS.ilog2()) as usize + (words >> (power - 1) & 1)
}

impl FreeLists {
    pub(crate) fn add(&mut self, chunk: Span) {
        if chunk.bytes() >= SMALLEST_BYTES {
            let list = list_of(chunk.bytes());
            if self.lists.len() <= list {
                self.lists.resize_with(list + 1, Vec::new);
            }
            self.lists[list].push(chunk);
            self.occupied |= 1 << list;
            self.good_bytes += good_bytes(chunk);
        }
    }

    /// Takes one of the smallest chunks that hold `bytes`.
    pub(crate) fn take(&mut self, bytes: usize) -> Option<Span> {
        let own = list_of(bytes);
        let fitting =
            self.lists.get(own)?.iter().enumerate().rev().take(TRIES).find(|(_, chunk)| chunk.bytes() >= bytes);
        let (list, index) = fitting.map(|(index, _)| (own, index)).or_else(|| {
            let larger = own + 1 + (self.occupied >> (own + 1)).trailing_zeros() as usize;
            Some((larger, self.lists.get(larger)?.len() - 1))
        })?;
        let chunk = self.lists[list].swap_remove(index);
        if self.lists[list].is_empty() {
            self.occupied &= !(1 << list);
        }
        self.good_bytes -= good_bytes(chunk);
        Some(chunk)
    }

    /// The bytes in chunks that make good buffers.
    pub(crate) fn good_bytes(&self) -> usize {
        self.good_bytes
    }

    /// The lists' chunks, from the smallest list up.
    pub(crate) fn chunks(&self) -> impl DoubleEndedIterator<Item = Span> {
        self.lists.iter().flatten().copied()
    }
}

#[cfg(test)]
mod tests {
    use merapi_memory::Address;

    use super::*;

    #[test]
    fn a_request_gets_the_smallest_list_that_fits() {
        let mut lists = FreeLists::default();
        for bytes in [16, 24, 64, 4096, 5000, 1 << 30] {
            lists.add(Span::at(Address(8), bytes));
        }
        let mut take = |bytes| lists.take(bytes).map(Span::bytes);
        let taken = [16, 16, 4104, 4104, 4104, 8, 8].map(&mut take);
        assert_eq!(taken, [Some(24), Some(64), Some(5000), Some(1 << 30), None, Some(4096), None]);
    }
}
