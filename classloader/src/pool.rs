//! The run-time constant pool: what each symbolic reference resolved to (JVMS 5.1).
#![allow(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use ahash::HashMap;
use merapi_classfile::{BootstrapMethod, ClassFile};
use parking_lot::Mutex;

use crate::revision::Revisions;
use crate::{CachedFile, ClassRef, FieldRef, Link, MethodRef, RootCell};

/// A call that `java.lang.invoke` linked: `method` runs with `appendix` as an extra, last argument.
pub struct LinkedCall {
    /// The adapter to call, a static method.
    pub method: MethodRef,
    /// A root that holds the appendix, if there is one.
    pub appendix: Option<RootCell>,
}

/// What a constant-pool entry resolved to.
#[derive(Clone, Copy)]
pub enum Resolved {
    /// A class, interface or array class.
    Class(ClassRef),
    /// A field.
    Field(FieldRef),
    /// A method.
    Method(MethodRef),
    /// A signature-polymorphic method or a dynamic call site.
    Call(&'static LinkedCall),
    /// A root that holds a string, a method type or handle, or a dynamic constant, which may be null or a box.
    Object(RootCell),
}

/// Something that is resolved once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// A constant-pool entry.
    Entry(u16),
    /// An `invokedynamic` instruction: its method's position in the class, and its site number there.
    CallSite(u16, u16),
    /// The class's own linking, which is recorded only if it fails.
    Linking,
    /// The class's own initialisation, which is recorded only if it fails.
    Initialization,
}

/// A `LinkageError` that every later attempt to resolve the same symbol repeats.
pub struct Failure {
    /// A root that holds the error first thrown.
    pub error: RootCell,
}

/// One version of a class's file, and the state of its symbolic references.
pub struct RuntimePool {
    /// The class whose pool this is.
    pub class: ClassRef,
    /// The class file.
    pub file: &'static ClassFile<'static>,
    /// The file's place in the start-up cache.
    pub cached: Option<&'static CachedFile>,
    /// Tagged pointers. Many classes never run any code, so the table is made on first use.
    entries: OnceLock<&'static [AtomicUsize]>,
    rare: Mutex<HashMap<Symbol, Result<Resolved, &'static Failure>>>,
    bootstrap_methods: OnceLock<Vec<BootstrapMethod<'static>>>,
    /// In a class's first pool, once an agent has redefined the class.
    pub(crate) revisions: Link<Revisions>,
}

/// Every pointer stored is 4-aligned and below 2^56, so its kind goes in the top byte.
const TAG_SHIFT: u32 = 56;

impl RuntimePool {
    pub(crate) fn new(class: ClassRef, file: &'static ClassFile<'static>, cached: Option<CachedFile>) -> RuntimePool {
        RuntimePool {
            class,
            file,
            cached: cached.map(|cached| class.arena.keep(cached)),
            entries: OnceLock::new(),
            rare: Mutex::default(),
            bootstrap_methods: OnceLock::new(),
            revisions: Link::default(),
        }
    }

    /// What entry `index` resolved to, if it has.
    #[inline]
    pub fn resolved(&self, index: u16) -> Option<Resolved> {
        let word = self.entries.get()?.get(usize::from(index))?.load(Ordering::Acquire);
        let address = word & ((1 << TAG_SHIFT) - 1);
        // SAFETY: `encode` made the word from a reference of the type that the tag names.
        unsafe {
            match word >> TAG_SHIFT {
                1 => Some(Resolved::Class(&*(address as *const _))),
                2 => Some(Resolved::Field(&*(address as *const _))),
                3 => Some(Resolved::Method(&*(address as *const _))),
                4 => Some(Resolved::Call(&*(address as *const _))),
                5 => Some(Resolved::Object(&*(address as *const _))),
                _ => None,
            }
        }
    }

    /// The class that entry `index` resolved to, if it has.
    #[inline]
    pub fn resolved_class(&self, index: u16) -> Option<ClassRef> {
        match self.resolved(index)? {
            Resolved::Class(class) => Some(class),
            _ => None,
        }
    }

    /// How the resolution of `symbol` ended, if it has.
    pub fn outcome(&self, symbol: Symbol) -> Option<Result<Resolved, &'static Failure>> {
        self.entry_outcome(symbol).or_else(|| self.rare.lock().get(&symbol).copied())
    }

    fn entry_outcome(&self, symbol: Symbol) -> Option<Result<Resolved, &'static Failure>> {
        let Symbol::Entry(index) = symbol else { return None };
        self.resolved(index).map(Ok)
    }

    /// Records how the resolution of `symbol` ended, unless another thread came first. Returns what holds.
    pub fn settle(
        &self,
        symbol: Symbol,
        outcome: Result<Resolved, &'static Failure>,
    ) -> Result<Resolved, &'static Failure> {
        let mut rare = self.rare.lock();
        if let Some(earlier) = self.entry_outcome(symbol).or_else(|| rare.get(&symbol).copied()) {
            return earlier;
        }
        let entries = self
            .entries
            .get_or_init(|| self.class.arena.keep_all((0..self.file.pool.count()).map(|_| AtomicUsize::new(0))));
        match (symbol, outcome) {
            (Symbol::Entry(index), Ok(resolved)) if usize::from(index) < entries.len() => {
                entries[usize::from(index)].store(encode(resolved), Ordering::Release);
            }
            _ => drop(rare.insert(symbol, outcome)),
        }
        outcome
    }

    /// An entry of the `BootstrapMethods` attribute.
    pub fn bootstrap_method(&self, index: u16) -> Option<&BootstrapMethod<'static>> {
        let read = || self.file.attributes.bootstrap_methods(&self.file.pool).unwrap_or_default();
        self.bootstrap_methods.get_or_init(read).get(usize::from(index))
    }
}

fn encode(resolved: Resolved) -> usize {
    fn tagged<T>(tag: usize, target: &'static T) -> usize {
        tag << TAG_SHIFT | target as *const T as usize
    }
    match resolved {
        Resolved::Class(class) => tagged(1, class),
        Resolved::Field(field) => tagged(2, field),
        Resolved::Method(method) => tagged(3, method),
        Resolved::Call(call) => tagged(4, call),
        Resolved::Object(root) => tagged(5, root),
    }
}
