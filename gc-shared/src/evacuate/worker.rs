//! One worker's part in an evacuation: the copying loop.

use merapi_memory::layout::{REF_SHIFT, align_object};
use merapi_memory::{Allocator, Header, HeaderCell, HeapBase, Object, Ref, Shape, ShapeKind, ShapeTable, Slot, Span};

use super::buffer::CopyBuffer;
use super::task::Task;
use super::{Evacuated, EvacuationPlan, Run};
use crate::cpu::prefetch;
use crate::references::Discovered;
use crate::work_pool::{Pipeline, WorkPool, push_near_fields};
use crate::{HeapCore, RefRange};

/// How many elements of an array one task scans.
const SLICE: usize = 512;
const LARGEST_BUFFER_BYTES: usize = 32 << 10;
/// A buffer with more than this fraction free is kept when an object does not fit in it.
const WASTE_DIVISOR: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Destination {
    Survivor,
    Old,
}

pub(super) struct Worker<'a, P> {
    run: &'a Run<'a, P>,
    core: &'a HeapCore,
    /// Copies of the core's, which are one load nearer.
    base: HeapBase,
    shapes: &'a ShapeTable,
    plan: &'a P,
    relevant: RefRange,
    pool: &'a WorkPool<Task>,
    /// Whether other workers may be forwarding the same objects.
    shared: bool,
    tenuring_threshold: u32,
    stack: Vec<Task>,
    /// By [`Destination`].
    buffers: [CopyBuffer; 2],
    buffer_bytes: usize,
    /// By [`Destination`]: the smallest request that it has refused.
    refused_bytes: [usize; 2],
    discovered: Discovered,
    outcome: Evacuated,
}

impl<'a, P: EvacuationPlan> Worker<'a, P> {
    pub(super) fn new(run: &'a Run<'a, P>, pool: &'a WorkPool<Task>, shared: bool) -> Self {
        let evacuation = run.evacuation;
        pool.join();
        Self {
            run,
            core: evacuation.core,
            base: evacuation.core.arena.base(),
            shapes: evacuation.core.arena.shapes(),
            plan: &evacuation.plan,
            relevant: evacuation.plan.relevant(),
            pool,
            shared,
            tenuring_threshold: evacuation.tenuring_threshold,
            stack: Vec::with_capacity(1024),
            buffers: Default::default(),
            buffer_bytes: align_object(evacuation.survivor_bytes / (16 * evacuation.workers))
                .clamp(256, LARGEST_BUFFER_BYTES),
            refused_bytes: [usize::MAX; 2],
            discovered: Discovered::default(),
            outcome: Evacuated::default(),
        }
    }

    /// Helps the other workers until all are done.
    pub(super) fn finish(mut self) -> (Evacuated, Discovered) {
        while self.pool.refill(&mut self.stack) {
            self.drain();
        }
        for destination in [Destination::Survivor, Destination::Old] {
            self.replace_buffer(destination, CopyBuffer::default());
        }
        (self.outcome, self.discovered)
    }

    #[inline(always)]
    fn object(&self, reference: Ref) -> Object {
        self.core.arena.object_at(self.base.decode(reference))
    }

    pub(super) fn visit_roots(&mut self, slots: &[Slot]) {
        for slot in slots {
            if let Some(object) = slot.get().filter(|&object| self.plan.is_condemned(object)) {
                slot.set(Some(self.forward_root(object)));
            }
        }
    }

    #[inline(never)]
    fn forward_root(&mut self, object: Ref) -> Ref {
        self.forward(object)
    }

    pub(super) fn scan_cards(&mut self, runs: &[Span]) {
        let core = self.core;
        for run in core.prefetching(runs) {
            core.scan_cards(
                run,
                self.relevant,
                #[inline(always)]
                |slot| self.visit(slot),
            );
        }
    }

    /// Takes note of a slot in the heap.
    #[inline(always)]
    pub(super) fn visit(&mut self, slot: &'static Slot) {
        if self.relevant.holds(slot) {
            self.stack.push(Task::slot(slot));
        }
    }

    #[inline(never)]
    pub(super) fn drain(&mut self) {
        let (base, Some(mut pipeline)) = (self.base, Pipeline::over(&self.stack)) else { return };
        let prefetch_target =
            |task: Task| prefetch(base.0 + ((Ref::to_bits(task.first().get()) as usize) << REF_SHIFT));
        while let Some(task) = pipeline.next(&mut self.stack, prefetch_target) {
            match task.as_run() {
                None => self.update(task.first()),
                Some(slots) => self.scan_slots(slots),
            }
            self.pool.share(&mut self.stack);
        }
    }

    #[inline(always)]
    fn update(&mut self, slot: &Slot) {
        let Some(mut object) = slot.get() else { return };
        if self.plan.is_condemned(object) {
            object = self.forward(object);
            slot.set(Some(object));
        }
        self.plan.remember(slot, object);
    }

    /// Where a condemned object is from now on. The first worker to ask moves it.
    #[inline(always)]
    fn forward(&mut self, reference: Ref) -> Ref {
        let object = self.object(reference);
        let header = object.header();
        if header.is_forwarded() {
            return header.forwardee(reference);
        }
        let shape = self.shapes.get(header.shape());
        let bytes = self.shapes.size_with(object, shape);
        let stays_young = u32::from(header.age()) < self.tenuring_threshold && !self.plan.is_old(reference);
        // Each destination has its own copy of the code, so that no address waits for the choice.
        let destination = if stays_young && bytes < self.refused_bytes[Destination::Survivor as usize] {
            if let Some(to) = self.buffers[Destination::Survivor as usize].peek(bytes) {
                return self.copy(reference, header, shape, to, Destination::Survivor);
            }
            Destination::Survivor
        } else {
            if let Some(to) = self.buffers[Destination::Old as usize].peek(bytes) {
                return self.copy(reference, header, shape, to, Destination::Old);
            }
            Destination::Old
        };
        self.forward_slowly(reference, header, bytes, destination)
    }

    /// Copies an object to the top of a buffer, and keeps the copy unless another worker forwards the object first.
    #[inline(always)]
    fn copy(&mut self, reference: Ref, header: Header, shape: Shape, to: Span, destination: Destination) -> Ref {
        let arena = &self.core.arena;
        let (object, copy, moved) = (self.object(reference), arena.object_at(to.start), self.base.encode(to.start));
        // Claiming first keeps the atomic operation from waiting for the copy's stores. Nobody else reads the copy yet.
        if let Err(winner) = self.install(reference, header, header.forwarded_to(moved)) {
            return winner;
        }
        arena.copy_body(object.address(), to.start, to.bytes());
        let buffer = &mut self.buffers[destination as usize];
        buffer.commit(to.bytes());
        if destination == Destination::Survivor {
            copy.set_header(header.aged());
            self.outcome.bytes_by_age[usize::from(header.aged().age())] += to.bytes();
        } else {
            copy.set_header(header);
            self.core.starts.record(to, buffer.span);
        }
        if shape.has_only_near_fields() {
            // The values come from the original, whose loads need not wait for the copying.
            let (relevant, in_copy) =
                (self.relevant, |slot: &Slot| arena.slot_at(to.start + (slot.address() - object.address())));
            push_near_fields(&mut self.stack, object, shape, |slot| (Task::slot(in_copy(slot)), relevant.holds(slot)));
        } else {
            self.scan(moved);
        }
        moved
    }

    #[inline(always)]
    fn install(&self, reference: Ref, header: Header, forwarding: Header) -> Result<(), Ref> {
        let object = self.object(reference);
        if self.shared {
            return object.forward(reference, header, forwarding);
        }
        object.set_header(forwarding);
        Ok(())
    }

    /// Finds room for an object that does not fit in its buffer, or else leaves it in place.
    #[cold]
    fn forward_slowly(&mut self, reference: Ref, header: Header, bytes: usize, first_choice: Destination) -> Ref {
        let shape = self.shapes.get(header.shape());
        for destination in [Destination::Survivor, Destination::Old].into_iter().skip(first_choice as usize) {
            let index = destination as usize;
            if let Some(to) = self.buffers[index].peek(bytes) {
                return self.copy(reference, header, shape, to, destination);
            }
            let keep_buffer = self.buffers[index].room() > self.buffer_bytes / WASTE_DIVISOR;
            if !keep_buffer {
                self.replace_buffer(destination, CopyBuffer::default());
            }
            let desired = if keep_buffer { bytes } else { bytes.max(self.buffer_bytes) };
            if let Some(span) = self.take_memory(destination, bytes, desired) {
                let kept = std::mem::replace(&mut self.buffers[index], CopyBuffer::new(span));
                let moved = self.copy(reference, header, shape, Span::at(span.start, bytes), destination);
                if keep_buffer {
                    self.replace_buffer(destination, kept);
                }
                return moved;
            }
        }
        if let Err(winner) = self.install(reference, header, header.self_forwarded()) {
            return winner;
        }
        self.outcome.stranded.push(reference);
        self.scan(reference);
        reference
    }

    fn space(&self, destination: Destination) -> &'a dyn Allocator {
        match destination {
            Destination::Survivor => self.plan.survivor_space(),
            Destination::Old => self.plan.old_space(),
        }
    }

    fn take_memory(&mut self, destination: Destination, least: usize, desired: usize) -> Option<Span> {
        let index = destination as usize;
        let possible = least < self.refused_bytes[index] && self.run.may_take_memory();
        let span = possible.then(|| self.space(destination).refill(least, desired)).flatten();
        if span.is_none() {
            self.refused_bytes[index] = self.refused_bytes[index].min(least);
            self.outcome.survivors_overflowed |= destination == Destination::Survivor;
        }
        span.inspect(|&span| self.core.arena.before_writing(span))
    }

    fn replace_buffer(&mut self, destination: Destination, buffer: CopyBuffer) {
        let filled = std::mem::replace(&mut self.buffers[destination as usize], buffer).retire(self.space(destination));
        match destination {
            _ if filled.is_empty() => {}
            Destination::Survivor => self.outcome.survivor_spans.push(filled),
            Destination::Old => {
                self.outcome.promoted_bytes += filled.bytes();
                self.plan.promoted(filled);
            }
        }
    }

    #[inline(never)]
    fn scan(&mut self, reference: Ref) {
        let (object, shapes) = (self.object(reference), self.shapes);
        let shape = shapes.get(object.shape());
        shapes.for_each_field(object, shape, |slot| self.visit(slot));
        if shape.kind() == ShapeKind::Reference {
            return self.scan_referent(reference, object);
        }
        match shapes.slot_run(object, shape) {
            slots if slots.len() <= SLICE => self.scan_slots(slots),
            slots => self.stack.extend(slots.chunks(SLICE).rev().map(Task::run)),
        }
    }

    fn scan_referent(&mut self, reference: Ref, object: Object) {
        let shapes = self.shapes;
        let slot = shapes.referent(object);
        let at_risk = slot.get().is_some_and(|referent| self.plan.is_condemned(referent));
        if !(at_risk && self.discovered.discover(shapes, object, reference, self.run.soft)) {
            self.visit(slot);
        }
    }

    /// Goes backwards, so that the elements come off the stack, and are laid out, in order.
    #[inline(never)]
    fn scan_slots(&mut self, slots: &'static [Slot]) {
        self.relevant.for_each_backwards(slots, |slot| self.visit(slot));
    }
}
