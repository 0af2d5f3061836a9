//! Which compiled code relies on which facts about the loaded classes and call sites.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ahash::HashMap;
use merapi_classloader::{Arena, Assumption, ClassRef};
use parking_lot::Mutex;

use crate::call_sites::CallSites;
use crate::{Thread, Watch};

/// The code cache's own name for a piece of code. It may be told of one that it has already dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeId(pub u64);

/// The assumptions of all installed code.
#[derive(Default)]
pub struct Dependencies {
    dependents: Mutex<HashMap<Assumption, Vec<CodeId>>>,
    /// Locked after `dependents`.
    pub(crate) call_sites: Mutex<CallSites>,
    /// Held, from a safe region, until a new class's victims are gone: another class that would have ended the same
    /// assumptions must not appear before that.
    invalidating: Mutex<()>,
    pub(crate) has_redefined: AtomicBool,
}

impl Dependencies {
    /// If all the assumptions and watches still hold, records them and runs `install`, which must not block, before
    /// anything can end one. Says whether it did.
    pub fn install(&self, code: CodeId, assumptions: &[Assumption], watches: &[Watch], install: impl FnOnce()) -> bool {
        let (mut dependents, mut call_sites) = (self.dependents.lock(), self.call_sites.lock());
        // Code that was begun before the first redefinition does not say which methods it contains.
        let names_methods = || assumptions.iter().any(|assumption| matches!(assumption, Assumption::NotReplaced(_)));
        let valid = assumptions.iter().all(|assumption| assumption.holds())
            && watches.iter().all(|&watch| call_sites.holds(watch))
            && (!self.has_redefined.load(SeqCst) || names_methods());
        if valid {
            assumptions.iter().for_each(|&assumption| dependents.entry(assumption).or_default().push(code));
            watches.iter().for_each(|&watch| call_sites.record(watch, code));
            install();
        }
        valid
    }

    pub(crate) fn forget(&self, is_dead: &dyn Fn(&Arena) -> bool) {
        self.dependents.lock().retain(|assumption, _| !is_dead(assumption.subject().arena));
        self.call_sites.lock().forget(is_dead);
    }
}

impl Thread {
    /// Enters a new class in the hierarchy, and invalidates the code that it proves wrong.
    pub(crate) fn join_hierarchy(&mut self, class: ClassRef) {
        self.end_assumptions(|| class.join_hierarchy());
    }

    /// Invalidates the code that relies on the assumptions that `end` ends and returns.
    pub(crate) fn end_assumptions(&mut self, end: impl FnOnce() -> Vec<Assumption>) {
        self.invalidate_in_turn(|dependencies| {
            let mut dependents = dependencies.dependents.lock();
            end().iter().filter_map(|ended| dependents.remove(ended)).flatten().collect()
        });
    }

    pub(crate) fn invalidate_in_turn(&mut self, take_victims: impl FnOnce(&Dependencies) -> Vec<CodeId>) {
        let vm = self.vm();
        let invalidating = &vm.dependencies.invalidating;
        let _turn = invalidating.try_lock().unwrap_or_else(|| self.blocking(|| invalidating.lock()));
        let victims = take_victims(&vm.dependencies);
        if let Some(code) = vm.code_cache().filter(|_| !victims.is_empty()) {
            code.invalidate(self, &victims);
        }
    }
}
