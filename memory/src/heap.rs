//! A heap as its program sees it: a collector, its shapes and its events.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::background::Background;
use crate::idle::IdleWatch;
use crate::layout::{REF_BYTES, align_object, array_bytes};
use crate::{
    Address, AllocationError, Barrier, Cause, Collector, ConfigError, Description, Events, HeapBase, HeapConfig,
    HeapContext, Host, Mutator, Object, Ref, ShapeId, ShapeKind, ShapeTable, Step, Usage,
};

/// A garbage-collected heap. Whatever takes a [`Host`] may collect, and so move every object.
pub struct Heap {
    context: HeapContext,
    collector: Arc<dyn Collector>,
    description: Description,
    background: Arc<Background>,
    idle_watch: IdleWatch,
    /// Counts allocations while a flag forces collections at intervals.
    stressed_allocations: AtomicU64,
    detached_bytes: AtomicU64,
}

impl Heap {
    /// Makes a heap with the collector that `constructor` builds.
    pub fn new(
        config: HeapConfig,
        constructor: impl FnOnce(HeapContext) -> Result<Arc<dyn Collector>, ConfigError>,
    ) -> Result<Self, ConfigError> {
        config.validate()?;
        let context =
            HeapContext { config, shapes: Arc::new(ShapeTable::new()?), events: Arc::default(), allocator: None };
        let collector = constructor(context.clone())?;
        let description = collector.describe();
        Ok(Self {
            context,
            collector,
            description,
            background: Arc::default(),
            idle_watch: IdleWatch::default(),
            stressed_allocations: AtomicU64::new(0),
            detached_bytes: AtomicU64::new(0),
        })
    }

    /// The sizes and policies that the heap was made with.
    pub fn config(&self) -> &HeapConfig {
        &self.context.config
    }

    /// The heap's shapes.
    #[inline(always)]
    pub fn shapes(&self) -> &Arc<ShapeTable> {
        &self.context.shapes
    }

    /// Where to listen to the collector.
    pub fn events(&self) -> &Events {
        &self.context.events
    }

    /// The collector, for its pools and its object walk.
    pub fn collector(&self) -> &dyn Collector {
        &*self.collector
    }

    /// The collector's properties.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// The address that references count from.
    #[inline(always)]
    pub fn base(&self) -> HeapBase {
        self.description.base
    }

    /// What stores must do.
    #[inline(always)]
    pub fn barrier(&self) -> Barrier {
        self.description.barrier
    }

    /// Makes the state for one thread, which must [`Self::attach`] it before use.
    pub fn new_mutator(&self) -> Mutator {
        let Description { base, barrier, card_table, ref hooks, .. } = self.description;
        Mutator::new(base, barrier, card_table, hooks.clone())
    }

    /// Readies a mutator. No pause may be under way, and every later one must list the mutator.
    pub fn attach(&self, mutator: &Mutator) {
        self.collector.attach(mutator);
    }

    /// Ends a mutator's use of the heap. No pause may be under way.
    pub fn detach(&self, mutator: &Mutator) {
        self.collector.detach(mutator);
        self.detached_bytes.fetch_add(mutator.allocated_bytes(), Ordering::Relaxed);
    }

    /// The bytes that mutators which have been detached allocated.
    pub fn detached_bytes(&self) -> u64 {
        self.detached_bytes.load(Ordering::Relaxed)
    }

    /// Makes an instance, or a `Reference`, with all its fields zero.
    #[inline]
    pub fn new_instance(&self, host: &dyn Host, mutator: &Mutator, shape: ShapeId) -> Result<Ref, AllocationError> {
        let layout = self.shapes().get(shape);
        assert!(matches!(layout.kind(), ShapeKind::Instance | ShapeKind::Reference));
        let address = self.allocate(host, mutator, layout.fixed_bytes())?;
        // SAFETY: the memory is fresh, and of the shape's size.
        unsafe { Object::init_instance(address, shape) };
        Ok(self.base().encode(address))
    }

    /// Makes an array of zeroes or nulls.
    #[inline]
    pub fn new_array(
        &self,
        host: &dyn Host,
        mutator: &Mutator,
        shape: ShapeId,
        length: u32,
    ) -> Result<Ref, AllocationError> {
        let layout = self.shapes().get(shape);
        assert!(matches!(layout.kind(), ShapeKind::PrimitiveArray | ShapeKind::RefArray));
        let address = self.allocate(host, mutator, array_bytes(length, layout.element_shift()))?;
        // SAFETY: the memory is fresh, and of the array's size.
        unsafe { Object::init_array(address, shape, length) };
        Ok(self.base().encode(address))
    }

    /// Makes a mirror of `bytes` in all, whose statics begin with `static_refs` references.
    pub fn new_mirror(
        &self,
        host: &dyn Host,
        mutator: &Mutator,
        shape: ShapeId,
        bytes: u32,
        static_refs: u32,
    ) -> Result<Ref, AllocationError> {
        let fields = self.shapes().mirror_fields(shape);
        let bytes = align_object(bytes as usize);
        assert!(self.shapes().get(shape).fixed_bytes() + static_refs as usize * REF_BYTES <= bytes);
        let address = self.allocate(host, mutator, bytes)?;
        // SAFETY: the memory is fresh and holds the instance part. The header comes last, for concurrent scans.
        unsafe {
            let mirror = Object::at(address);
            mirror.word(fields.size as usize).store(bytes as u32, Ordering::Relaxed);
            mirror.word(fields.static_refs as usize).store(static_refs, Ordering::Relaxed);
            Object::init_instance(address, shape);
        }
        Ok(self.base().encode(address))
    }

    #[inline]
    fn allocate(&self, host: &dyn Host, mutator: &Mutator, bytes: usize) -> Result<Address, AllocationError> {
        mutator.try_allocate(bytes).map_or_else(|| self.allocate_slow(host, mutator, bytes), Ok)
    }

    #[cold]
    fn allocate_slow(&self, host: &dyn Host, mutator: &Mutator, bytes: usize) -> Result<Address, AllocationError> {
        self.force_collections(host);
        // Starting the thread may stop this one at a safepoint, so it cannot wait until there is an unmade object.
        self.wake_background(host);
        self.collector.allocate(host, mutator, bytes)
    }

    fn force_collections(&self, host: &dyn Host) {
        let stress = self.config().stress;
        if stress.collects_at_allocations() {
            let count = self.stressed_allocations.fetch_add(1, Ordering::Relaxed) + 1;
            if count.is_multiple_of(stress.full_collection.into()) {
                self.collector.collect(host, Cause::ForcedFull);
            } else if count.is_multiple_of(stress.young_collection.into()) {
                self.collector.collect(host, Cause::ForcedYoung);
            }
        }
    }

    /// Collects, as `cause` asks.
    pub fn collect(&self, host: &dyn Host, cause: Cause) {
        if !(cause == Cause::Explicit && self.config().disable_explicit) {
            self.collector.collect(host, cause);
            self.wake_background(host);
        }
    }

    /// Takes one concurrent step, for a host that starts no background thread.
    pub fn concurrent_step(&self, host: &dyn Host) -> Step {
        self.collector.concurrent_step(host)
    }

    fn wake_background(&self, host: &dyn Host) {
        self.idle_watch.start_if_due(host, &self.context, &self.collector);
        if self.collector.has_concurrent_work() {
            self.background.wake(host, &self.collector);
        }
    }

    /// The whole heap's use: what `Runtime`'s `totalMemory`, `freeMemory` and `maxMemory` derive from.
    pub fn usage(&self) -> Usage {
        let total = Usage { max: Some(self.description.max_bytes), ..Usage::default() };
        self.collector.pools().iter().fold(total, |total, pool| Usage {
            initial: total.initial + pool.usage.initial,
            used: total.used + pool.usage.used,
            committed: total.committed + pool.usage.committed,
            ..total
        })
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        self.background.close();
    }
}
