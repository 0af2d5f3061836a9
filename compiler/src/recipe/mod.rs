//! Compilations in the start-up cache.
//!
//! A *recipe* is what one compilation was told by the profile, and which classes and resolved entries it found. A later
//! run follows it as soon as those are there again, long before the method is hot. It builds the graph afresh, so a
//! recipe is only a hint and can never make code wrong; but the graph comes out the same, and so the back end finds its
//! machine code in the cache.

mod book;
mod follow;
mod trace;

pub(crate) use book::{Book, Shelf};
use borsh::{BorshDeserialize, BorshSerialize};
pub(crate) use follow::Guide;
use merapi_bytecode::Index;
use merapi_classloader::{ClassRef, MethodRef};
use merapi_memory::ShapeId;
use merapi_runtime::Vm;
pub(crate) use trace::Trace;

use crate::{Heat, MethodFacts, Share, SiteFacts, Tier};

/// A class, by the id that the cache keeps for it and a part of its fingerprint.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
struct ClassName(u32, u32);

impl ClassName {
    fn of(class: ClassRef) -> ClassName {
        ClassName(class.id.0, class.fingerprint as u32)
    }

    fn find(self, vm: &Vm) -> Option<ClassRef> {
        vm.registry.recognize(ShapeId(self.0), self.1)
    }
}

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
struct MethodName(ClassName, u16);

impl MethodName {
    /// `None` for a method that no class file declares.
    fn of(method: MethodRef) -> Option<MethodName> {
        let is_declared = method.class.methods().get(usize::from(method.index)) == Some(method);
        is_declared.then(|| MethodName(ClassName::of(method.class), method.index))
    }

    fn find(self, vm: &Vm) -> Option<MethodRef> {
        self.0.find(vm)?.methods().get(usize::from(self.1))
    }
}

/// How a recipe starts: enough to tell that its time has not come.
#[derive(BorshSerialize, BorshDeserialize)]
struct Heading {
    loop_header: Option<Index>,
    tier: Tier,
}

/// What follows the [`Heading`]: each class that the compilation met, and whether it was initialised.
type Classes = Vec<(ClassName, bool)>;

/// What follows the [`Classes`]. Each of `methods` then has its [`Notes`], as a byte string.
#[derive(BorshSerialize, BorshDeserialize)]
struct Ingredients {
    facts: MethodFacts,
    /// Interface methods, each with a class in which it had been selected.
    selections: Vec<(MethodName, ClassName)>,
    methods: Vec<MethodUse>,
}

#[derive(BorshSerialize, BorshDeserialize)]
struct MethodUse {
    name: MethodName,
    /// Whether the code adds to the interpreter's counts for it.
    is_counted: bool,
    /// The entries of its constant pool that were resolved.
    entries: Vec<u16>,
    /// Its `invokedynamic` sites that were linked.
    call_sites: Vec<u16>,
}

/// What the profile said about one method.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Notes {
    pub heat: Option<Heat>,
    /// In order, and only where there was something to say.
    sites: Vec<SiteNote>,
}

#[derive(BorshSerialize, BorshDeserialize)]
struct SiteNote {
    at: Index,
    facts: SiteFacts,
    classes: Vec<(ClassName, Share)>,
}

impl Notes {
    /// The facts about an instruction. A class that has no instance yet counts among the others.
    pub fn site(&self, vm: &Vm, at: Index) -> SiteFacts {
        let Ok(position) = self.sites.binary_search_by_key(&at, |site| site.at) else { return SiteFacts::default() };
        let mut facts = self.sites[position].facts.clone();
        for &(name, share) in &self.sites[position].classes {
            match name.find(vm).filter(|class| crate::profile::has_instances(class)) {
                Some(class) => facts.classes.push((class, share)),
                None => facts.other_classes = facts.other_classes.max(share),
            }
        }
        facts
    }
}
