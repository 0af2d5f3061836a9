//! The table of regions: what each holds, how full it is, and which are free.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

use merapi_gc_shared::HeapCore;
use merapi_memory::{Address, Ref, Slot, Span};
use parking_lot::Mutex;

use crate::remembered_set::RememberedSet;

/// What a region holds. The order matters: the tests below compare ranges of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub(crate) enum Role {
    Free,
    Eden,
    Survivor,
    Old,
    /// The rest of a humongous object.
    HumongousTail,
    /// An old region that a mixed collection will evacuate, and which therefore has a remembered set.
    Candidate,
    /// The start of an object larger than half a region. It has a remembered set.
    Humongous,
    /// In a pause: a humongous object that no reference has been found to yet.
    Suspect,
    /// In a pause: being evacuated.
    CondemnedYoung,
    CondemnedOld,
}

impl Role {
    #[inline(always)]
    fn from_bits(bits: u8) -> Self {
        match bits {
            0 => Self::Free,
            1 => Self::Eden,
            2 => Self::Survivor,
            3 => Self::Old,
            4 => Self::HumongousTail,
            5 => Self::Candidate,
            6 => Self::Humongous,
            7 => Self::Suspect,
            8 => Self::CondemnedYoung,
            _ => Self::CondemnedOld,
        }
    }

    #[inline(always)]
    pub(crate) fn is_young(self) -> bool {
        matches!(self, Self::Eden | Self::Survivor)
    }

    /// Whether it is part of the old generation, and stays where it is.
    #[inline(always)]
    pub(crate) fn is_old(self) -> bool {
        (Self::Old..=Self::Suspect).contains(&self)
    }

    #[inline(always)]
    pub(crate) fn has_remembered_set(self) -> bool {
        (Self::Candidate..=Self::Suspect).contains(&self)
    }
}

pub(crate) struct Region {
    used: AtomicUsize,
    /// How much of it the last mark found dead.
    pub(crate) dead: AtomicUsize,
    written: AtomicBool,
    pub(crate) remembered: RememberedSet,
}

pub(crate) struct Regions {
    pub(crate) core: Arc<HeapCore>,
    /// Apart from the rest, as evacuation reads it for every reference.
    roles: Box<[AtomicU8]>,
    regions: Box<[Region]>,
    start: Address,
    shift: u32,
    /// How many regions the heap uses before it has to grow.
    capacity: AtomicUsize,
    /// Held while a free region is found and given its role.
    pub(crate) taking: Mutex<()>,
}

impl Regions {
    pub(crate) fn new(core: Arc<HeapCore>, region_bytes: usize, capacity: usize) -> Self {
        let heap = core.arena.span();
        let count = heap.bytes() / region_bytes;
        let region = |_| Region {
            used: AtomicUsize::new(0),
            dead: AtomicUsize::new(0),
            written: AtomicBool::new(false),
            remembered: RememberedSet::new(),
        };
        Self {
            core,
            roles: (0..count).map(|_| AtomicU8::new(Role::Free as u8)).collect(),
            regions: (0..count).map(region).collect(),
            start: heap.start,
            shift: region_bytes.ilog2(),
            capacity: AtomicUsize::new(capacity),
            taking: Mutex::default(),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.roles.len()
    }

    pub(crate) fn region_bytes(&self) -> usize {
        1 << self.shift
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity.load(Relaxed)
    }

    /// Sets the capacity, and gives the free regions beyond it back to the system. No mutator may be running.
    pub(crate) fn resize(&self, capacity: usize) {
        let capacity = capacity.min(self.count());
        if capacity < self.capacity.swap(capacity, Relaxed) {
            (capacity..self.count())
                .filter(|&index| self.role(index) == Role::Free)
                .for_each(|index| self.discard(index));
        }
    }

    fn discard(&self, index: usize) {
        if self.regions[index].written.swap(false, Relaxed) {
            self.core.arena.discard(self.span(index));
        }
    }

    pub(crate) fn get(&self, index: usize) -> &Region {
        &self.regions[index]
    }

    #[inline(always)]
    pub(crate) fn index_at(&self, address: Address) -> usize {
        (address - self.start) >> self.shift
    }

    #[inline(always)]
    pub(crate) fn index_of(&self, object: Ref) -> usize {
        self.index_at(self.core.arena.base().decode(object))
    }

    #[inline(always)]
    pub(crate) fn role(&self, index: usize) -> Role {
        Role::from_bits(self.roles[index].load(Acquire))
    }

    #[inline(always)]
    pub(crate) fn role_of(&self, object: Ref) -> Role {
        self.role(self.index_of(object))
    }

    #[inline(always)]
    pub(crate) fn set_role(&self, index: usize, role: Role) {
        self.roles[index].store(role as u8, Release);
    }

    /// The regions whose roles pass a test, in order.
    pub(crate) fn with(&self, test: impl Fn(Role) -> bool) -> impl Iterator<Item = usize> {
        (0..self.count()).filter(move |&index| test(self.role(index)))
    }

    pub(crate) fn count_of(&self, role: Role) -> usize {
        self.with(|other| other == role).count()
    }

    pub(crate) fn span(&self, index: usize) -> Span {
        Span::at(self.start + (index << self.shift), self.region_bytes())
    }

    pub(crate) fn used(&self, index: usize) -> Span {
        Span::at(self.span(index).start, self.regions[index].used.load(Relaxed))
    }

    pub(crate) fn set_top(&self, index: usize, top: Address) {
        self.regions[index].used.store(top - self.span(index).start, Relaxed);
    }

    pub(crate) fn live_bytes(&self, index: usize) -> usize {
        self.used(index).bytes() - self.regions[index].dead.load(Relaxed)
    }

    /// Whether an object of this size gets regions of its own.
    pub(crate) fn is_humongous(&self, bytes: usize) -> bool {
        bytes > self.region_bytes() / 2
    }

    /// The regions of the humongous object that starts in region `first`.
    pub(crate) fn humongous_run(&self, first: usize) -> Range<usize> {
        first..(first + 1..self.count()).find(|&index| self.role(index) != Role::HumongousTail).unwrap_or(self.count())
    }

    /// The lowest `count` free regions in a row.
    pub(crate) fn find_run(&self, count: usize) -> Option<Range<usize>> {
        let mut free = 0;
        let last = (0..self.count()).find(|&index| {
            free = if self.role(index) == Role::Free { free + 1 } else { 0 };
            free == count
        })?;
        Some(last + 1 - count..last + 1)
    }

    /// The free regions in the order that `role` takes them. Young regions come from the top of the capacity and old
    /// ones from the bottom, which keeps long runs free for humongous objects.
    fn free_for(&self, role: Role) -> impl Iterator<Item = usize> {
        let descending = if role.is_young() { self.capacity() } else { 0 };
        (0..descending).rev().chain(descending..self.count()).filter(|&index| self.role(index) == Role::Free)
    }

    /// Takes a free region, growing the heap if need be, and says whether it holds only zeroes.
    pub(crate) fn take(&self, role: Role) -> Option<(usize, bool)> {
        let _taking = self.taking.lock();
        let index = self.free_for(role).next()?;
        Some((index, self.occupy(index, role, 0)))
    }

    /// Gives a free region a role and `used` bytes, and says whether it has never been written.
    pub(crate) fn occupy(&self, index: usize, role: Role, used: usize) -> bool {
        if role.is_old() {
            self.core.cards.clear(self.span(index));
        }
        self.regions[index].used.store(used, Relaxed);
        self.set_role(index, role);
        self.capacity.fetch_max(index + 1, Relaxed);
        !self.regions[index].written.swap(true, Relaxed)
    }

    /// Gives a humongous object the free regions that it covers, and returns those that have been written before.
    pub(crate) fn occupy_humongous(&self, object: Span) -> Vec<Span> {
        let first = self.index_at(object.start);
        let occupy = |index| {
            let (part, role) = (
                self.span(index).intersect(object),
                if index == first { Role::Humongous } else { Role::HumongousTail },
            );
            (!self.occupy(index, role, part.bytes())).then_some(part)
        };
        (first..=self.index_at(object.end - 1)).filter_map(occupy).collect()
    }

    /// Outside a pause: pages in one of the `count` regions that `role` will take after the next `skipped`, and says
    /// whether any needed it.
    pub(crate) fn prepare(&self, role: Role, skipped: usize, count: usize) -> bool {
        let taking = self.taking.lock();
        let untouched = self
            .free_for(role)
            .skip(skipped)
            .take(count)
            .find(|&index| !self.regions[index].written.swap(true, Relaxed));
        drop(taking);
        untouched.inspect(|&index| self.core.arena.populate(self.span(index))).is_some()
    }

    /// In a pause: frees a region whose objects have died or moved.
    pub(crate) fn release(&self, index: usize) {
        if !matches!(self.role(index), Role::Eden | Role::Survivor | Role::CondemnedYoung) {
            self.core.starts.clear(self.used(index));
            self.core.marks.clear(self.used(index));
        }
        self.forget(index);
        if index >= self.capacity() {
            self.discard(index);
        }
    }

    /// Marks a region as free, leaving the heap's bitmaps alone.
    pub(crate) fn forget(&self, index: usize) {
        let region = &self.regions[index];
        region.used.store(0, Relaxed);
        region.dead.store(0, Relaxed);
        if self.role(index) > Role::Survivor {
            region.remembered.take();
        }
        self.set_role(index, Role::Free);
    }

    /// Adds an old slot's card to the remembered set of the region that `value` is in, if that is another and has one.
    /// It returns that region's role.
    #[inline(always)]
    pub(crate) fn remember(&self, slot: &Slot, value: Ref) -> Role {
        let target = self.index_of(value);
        let role = self.role(target);
        if role.has_remembered_set() && target != self.index_at(slot.address()) {
            self.regions[target].remembered.add(self.core.cards.index(slot.address()));
        }
        role
    }
}
