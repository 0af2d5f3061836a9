//! The full collection: mark and slide, on one worker or many.
//!
//! The mark bitmap and a table with one address for each of its cells give any object's new address, so a single pass
//! over the live objects both updates their references and moves them.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use merapi_memory::layout::OBJECT_ALIGNMENT;
use merapi_memory::{Address, ConfigError, PAGE_BYTES, Ref, Slot, Span, Table, World};

use crate::bitmap::{CELL_BYTES, bits_below};
use crate::cpu::with_popcount;
use crate::workers::back_off;
use crate::{HeapCore, MarkState, Marking, Report, SoftPolicy};

/// The objects that start in one chunk move together.
const CHUNK_BYTES: usize = PAGE_BYTES;
/// About how much a worker moves at a time: little enough to still be cached after its references are updated.
const MOVE_BYTES: usize = 128 << 10;

/// Where a collector wants its objects after a full collection.
pub trait Placement {
    /// Finds room for `bytes` of objects, of which the first is now at `from`. Calls come in order of address, and the
    /// result must not be above `from`.
    fn place(&mut self, from: Address, bytes: usize) -> Address;

    /// The start of the heap, as far as objects that are placed there are old.
    fn old_generation(&self) -> Span;
}

/// For each chunk, by how many words its last live object reaches beyond it.
pub(crate) struct Overhangs {
    words: Table<AtomicU32>,
    origin: Address,
}

impl Overhangs {
    fn of(&self, address: Address) -> &AtomicU32 {
        &self.words[(address - self.origin) / CHUNK_BYTES]
    }

    #[inline(always)]
    pub(crate) fn note(&self, object: Span) {
        let chunk_end = object.start.align_down(CHUNK_BYTES) + CHUNK_BYTES;
        if object.end > chunk_end {
            self.of(object.start).store(((object.end - chunk_end) / OBJECT_ALIGNMENT) as u32, Ordering::Relaxed);
        }
    }

    fn take_bytes(&self, address: Address) -> usize {
        self.of(address).swap(0, Ordering::Relaxed) as usize * OBJECT_ALIGNMENT
    }
}

/// The tables of a compaction. Their pages are touched only where there are live objects.
pub(crate) struct CompactionTables {
    overhangs: Overhangs,
    /// For each cell of the mark bitmap, the new reference of an object in it, less the marked words before that object.
    targets: Table<AtomicU32>,
}

impl CompactionTables {
    pub(crate) fn new(heap: Span) -> Result<Self, ConfigError> {
        let overhangs = Overhangs { words: Table::new(heap.bytes().div_ceil(CHUNK_BYTES))?, origin: heap.start };
        Ok(Self { overhangs, targets: Table::new(heap.bytes().div_ceil(CELL_BYTES))? })
    }
}

/// The live objects in `from`, which end up side by side in `to`.
struct Move {
    from: Span,
    to: Span,
    done: AtomicBool,
}

struct Compaction<'a> {
    core: &'a HeapCore,
    moves: Vec<Move>,
    /// Objects below this address stay where they are.
    first_moved: Address,
    /// The objects that end up in here are listed in the heap's object starts.
    indexed: Span,
}

/// Collects the whole heap with up to `workers`.
///
/// `spaces` are where objects now are, in order of address, each starting at a page. Afterwards no card in them is
/// dirty, no word is marked, and the heap's object starts list just the objects that ended up in the old generation.
pub fn compact(
    core: &HeapCore,
    world: &dyn World,
    report: &mut Report,
    spaces: &[Span],
    placement: &mut dyn Placement,
    soft: SoftPolicy,
    workers: usize,
) {
    let indexed = placement.old_generation();
    let workers = core.workers_for(spaces.iter().map(|space| space.bytes()).sum::<usize>() / 4, workers);
    let marking = Marking::in_pause(core, |_| true, soft, workers).noting(&core.compaction.overhangs);
    let mut state = MarkState::default();
    marking.run(&mut state, usize::MAX, world.root_tasks(), &|worker, task| worker.visit_roots(world, task));
    report.phase("Mark live objects");
    marking.finish(world, state);
    report.phase("Process references");

    let mut compaction = Compaction { core, moves: Vec::new(), first_moved: core.arena.span().end, indexed };
    for &space in spaces {
        core.starts.clear(space.intersect(indexed));
        with_popcount(
            #[inline(always)]
            || compaction.plan(space, placement),
        );
    }
    report.phase("Compute new addresses");
    compaction.update_roots(world, workers);
    core.workers.for_each(workers, compaction.moves.len(), &|index| compaction.perform(index));
    core.workers.for_each(workers, compaction.moves.len(), &|index| core.marks.clear(compaction.moves[index].from));
    spaces.iter().for_each(|&space| core.cards.clear(space));
    core.arena.recycle_shapes();
    report.phase("Move objects");
}

impl Compaction<'_> {
    #[inline(always)]
    fn target(&self, address: Address) -> &AtomicU32 {
        &self.core.compaction.targets[(address - self.core.arena.span().start) / CELL_BYTES]
    }

    #[inline(always)]
    fn marked_words_before(&self, address: Address) -> u32 {
        (self.core.marks.bits(address) & bits_below(address)).count_ones()
    }

    #[inline(always)]
    fn plan(&mut self, space: Span, placement: &mut dyn Placement) {
        let marks = &self.core.marks;
        let mut first = marks.next_set(space);
        while first < space.end {
            let chunk_end = first.align_down(CHUNK_BYTES) + CHUNK_BYTES;
            let from = Span::new(first, chunk_end + self.core.compaction.overhangs.take_bytes(first));
            let bytes = marks.count_bytes(Span::new(first, chunk_end)) + (from.end - chunk_end);
            let to = Span::at(placement.place(first, bytes), bytes);
            assert!(to.start <= first, "objects only slide down");

            let mut target =
                self.core.arena.base().encode(to.start).bits().wrapping_sub(self.marked_words_before(first));
            for cell in (first.align_down(CELL_BYTES).0..chunk_end.0).step_by(CELL_BYTES).map(Address) {
                self.target(cell).store(target, Ordering::Relaxed);
                target = target.wrapping_add(marks.bits(cell).count_ones());
            }
            if to != from {
                self.first_moved = self.first_moved.min(first);
            }
            match self.moves.last_mut() {
                Some(last)
                    if last.to.end == to.start && last.to.bytes() < MOVE_BYTES && last.from.start >= space.start =>
                {
                    (last.from.end, last.to.end) = (from.end, to.end);
                }
                _ => self.moves.push(Move { from, to, done: AtomicBool::new(false) }),
            }
            first = marks.next_set(Span::new(from.end, space.end));
        }
    }

    #[inline(always)]
    fn update(&self, slot: &Slot) {
        let Some(address) = slot.get().map(|object| self.core.arena.base().decode(object)) else { return };
        if address >= self.first_moved {
            slot.set(Ref::from_bits(
                self.target(address).load(Ordering::Relaxed).wrapping_add(self.marked_words_before(address)),
            ));
        }
    }

    fn update_roots(&self, world: &dyn World, workers: usize) {
        let update_all = |slots: &[Slot]| slots.iter().for_each(|slot| self.update(slot));
        let root_tasks = world.root_tasks();
        self.core.workers.for_each(workers, root_tasks + 1, &|task| {
            if task < root_tasks {
                world.visit_roots(task, &mut { update_all });
            } else {
                world.visit_weak_roots(&mut { update_all });
                update_all(self.core.arena.shapes().holders());
            }
        });
    }

    /// Visits the stretches of adjacent live objects in `span`.
    #[inline(always)]
    fn for_each_stretch(&self, span: Span, mut visit: impl FnMut(Span)) {
        let mut start = span.start;
        while start < span.end {
            let end = self.core.marks.next_clear(Span::new(start, span.end));
            visit(Span::new(start, end));
            start = self.core.marks.next_set(Span::new(end, span.end));
        }
    }

    fn perform(&self, index: usize) {
        let this = &self.moves[index];
        with_popcount(
            #[inline(always)]
            || self.update_objects(this),
        );
        // Moves are started in order, so those whose objects are in the way will finish without waiting for this one.
        let earlier = &self.moves[..index];
        let in_the_way = earlier[earlier.partition_point(|other| other.from.end <= this.to.start)..].iter();
        for other in in_the_way.take_while(|other| other.from.start < this.to.end) {
            let mut waits = 0;
            while !other.done.load(Ordering::Acquire) {
                back_off(&mut waits);
            }
        }
        let mut to = this.to.start;
        self.for_each_stretch(this.from, |stretch| {
            if stretch.start != to {
                self.core.arena.slide(stretch, to);
            }
            to = to + stretch.bytes();
        });
        this.done.store(true, Ordering::Release);
    }

    /// Updates the references in a move's objects where they now are, and lists the objects where they will be.
    #[inline(always)]
    fn update_objects(&self, this: &Move) {
        let (arena, shapes) = (&self.core.arena, self.core.arena.shapes());
        let mut to = this.to.start;
        self.for_each_stretch(
            this.from,
            #[inline(always)]
            |stretch| {
                let mut address = stretch.start;
                while address < stretch.end {
                    let object = arena.object_at(address);
                    let shape = shapes.get(object.shape());
                    let bytes = shapes.size_with(object, shape);
                    shapes.for_each_slot(
                        object,
                        shape,
                        #[inline(always)]
                        |slot| self.update(slot),
                    );
                    if to < self.indexed.end {
                        self.core.starts.record(Span::at(to, bytes), this.to);
                    }
                    (address, to) = (address + bytes, to + bytes);
                }
            },
        );
    }
}
