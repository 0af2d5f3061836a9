//! A thread's share of the heap: its allocation buffer and its barrier's data.
#![allow(unsafe_code)]

use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use crate::layout::array_bytes;
use crate::{Address, Barrier, BarrierHooks, HeapBase, Object, Ref, ShapeId, Slot, Span};

/// How many logged references a mutator gathers before it hands them to the collector.
const LOG_CAPACITY: usize = 256;

/// The per-thread state that allocation and barriers use. [`Heap::new_mutator`](crate::Heap::new_mutator) makes one.
///
/// Only its thread uses it, except that a collector does while that thread is stopped. It may be moved.
#[repr(C)]
pub struct Mutator {
    base: HeapBase,
    top: AtomicUsize,
    end: AtomicUsize,
    pub(crate) card_table: usize,
    pub(crate) slow_stores: AtomicBool,
    pub(crate) barrier: Barrier,
    start: AtomicUsize,
    /// Bytes allocated outside the present buffer.
    retired_bytes: AtomicU64,
    refills: AtomicUsize,
    log_length: AtomicUsize,
    log: OnceLock<Box<[Slot]>>,
    pub(crate) hooks: Option<Arc<dyn BarrierHooks>>,
}

impl Mutator {
    /// The offset of the heap's base address, which never changes.
    pub const HEAP_BASE_OFFSET: usize = offset_of!(Self, base);
    /// The offset of the address of the next free byte in the allocation buffer, whose memory is already zero.
    pub const BUFFER_TOP_OFFSET: usize = offset_of!(Self, top);
    /// The offset of the address where the allocation buffer ends. An object fits if `top + size <= end`.
    pub const BUFFER_END_OFFSET: usize = offset_of!(Self, end);
    /// The offset of the card table's address, biased so that `address >> CARD_SHIFT` indexes it. It never changes.
    pub const CARD_TABLE_OFFSET: usize = offset_of!(Self, card_table);
    /// The offset of a byte that is zero while a card mark is all that a store needs. See [`Barrier`].
    pub const SLOW_STORES_OFFSET: usize = offset_of!(Self, slow_stores);

    pub(crate) fn new(
        base: HeapBase,
        barrier: Barrier,
        card_table: usize,
        hooks: Option<Arc<dyn BarrierHooks>>,
    ) -> Self {
        Self {
            base,
            top: AtomicUsize::new(0),
            end: AtomicUsize::new(0),
            card_table,
            slow_stores: AtomicBool::new(!barrier.marks_cards()),
            barrier,
            start: AtomicUsize::new(0),
            retired_bytes: AtomicU64::new(0),
            refills: AtomicUsize::new(0),
            log_length: AtomicUsize::new(0),
            log: OnceLock::new(),
            hooks,
        }
    }

    /// The heap's base.
    #[inline(always)]
    pub fn base(&self) -> HeapBase {
        self.base
    }

    /// Decodes a reference.
    ///
    /// # Safety
    /// `reference` was read from a root or a reachable object since the last collection. See also [`Object::at`].
    #[inline(always)]
    pub unsafe fn object(&self, reference: Ref) -> Object {
        // SAFETY: the caller vouches for the reference.
        unsafe { Object::at(self.base.decode(reference)) }
    }

    /// Takes `bytes` (a multiple of 8) of zeroed memory from the buffer, if it has that many.
    #[inline(always)]
    pub fn try_allocate(&self, bytes: usize) -> Option<Address> {
        let top = self.top.load(Relaxed);
        (top + bytes <= self.end.load(Relaxed)).then(|| {
            self.top.store(top + bytes, Relaxed);
            Address(top)
        })
    }

    /// Makes an instance in the buffer, if it fits.
    ///
    /// # Safety
    /// `bytes` is the shape's size.
    #[inline(always)]
    pub unsafe fn try_new_instance(&self, shape: ShapeId, bytes: usize) -> Option<Ref> {
        let address = self.try_allocate(bytes)?;
        // SAFETY: the memory is fresh, and of the size that the caller vouches for.
        unsafe { Object::init_instance(address, shape) };
        Some(self.base.encode(address))
    }

    /// Makes an array in the buffer, if it fits.
    ///
    /// # Safety
    /// The shape is an array's, with this `element_shift`.
    #[inline(always)]
    pub unsafe fn try_new_array(&self, shape: ShapeId, element_shift: u32, length: u32) -> Option<Ref> {
        let address = self.try_allocate(array_bytes(length, element_shift))?;
        // SAFETY: the memory is fresh, and of the array's size.
        unsafe { Object::init_array(address, shape, length) };
        Some(self.base.encode(address))
    }

    /// The bytes that this mutator has ever allocated. Another thread gets an estimate.
    pub fn allocated_bytes(&self) -> u64 {
        let in_buffer = self.top.load(Relaxed).saturating_sub(self.start.load(Relaxed));
        self.retired_bytes.load(Relaxed) + in_buffer as u64
    }

    /// For collectors: the bytes left in the buffer.
    pub fn buffer_room(&self) -> usize {
        self.end.load(Relaxed).saturating_sub(self.top.load(Relaxed))
    }

    /// For collectors: how many buffers this mutator has had since [`Self::decay_refills`] last halved the count.
    pub fn refills(&self) -> usize {
        self.refills.load(Relaxed)
    }

    /// For collectors: halves [`Self::refills`], so that it follows the thread's recent appetite.
    pub fn decay_refills(&self) {
        self.refills.store(self.refills() / 2, Relaxed);
    }

    /// For collectors: takes the buffer away, and returns its unused part.
    pub fn retire_buffer(&self) -> Span {
        let unused = Span::new(Address(self.top.load(Relaxed)), Address(self.end.load(Relaxed)));
        let allocated = self.allocated_bytes();
        for field in [&self.top, &self.end, &self.start] {
            field.store(0, Relaxed);
        }
        self.retired_bytes.store(allocated, Relaxed);
        unused
    }

    /// For collectors: gives the mutator a buffer, in place of one that has been retired.
    ///
    /// # Safety
    /// `buffer` is zeroed heap memory that nobody else uses until it is retired.
    pub unsafe fn set_buffer(&self, buffer: Span) {
        self.start.store(buffer.start.0, Relaxed);
        self.top.store(buffer.start.0, Relaxed);
        self.end.store(buffer.end.0, Relaxed);
        self.refills.store(self.refills() + 1, Relaxed);
    }

    /// For collectors: counts an allocation that was made outside the buffer.
    pub fn count_direct_allocation(&self, bytes: usize) {
        self.retired_bytes.store(self.retired_bytes.load(Relaxed) + bytes as u64, Relaxed);
    }

    /// For collectors with [`Barrier::SnapshotAndCard`]: starts or stops the logging of overwritten references.
    pub fn set_logging(&self, active: bool) {
        self.slow_stores.store(active || !self.barrier.marks_cards(), Relaxed);
    }

    /// For collectors: takes the references that were logged but not yet handed to [`BarrierHooks::logged`].
    pub fn take_log(&self) -> Vec<Ref> {
        let length = self.log_length.load(Relaxed);
        self.log_length.store(0, Relaxed);
        self.log.get().map_or_else(Vec::new, |log| log[..length].iter().filter_map(Slot::get).collect())
    }

    pub(crate) fn log(&self, value: Option<Ref>) {
        if value.is_none() {
            return;
        }
        let log = self.log.get_or_init(|| (0..LOG_CAPACITY).map(|_| Slot::default()).collect());
        let length = self.log_length.load(Relaxed);
        log[length].set(value);
        self.log_length.store(length + 1, Relaxed);
        if length + 1 == LOG_CAPACITY {
            let batch = self.take_log();
            self.hooks.as_ref().expect("a logging collector has barrier hooks").logged(batch);
        }
    }
}
