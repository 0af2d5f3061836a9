//! Every loader and class of one VM.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Arc, OnceLock};

use ahash::HashMap;
use merapi_memory::layout::MAX_SHAPES;
use merapi_memory::{ConfigError, ShapeId, ShapeTable, Table};
use parking_lot::Mutex;

use crate::constraints::Constraints;
use crate::{
    Arena, ClassRef, Dispatch, EntryPoints, LinkError, Linker, Loader, LoaderKind, LoaderRef, MethodRef, ModuleRef,
    StableIds,
};

/// The loaders and classes of one VM.
pub struct Registry {
    /// The VM's own loader.
    pub boot: LoaderRef,
    /// The module that exists before the module system does.
    pub java_base: ModuleRef,
    pub(crate) shapes: Arc<ShapeTable>,
    pub(crate) entries: EntryPoints,
    /// The size of a `java.lang.Class`, after which a mirror's statics start.
    pub(crate) mirror_bytes: OnceLock<u32>,
    pub(crate) linker_methods: Mutex<HashMap<(Linker, Vec<u8>), MethodRef>>,
    pub(crate) arenas: Mutex<Vec<&'static Arena>>,
    pub(crate) next_hidden_id: AtomicU64,
    pub(crate) stable_ids: OnceLock<StableIds>,
    table: &'static [Dispatch],
    constraints: Constraints,
    published: AtomicU64,
    unloaded: AtomicU64,
}

impl Registry {
    /// A registry with just the boot loader, whose classes get their shapes in `shapes`.
    pub fn new(shapes: Arc<ShapeTable>, entries: EntryPoints) -> Result<Registry, ConfigError> {
        let boot = Loader::new(LoaderKind::Boot, "'bootstrap'".to_owned(), None);
        Ok(Registry {
            boot,
            java_base: boot.declare_module("java.base"),
            shapes,
            entries,
            mirror_bytes: OnceLock::new(),
            linker_methods: Mutex::default(),
            arenas: Mutex::new(vec![boot.arena]),
            next_hidden_id: AtomicU64::new(1),
            stable_ids: OnceLock::new(),
            table: boot.arena.keep(Table::<Dispatch>::new(MAX_SHAPES)?),
            constraints: Constraints::default(),
            published: AtomicU64::new(0),
            unloaded: AtomicU64::new(0),
        })
    }

    /// The dispatch table, by shape id. It never moves.
    #[inline]
    pub fn table(&self) -> &'static [Dispatch] {
        self.table
    }

    /// The class with this id.
    #[inline]
    pub fn class(&self, id: ShapeId) -> Option<ClassRef> {
        self.table.get(id.0 as usize)?.class()
    }

    /// Adds a loader.
    pub fn new_loader(&self, kind: LoaderKind, description: String, parent_description: Option<String>) -> LoaderRef {
        let loader = Loader::new(kind, description, parent_description);
        self.arenas.lock().push(loader.arena);
        loader
    }

    /// Every arena.
    pub fn arenas(&self) -> Vec<&'static Arena> {
        self.arenas.lock().clone()
    }

    /// The bytes that all arenas hold.
    pub fn metadata_bytes(&self) -> usize {
        self.arenas.lock().iter().map(|arena| arena.bytes()).sum()
    }

    /// Every published class.
    pub fn classes(&self) -> Vec<ClassRef> {
        let all = self.arenas().into_iter().flat_map(Arena::classes);
        all.filter(|class| class.is_published()).collect()
    }

    /// How many classes and interfaces have ever been published, and how many of those have been unloaded.
    pub fn counts(&self) -> (u64, u64) {
        (self.published.load(Relaxed), self.unloaded.load(Relaxed))
    }

    /// Makes a new class, which has its mirror, known. Returns it, or the class of that name that came first.
    pub fn publish(&self, class: ClassRef) -> Result<ClassRef, LinkError> {
        let winner = match class.component {
            Some(component) => component.array_class.publish(class),
            None if class.is_hidden() || class.is_primitive() => class,
            None => self.record(class.loader, class)?,
        };
        if winner == class {
            class.is_published.store(true, Release);
            self.published.fetch_add(class.pool().is_some().into(), Relaxed);
        }
        Ok(winner)
    }

    /// Records `loader` as an initiating loader of `class`. Returns the class that it then has under that name.
    pub fn record(&self, loader: LoaderRef, class: ClassRef) -> Result<ClassRef, LinkError> {
        self.constraints.record(loader, class)
    }

    /// Makes two loaders agree on every class in a descriptor. The error is the name of one on which they differ.
    pub fn constrain(&self, descriptor: &[u8], first: LoaderRef, second: LoaderRef) -> Result<(), String> {
        self.constraints.impose(descriptor, first, second)
    }

    /// Frees arenas and their classes.
    ///
    /// # Safety
    /// No frame, code, live object or surviving class refers to anything in them, and no other thread is running.
    #[allow(unsafe_code)]
    pub unsafe fn unload(&self, dead: &[&'static Arena]) {
        let addresses: ahash::HashSet<usize> = dead.iter().map(|&arena| std::ptr::from_ref(arena).addr()).collect();
        let is_dead = |arena: &Arena| addresses.contains(&std::ptr::from_ref(arena).addr());
        self.arenas.lock().retain(|arena| !is_dead(arena));
        self.constraints.forget(|loader| is_dead(loader.arena));
        for class in dead.iter().flat_map(|arena| arena.classes()) {
            class.leave_hierarchy();
            class.dispatch.clear();
            self.shapes.release(class.id);
            self.unloaded.fetch_add((class.pool().is_some() && class.is_published()).into(), Relaxed);
        }
        for &arena in dead {
            // SAFETY: the caller vouches for everything outside the registry, which has just forgotten the arena.
            unsafe { Arena::release(arena) };
        }
    }
}
