//! Getting ready to follow a recipe.

use merapi_archive::{decode, decode_bytes};
use merapi_classloader::{ClassRef, ClassState, MethodRef, Symbol};
use merapi_runtime::{Handle, Thread};

use super::{Classes, Heading, Ingredients, MethodUse, Notes};
use crate::{MethodFacts, Record, Tier};

/// A recipe whose classes and entries are all there.
pub(crate) struct Guide {
    pub tier: Tier,
    pub facts: MethodFacts,
    methods: Vec<(MethodRef, Notes)>,
    _keeps_classes: Vec<Handle>,
}

impl Guide {
    /// Translates the recipe's methods and resolves its entries. `None` if it is too early for any of that.
    pub(super) fn prepare(thread: &mut Thread, mut recipe: &'static [u8]) -> Option<Guide> {
        let vm = thread.vm();
        let (Heading { tier, .. }, classes): (Heading, Classes) = decode(&mut recipe)?;
        let ready = |(name, was_initialized): (super::ClassName, bool)| {
            name.find(vm).filter(|class| class.is_initialized() || !was_initialized)
        };
        let classes: Vec<ClassRef> = classes.into_iter().map(ready).collect::<Option<_>>()?;
        let unloadable = classes.into_iter().filter(|class| !class.arena.is_permanent());
        let keeps_classes = unloadable.map(|class| thread.mirror(class).handle()).collect();
        let Ingredients { facts, selections, methods } = decode(&mut recipe)?;
        let methods: Vec<MethodRef> = methods.iter().map(|used| prepare_method(thread, used)).collect::<Option<_>>()?;
        for (resolved, receiver) in selections {
            thread.select_early(resolved.find(vm)?, receiver.find(vm)?).then_some(())?;
        }
        let with_notes = |method| {
            let mut notes = decode_bytes(&mut recipe)?;
            Record::of(method).book.remember(notes);
            Some((method, decode(&mut notes)?))
        };
        let methods = methods.into_iter().map(with_notes).collect::<Option<_>>()?;
        Some(Guide { tier, facts, methods, _keeps_classes: keeps_classes })
    }

    pub fn notes(&self, method: MethodRef) -> Option<&Notes> {
        self.methods.iter().find_map(|(known, notes)| (*known == method).then_some(notes))
    }
}

fn prepare_method(thread: &mut Thread, used: &MethodUse) -> Option<MethodRef> {
    // Code that has not been verified is not translated.
    let method = used.name.find(thread.vm()).filter(|method| method.class.state() != ClassState::Loaded)?;
    let is_linked = |&site| matches!(method.pool.outcome(Symbol::CallSite(method.index, site)), Some(Ok(_)));
    let is_ready = used.call_sites.iter().all(is_linked)
        && used.entries.iter().all(|&index| thread.resolve_early(method.pool, index))
        && method.code().is_ok();
    if is_ready && used.is_counted {
        thread.vm().parts.engine.start_counting(thread, method);
    }
    is_ready.then_some(method)
}
