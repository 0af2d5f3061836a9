//! Run-time modules and their packages (JVMS 5.3.6).

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use borsh::{BorshDeserialize, BorshSerialize};
use parking_lot::RwLock;
use smallvec::SmallVec;

use crate::{RootCell, names};

/// A module, which lives in its loader's arena.
pub type ModuleRef = &'static Module;

/// What `Module`'s constructor tells the VM about a named module.
#[derive(Clone, Debug, Default, BorshSerialize, BorshDeserialize)]
pub struct ModuleInfo {
    /// The version, if it has one.
    pub version: Option<String>,
    /// The URL that it came from, if known.
    pub location: Option<String>,
    /// An open module exports every package.
    pub is_open: bool,
}

/// A named module, or a loader's unnamed one.
pub struct Module {
    /// Never reused, so that lists of modules outlive the unloading of their members.
    pub(crate) id: u64,
    name: Option<String>,
    pub(crate) info: OnceLock<ModuleInfo>,
    pub(crate) reads: RwLock<Audience>,
    /// The `java.lang.Module`. An unnamed module's is in its loader's `unnamedModule` field, but for the boot loader's.
    pub object: OnceLock<RootCell>,
}

/// Which modules a module reads, or a package is exported to.
#[derive(Clone, Copy)]
pub enum Modules {
    /// Just this one.
    One(ModuleRef),
    /// Every unnamed module.
    AllUnnamed,
    /// Every module.
    All,
}

#[derive(Default)]
pub(crate) struct Audience {
    pub(crate) all: bool,
    pub(crate) all_unnamed: bool,
    pub(crate) ids: SmallVec<[u64; 2]>,
}

impl Audience {
    fn add(&mut self, modules: Modules) {
        match modules {
            Modules::One(module) if self.ids.contains(&module.id) => {}
            Modules::One(module) => self.ids.push(module.id),
            Modules::AllUnnamed => self.all_unnamed = true,
            Modules::All => self.all = true,
        }
    }

    fn includes(&self, module: &Module) -> bool {
        self.all || (self.all_unnamed && module.name.is_none()) || self.ids.contains(&module.id)
    }
}

impl Module {
    pub(crate) fn new(name: Option<String>) -> Module {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        Module { id, name, info: OnceLock::new(), reads: RwLock::default(), object: OnceLock::new() }
    }

    /// `None` for an unnamed module.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// `None` for an unnamed module, and for `java.base` until the module system defines it.
    pub fn info(&self) -> Option<&ModuleInfo> {
        self.info.get()
    }

    /// Lets this module read `others`.
    pub fn add_reads(&self, others: Modules) {
        self.reads.write().add(others);
    }

    /// Whether code here may name the exported classes of `other`.
    pub fn reads(&self, other: &Module) -> bool {
        self.name.is_none() || self == other || other.name() == Some("java.base") || self.reads.read().includes(other)
    }
}

impl PartialEq for Module {
    fn eq(&self, other: &Module) -> bool {
        self.id == other.id
    }
}

impl std::fmt::Display for Module {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.name {
            Some(name) => write!(out, "module {name}"),
            None => write!(out, "unnamed module @0x{:08x}", self.id),
        }
    }
}

/// A package of a named module.
pub struct Package {
    /// In internal form, such as `java/lang`.
    pub name: &'static [u8],
    /// The module that contains it.
    pub module: ModuleRef,
    pub(crate) exports: RwLock<Audience>,
}

impl Package {
    pub(crate) fn new(name: &'static [u8], module: ModuleRef) -> Package {
        Package { name, module, exports: RwLock::default() }
    }

    /// Exports the package to `modules` as well.
    pub fn export(&self, modules: Modules) {
        self.exports.write().add(modules);
    }

    /// Whether `module` may name the package's public classes.
    pub fn is_exported_to(&self, module: &Module) -> bool {
        self.module == module
            || self.module.info().is_some_and(|info| info.is_open)
            || self.exports.read().includes(module)
    }
}

impl std::fmt::Display for Package {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&names::external(self.name))
    }
}
