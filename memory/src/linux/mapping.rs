//! Reserved address space, whose pages cost nothing until they are touched.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize};

use crate::{Address, ConfigError, Slot, Span};

/// The size of a page.
pub const PAGE_BYTES: usize = 4 << 10;
/// The size of a transparent huge page.
pub const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Readable and writable memory that starts as zeroes and is unmapped on drop.
#[derive(Debug)]
pub struct Mapping {
    whole: Span,
    usable: Span,
}

impl Mapping {
    /// Reserves `bytes` at a multiple of `alignment`, a power of two.
    pub fn reserve(bytes: usize, alignment: usize) -> Result<Self, ConfigError> {
        let length = bytes.max(1).next_multiple_of(PAGE_BYTES) + alignment.saturating_sub(PAGE_BYTES);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping, at an address of the kernel's choice, overlaps nothing.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), length, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            let error = std::io::Error::last_os_error();
            return Err(ConfigError(format!(
                "Could not reserve {} KB of address space for the heap: {error}",
                length >> 10
            )));
        }
        let start = Address::of(start);
        Ok(Self { whole: Span::at(start, length), usable: Span::at(start.align_up(alignment), bytes) })
    }

    /// The memory.
    #[inline(always)]
    pub fn span(&self) -> Span {
        self.usable
    }

    /// Asks for huge pages in `span`. It is only advice.
    pub fn prefer_huge_pages(&self, span: Span) {
        self.advise(span, libc::MADV_HUGEPAGE);
    }

    /// Asks that no more huge pages be made in `span`.
    pub fn refuse_huge_pages(&self, span: Span) {
        self.advise(span, libc::MADV_NOHUGEPAGE);
    }

    /// Backs `span` with memory now, without changing what it holds. It is only advice.
    pub fn populate(&self, span: Span) {
        self.advise(span, libc::MADV_POPULATE_WRITE);
    }

    /// Zeroes `span`, giving its whole pages back to the system.
    ///
    /// # Safety
    /// Nobody else is using `span`.
    pub unsafe fn discard(&self, span: Span) {
        let span = span.intersect(self.usable);
        let pages = Self::whole_pages(span);
        let edges = match self.advise(pages, libc::MADV_DONTNEED) {
            true => [Span::new(span.start, pages.start), Span::new(pages.end, span.end)],
            false => [span, Span::default()],
        };
        for edge in edges.into_iter().filter(|edge| !edge.is_empty()) {
            // SAFETY: the edge lies in the mapping, and the caller says that it is unused.
            unsafe { edge.start.as_ptr::<u8>().write_bytes(0, edge.bytes()) };
        }
    }

    fn whole_pages(span: Span) -> Span {
        Span::new(span.start.align_up(PAGE_BYTES), span.end.align_down(PAGE_BYTES))
    }

    fn advise(&self, span: Span, advice: i32) -> bool {
        let pages = Self::whole_pages(span.intersect(self.usable));
        // SAFETY: the pages lie in the mapping. Only `discard` passes advice that changes their contents.
        !pages.is_empty() && unsafe { libc::madvise(pages.start.as_ptr(), pages.bytes(), advice) } == 0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `reserve` mapped.
        unsafe { libc::munmap(self.whole.start.as_ptr(), self.whole.bytes()) };
    }
}

/// A cell for which all zero bits are a valid value.
///
/// # Safety
/// Zeroed memory is a valid `Self`, and all of `Self` has interior mutability.
pub unsafe trait Zeroable: Sync {}

macro_rules! zeroable {
    ($($cell:ty),*) => {$(
        // SAFETY: it is an atomic integer.
        unsafe impl Zeroable for $cell {}
    )*};
}
zeroable!(AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize, Slot);

/// A large array of cells that start as zero, of which only the pages in use take memory.
#[derive(Debug)]
pub struct Table<T> {
    mapping: Mapping,
    length: usize,
    cells: PhantomData<T>,
}

impl<T: Zeroable> Table<T> {
    /// Reserves `length` cells.
    pub fn new(length: usize) -> Result<Self, ConfigError> {
        Ok(Self { mapping: Mapping::reserve(length * size_of::<T>(), PAGE_BYTES)?, length, cells: PhantomData })
    }

    /// Zeroes cells that no other thread is using.
    pub fn clear(&self, range: Range<usize>) {
        let cells = &self[range];
        // SAFETY: the cells are in bounds and mutable through a shared reference, and zero is valid for them.
        unsafe { cells.as_ptr().cast_mut().write_bytes(0, cells.len()) };
    }

    /// As [`Self::clear`], but gives whole pages back to the system.
    pub fn discard(&self, range: Range<usize>) {
        let cells = &self[range];
        // SAFETY: as in `clear`.
        unsafe { self.mapping.discard(Span::at(Address::of(cells.as_ptr()), size_of_val(cells))) };
    }
}

impl<T: Zeroable> Deref for Table<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the mapping holds `length` cells, which began as zeroes.
        unsafe { std::slice::from_raw_parts(self.mapping.span().start.as_ptr(), self.length) }
    }
}
