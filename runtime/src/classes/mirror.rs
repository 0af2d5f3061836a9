//! The Java objects that stand for classes, loaders and modules, and what they keep alive.
#![allow(unsafe_code)]

use merapi_classloader::{Arena, ClassRef, LoaderKind, LoaderRef, ModuleRef, RootCell};

use crate::{Global, Handle, Obj, Result, Root, Thread, Weak};

/// A root for `object` that lasts as long as `arena`: strong in a permanent one, else weak.
fn cell_in(arena: &'static Arena, object: Obj<'_>) -> RootCell {
    if arena.is_permanent() { arena.keep(Global::new(object)).0.cell } else { arena.keep(Weak::new(object)).0.cell }
}

impl Thread {
    /// The `java.lang.Class` of a class.
    #[inline]
    pub fn mirror(&self, class: ClassRef) -> Obj<'_> {
        // SAFETY: collectors update a mirror's cell, and clear it only when nothing can name the class any more.
        class.mirror.get().and_then(|cell| unsafe { self.read_weak(cell) }).expect("a loaded class has a mirror")
    }

    pub(crate) fn create_mirror(&mut self, class: ClassRef, protection_domain: Option<&Root>) -> Result<Handle> {
        let (heap, known) = (self.vm().heap(), self.known());
        let bytes = class.mirror_bytes.max(known.class.instance_bytes);
        let made = self.try_allocating(|host, thread| {
            heap.new_mirror(host, thread.mutator(), known.class.id, bytes, class.static_references)
        });
        let handle = made.map_err(|error| self.throw_out_of_heap(error))?;
        let mirror = self.get(&handle);
        mirror.set(known.mirror_class, std::ptr::from_ref(class) as i64);
        mirror.set_ref(known.mirror_loader, self.loader_object(class.loader));
        mirror.set_ref(known.mirror_module, self.module_object(class));
        if let Some(domain) = protection_domain {
            mirror.set_ref("protectionDomain", self.get(domain));
        }
        if let Some((modifiers, primitive)) = known.class.field("modifiers").zip(known.class.field("primitive")) {
            mirror.set(modifiers, class.modifiers());
            mirror.set(primitive, class.is_primitive());
        }
        class.mirror.set(Some(if class.arena.is_permanent() {
            cell_in(class.arena, mirror)
        } else {
            heap.shapes().set_holder(class.id, mirror.reference());
            &heap.shapes().holders()[class.id.0 as usize]
        }));
        Ok(handle)
    }

    /// The `java.lang.ClassLoader` of a loader; `None` for the boot loader.
    pub fn loader_object(&self, loader: LoaderRef) -> Option<Obj<'_>> {
        // SAFETY: the cell is in a root table.
        unsafe { self.read_weak(loader.object.get()?) }
    }

    /// The VM's side of a `java.lang.ClassLoader`; the boot loader for `None`.
    pub fn loader_of(&self, object: Option<Obj<'_>>) -> LoaderRef {
        let (vm, field) = (self.vm(), self.known().loader_data);
        let Some(object) = object else { return vm.registry.boot };
        // SAFETY: the VM alone writes the field, with a loader that stays for as long as this object is reachable.
        let recorded = || unsafe { (object.get::<i64>(field) as *const merapi_classloader::Loader).as_ref() };
        recorded().unwrap_or_else(|| {
            let _turn = vm.unloadables.creating_loader.lock();
            recorded().unwrap_or_else(|| {
                let loader = self.new_loader(object);
                object.set(field, std::ptr::from_ref(loader) as i64);
                loader
            })
        })
    }

    fn new_loader(&self, object: Obj<'_>) -> LoaderRef {
        let class = object.class();
        let kind = match class.name {
            _ if !class.loader.is_boot() => LoaderKind::User,
            b"jdk/internal/loader/ClassLoaders$PlatformClassLoader" => LoaderKind::Platform,
            b"jdk/internal/loader/ClassLoaders$AppClassLoader" => LoaderKind::Application,
            b"jdk/internal/reflect/DelegatingClassLoader" => LoaderKind::Reflection,
            _ => LoaderKind::User,
        };
        let describe = |loader: Obj<'_>| {
            loader.get_ref("nameAndId").map_or_else(|| loader.class().to_string(), Obj::to_rust_string)
        };
        let registry = &self.vm().registry;
        let parent = object.get_ref("parent").map_or_else(|| registry.boot.description.clone(), describe);
        let loader = registry.new_loader(kind, describe(object), (kind == LoaderKind::User).then_some(parent));
        let cell = loader.object.get_or_init(|| cell_in(loader.arena, object));
        if !loader.arena.is_permanent() {
            self.vm().unloadables.add(loader.arena, Some(cell));
            self.vm().unloadables.count_loader();
        }
        loader
    }

    /// The `java.lang.Module` of a class, unless the module system has yet to define it.
    fn module_object(&self, class: ClassRef) -> Option<Obj<'_>> {
        self.bound_module_object(class.module()).or_else(|| self.loader_object(class.loader)?.get_ref("unnamedModule"))
    }

    /// The `java.lang.Module` that [`Thread::bind_module`] tied to a module.
    pub fn bound_module_object(&self, module: ModuleRef) -> Option<Obj<'_>> {
        // SAFETY: the cell is in a root table.
        unsafe { self.read_weak(module.object.get()?) }
    }

    /// The VM's side of a `java.lang.Module`; `None` for a named one that has not been defined.
    pub fn module_of(&self, object: Obj<'_>) -> Option<ModuleRef> {
        // SAFETY: the VM alone writes the field, with a module that stays for as long as this object is reachable.
        let named = unsafe { (object.get::<i64>("vmModule") as *const merapi_classloader::Module).as_ref() };
        named.or_else(|| {
            object.get_ref("name").is_none().then(|| &self.loader_of(object.get_ref("loader")).unnamed_module)
        })
    }

    /// Ties a `java.lang.Module` to a module of `loader` that has just been defined, or to the boot loader's unnamed
    /// one. The boot classes that were loaded before get it too.
    pub fn bind_module(&mut self, loader: LoaderRef, module: ModuleRef, object: &Root) -> Result<()> {
        if let Some(owner) = self.loader_object(loader).filter(|_| !loader.arena.is_permanent()).map(Obj::handle) {
            self.keep_alive(&owner, object)?;
        }
        let object = self.get(object);
        object.set("vmModule", std::ptr::from_ref(module) as i64);
        module.object.get_or_init(|| cell_in(loader.arena, object));
        if module == self.vm().registry.java_base {
            let earlier = self.vm().registry.classes().into_iter().filter(|class| class.module() == module);
            earlier.for_each(|class| self.mirror(class).set_ref(self.known().mirror_module, object));
        }
        Ok(())
    }

    /// Keeps `object` reachable for as long as `owner`, a mirror or a class loader, is.
    pub fn keep_alive(&mut self, owner: &Root, object: &Root) -> Result<()> {
        let link = self.new_array_of(self.known().object, 2)?;
        let (owner, link) = (self.get(owner), self.get(&link));
        link.set_element(0, self.get(object));
        loop {
            let rest = owner.get_ref("vmKeptAlive");
            link.set_element(1, rest);
            let (slot, rest) = (owner.slot("vmKeptAlive"), rest.map(Obj::reference));
            if self.mutator().compare_exchange(owner.raw(), slot, rest, Some(link.reference())) == rest {
                return Ok(());
            }
        }
    }

    /// A root that holds `object` for as long as `class` is loaded, without keeping the class loaded.
    pub fn class_constant(&mut self, class: ClassRef, object: Option<&Root>) -> Result<RootCell> {
        let Some(object) = object else { return Ok(class.arena.keep(merapi_memory::Slot::default())) };
        // A string leads to no loader, so it can be held strongly.
        if self.get(object).class() == self.known().string {
            return Ok(class.arena.keep(Global::new(self.get(object))).0.cell);
        }
        if !class.arena.is_permanent() {
            self.keep_alive(&self.mirror(class).handle(), object)?;
        }
        Ok(cell_in(class.arena, self.get(object)))
    }
}
