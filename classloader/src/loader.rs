//! The VM's side of a class loader: a name space of classes and packages.

use std::sync::OnceLock;

use ahash::{HashMap, RandomState};
use dashmap::DashMap;
use parking_lot::RwLock;

use crate::{Arena, ClassRef, LinkError, Module, ModuleInfo, ModuleRef, Package, RootCell, names};

/// A loader, which lives in its own arena.
pub type LoaderRef = &'static Loader;

/// What a loader is trusted with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoaderKind {
    /// The VM's own loader.
    Boot,
    /// The loader of the JDK's other modules.
    Platform,
    /// The built-in loader of the class path.
    Application,
    /// Holds one accessor class that reflection generated, which skips verification and access checks.
    Reflection,
    /// Any other.
    User,
}

/// The classes that a loader has defined or initiated, and its modules.
pub struct Loader {
    /// What the loader is trusted with.
    pub kind: LoaderKind,
    /// How messages name it, such as `'app'`.
    pub description: String,
    /// How messages name its parent, unless it is one of the built-in loaders.
    pub parent_description: Option<String>,
    /// Where its metadata lives.
    pub arena: &'static Arena,
    /// The module of its classes that are in no named one.
    pub unnamed_module: Module,
    /// The `java.lang.ClassLoader`, which the boot loader lacks.
    pub object: OnceLock<RootCell>,
    pub(crate) dictionary: DashMap<&'static [u8], ClassRef, RandomState>,
    pub(crate) packages: RwLock<HashMap<&'static [u8], &'static Package>>,
    modules: RwLock<Vec<ModuleRef>>,
}

impl Loader {
    pub(crate) fn new(kind: LoaderKind, description: String, parent_description: Option<String>) -> LoaderRef {
        let arena = Arena::new(!matches!(kind, LoaderKind::Reflection | LoaderKind::User));
        let loader = arena.keep(Loader {
            kind,
            description,
            parent_description,
            arena,
            unnamed_module: Module::new(None),
            object: OnceLock::new(),
            dictionary: DashMap::with_hasher_and_shard_amount(RandomState::new(), 2),
            packages: RwLock::default(),
            modules: RwLock::default(),
        });
        arena.set_loader(loader);
        loader
    }

    /// Whether this is the boot loader.
    pub fn is_boot(&self) -> bool {
        self.kind == LoaderKind::Boot
    }

    /// Whether this loader's classes are the JDK's own, whose internal annotations count.
    pub fn is_privileged(&self) -> bool {
        matches!(self.kind, LoaderKind::Boot | LoaderKind::Platform)
    }

    /// The class that this loader is recorded as having defined or initiated under `name`.
    pub fn find(&self, name: &[u8]) -> Option<ClassRef> {
        self.dictionary.get(name).map(|entry| *entry)
    }

    /// Every class that [`Loader::find`] would give.
    pub fn initiated_classes(&self) -> Vec<ClassRef> {
        self.dictionary.iter().map(|entry| *entry).collect()
    }

    /// The package of one of this loader's named modules.
    pub fn package(&self, name: &[u8]) -> Option<&'static Package> {
        self.packages.read().get(name).copied()
    }

    /// One of this loader's named modules.
    pub fn module(&self, name: &str) -> Option<ModuleRef> {
        self.modules.read().iter().copied().find(|module| module.name() == Some(name))
    }

    pub(crate) fn declare_module(&self, name: &str) -> ModuleRef {
        let mut modules = self.modules.write();
        modules.iter().copied().find(|module| module.name() == Some(name)).unwrap_or_else(|| {
            modules.push(self.arena.keep(Module::new(Some(name.to_owned()))));
            modules[modules.len() - 1]
        })
    }

    /// Defines a named module with its packages, whose names are in internal form.
    pub fn define_module(&self, name: &str, info: ModuleInfo, packages: &[Vec<u8>]) -> Result<ModuleRef, LinkError> {
        let mut table = self.packages.write();
        if self.module(name).is_some_and(|module| module.info().is_some()) {
            return Err(LinkError::illegal_state(format!("Module {name} is already defined")));
        }
        if let Some(taken) = packages.iter().find_map(|package| table.get(package.as_slice())) {
            let other = taken.module.name().unwrap_or_default();
            return Err(LinkError::illegal_state(format!(
                "Package {taken} for module {name} is already in another module, {other}, defined to the class loader"
            )));
        }
        let is_listed =
            |class: &ClassRef| class.loader == self && packages.iter().any(|package| package == class.package_name());
        if let Some(class) =
            self.dictionary.iter().map(|entry| *entry).filter(|class| class.module().name().is_none()).find(is_listed)
        {
            return Err(LinkError::illegal_state(format!(
                "Package {} for module {name} is already in the unnamed module defined to the class loader",
                names::external(class.package_name())
            )));
        }
        let module = self.declare_module(name);
        module.info.get_or_init(|| info);
        table.extend(packages.iter().map(|name| self.new_package(name, module)).map(|package| (package.name, package)));
        Ok(module)
    }

    pub(crate) fn new_package(&self, name: &[u8], module: ModuleRef) -> &'static Package {
        self.arena.keep(Package::new(self.arena.copy(name), module))
    }

    /// This loader's named modules.
    pub fn modules(&self) -> Vec<ModuleRef> {
        self.modules.read().clone()
    }

    /// The module to which a class of this name belongs when this loader defines it.
    pub fn module_of(&'static self, class_name: &[u8]) -> ModuleRef {
        self.package(names::package_of(class_name)).map_or(&self.unnamed_module, |package| package.module)
    }
}

impl PartialEq for Loader {
    fn eq(&self, other: &Loader) -> bool {
        std::ptr::eq(self, other)
    }
}
