//! A semispace collector: the program fills one half of the heap, and a collection copies what is alive to the other.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use merapi_launcher::gc_shared::{
    BumpSpace, Discovered, HeapCore, Report, SoftPolicy, Tracer, allocate_buffered, update_weak_roots,
};
use merapi_launcher::memory::{
    Address, AllocationError, Allocator, Cause, Collector, ConfigError, Description, HeapContext, Host, Mutator,
    Object, PAGE_BYTES, Pool, Ref, ShapeKind, Slot, Span, Usage, World,
};

struct Semispace {
    core: HeapCore,
    halves: [BumpSpace; 2],
    /// Which half holds the objects.
    active: AtomicUsize,
}

pub fn semispace(context: HeapContext) -> Result<Arc<dyn Collector>, ConfigError> {
    let (half, initial) = (context.config.max_bytes / 2 / PAGE_BYTES * PAGE_BYTES, context.config.starting_bytes() / 2);
    // SAFETY: only this collector uses the core.
    let core = unsafe { HeapCore::new(context, 2 * half, 1, 1) }?;
    let halves = [0, half].map(|offset| BumpSpace::new(Span::at(core.arena.span().start + offset, half), 0));
    halves[0].resize(&core.arena, initial);
    Ok(Arc::new(Semispace { core, halves, active: AtomicUsize::new(0) }))
}

impl Semispace {
    fn space(&self) -> &BumpSpace {
        &self.halves[self.active.load(Relaxed)]
    }

    /// In a pause: copies what is alive, and says whether that leaves room for `bytes` more.
    fn flip(&self, world: &dyn World, cause: Cause, soft: SoftPolicy, bytes: usize) -> bool {
        let core = &self.core;
        core.record(self, world, Report::new(core.next_id(), "Full", Some(cause), Some(0)), |_| {
            core.retire_buffers(world);
            let (from, to) = (self.space(), &self.halves[1 - self.active.load(Relaxed)]);
            to.resize(&core.arena, to.reserved().bytes());
            let mut copier = Copier { core, from: from.used(), to, scanned: to.reserved().start, soft };
            let mut discovered = Discovered::default();
            for task in 0..world.root_tasks() {
                world.visit_roots(task, &mut |slots| slots.iter().for_each(|slot| copier.follow(slot)));
            }
            copier.scan(&mut discovered);
            discovered.process(core, world, &mut copier);
            update_weak_roots(core.arena.shapes().holders(), |mirror| copier.survivor(mirror));
            core.arena.recycle_shapes();

            to.resize(&core.arena, (3 * to.used().bytes() + bytes).max(core.config.starting_bytes() / 2));
            from.set_top(from.reserved().start);
            self.active.fetch_xor(1, Relaxed);
            to.room() >= bytes
        })
    }
}

/// Cheney's algorithm: the copies that have yet to be scanned are the queue.
struct Copier<'a> {
    core: &'a HeapCore,
    from: Span,
    to: &'a BumpSpace,
    scanned: Address,
    soft: SoftPolicy,
}

impl Copier<'_> {
    fn follow(&self, slot: &Slot) {
        let (arena, Some(reference)) = (&self.core.arena, slot.get()) else { return };
        slot.set(self.survivor(reference).or_else(|| {
            let object = arena.object(reference);
            let bytes = arena.extent(object).bytes();
            let place = self.to.allocate(bytes).expect("the halves are equally large");
            Some(arena.move_object(object, Span::at(place, bytes)))
        }));
    }

    fn scan(&mut self, discovered: &mut Discovered) {
        let (arena, shapes) = (&self.core.arena, self.core.arena.shapes());
        while self.scanned < self.to.used().end {
            let object = arena.object_at(self.scanned);
            let shape = shapes.get(object.shape());
            shapes.for_each_field(object, shape, |slot| self.follow(slot));
            shapes.slot_run(object, shape).iter().for_each(|slot| self.follow(slot));
            // An instance keeps its class loaded.
            shapes.holders().get(object.shape().0 as usize).inspect(|holder| self.follow(holder));
            if shape.kind() == ShapeKind::Reference && !discovered.note(self.core, object, self.soft) {
                self.follow(shapes.referent(object));
            }
            self.scanned = arena.extent(object).end;
        }
    }
}

impl Tracer for Copier<'_> {
    fn survivor(&self, object: Ref) -> Option<Ref> {
        let arena = &self.core.arena;
        if self.from.contains(arena.base().decode(object)) { arena.forwardee(object) } else { Some(object) }
    }

    fn resurrect(&mut self, referent: &'static Slot, discovered: &mut Discovered) {
        self.follow(referent);
        self.scan(discovered);
    }
}

// SAFETY: memory is handed out zeroed and once, and objects move only in a pause, which updates every reference.
unsafe impl Collector for Semispace {
    fn describe(&self) -> Description {
        Description { max_bytes: self.space().reserved().bytes(), ..self.core.description("Semispace") }
    }

    fn detach(&self, mutator: &Mutator) {
        mutator.retire_buffer();
    }

    fn allocate(&self, host: &dyn Host, mutator: &Mutator, bytes: usize) -> Result<Address, AllocationError> {
        let core = &self.core;
        let take = |least, desired| self.space().take_zeroed(&core.arena, least, desired);
        let allocate = |_| allocate_buffered(core, mutator, bytes, self.space().capacity() / 32, take);
        core.allocate_or_collect(host, allocate, |world| {
            let makes_room = |soft| self.flip(world, Cause::AllocationFailure, soft, bytes);
            let has_room = makes_room(core.soft_policy(world)) || makes_room(SoftPolicy::CLEAR_ALL);
            if has_room { Ok(false) } else { Err(AllocationError::HeapSpace) }
        })
    }

    fn collect(&self, host: &dyn Host, cause: Cause) {
        self.core
            .pause(host, "Collect", |world| _ = self.flip(world, cause, self.core.soft_policy_for(world, cause), 0));
    }

    fn pools(&self) -> Vec<Pool> {
        let (space, initial) = (self.space(), self.core.config.starting_bytes() / 2);
        let (used, committed, max) = (space.used().bytes(), space.capacity(), Some(space.reserved().bytes()));
        vec![Pool { name: "Semispace", young: false, usage: Usage { initial, used, committed, max } }]
    }

    fn pool_of(&self, _: Address) -> usize {
        0
    }

    fn for_each_object(&self, _: &dyn World, visit: &mut dyn FnMut(Object)) {
        self.core.arena.walk(self.space().used(), visit);
    }
}
