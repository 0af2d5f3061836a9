//! Writing a recipe while a graph is built.

use std::collections::BTreeMap;

use merapi_archive::{append, encode};
use merapi_bytecode::{Index, Instr, InvokeKind};
use merapi_classloader::{ClassRef, MethodRef, Symbol};

use super::{ClassName, Classes, Heading, Ingredients, MethodName, MethodUse, Notes, SiteNote};
use crate::{Heat, MethodFacts, SiteFacts, Task};

#[derive(Default)]
struct MethodTrace {
    heat: Option<Heat>,
    is_counted: bool,
    sites: BTreeMap<Index, SiteFacts>,
}

/// What the builder has been told, and has found.
#[derive(Default)]
pub(crate) struct Trace {
    classes: Vec<ClassRef>,
    selections: Vec<(MethodRef, ClassRef)>,
    methods: Vec<(MethodRef, MethodTrace)>,
}

impl Trace {
    fn method(&mut self, method: MethodRef) -> &mut MethodTrace {
        let position = self.methods.iter().rposition(|known| known.0 == method).unwrap_or_else(|| {
            self.class(method.class);
            self.methods.push((method, MethodTrace::default()));
            self.methods.len() - 1
        });
        &mut self.methods[position].1
    }

    pub fn class(&mut self, class: ClassRef) {
        if !self.classes.contains(&class) {
            self.classes.push(class);
        }
    }

    pub fn selection(&mut self, resolved: MethodRef, receiver: ClassRef) {
        if !self.selections.contains(&(resolved, receiver)) {
            self.class(resolved.class);
            self.selections.push((resolved, receiver));
        }
    }

    pub fn count_in(&mut self, method: MethodRef) {
        self.method(method).is_counted = true;
    }

    /// The first answer stands, though the program runs on, so that the recipe gives this very graph.
    pub fn heat(&mut self, method: MethodRef, ask: impl FnOnce() -> Heat) -> Heat {
        *self.method(method).heat.get_or_insert_with(ask)
    }

    /// As [`Trace::heat`].
    pub fn site(&mut self, method: MethodRef, at: Index, ask: impl FnOnce() -> SiteFacts) -> SiteFacts {
        let facts = self.method(method).sites.entry(at).or_insert_with(ask).clone();
        facts.classes.iter().for_each(|&(class, _)| self.class(class));
        facts
    }

    /// The recipe of a graph that has just been built.
    pub fn finish(self, task: Task, facts: MethodFacts) -> Vec<u8> {
        let classes: Classes =
            self.classes.iter().map(|class| (ClassName::of(class), class.is_initialized())).collect();
        let name_both = |&(method, class)| Some((MethodName::of(method)?, ClassName::of(class)));
        let selections = self.selections.iter().filter_map(name_both).collect();
        let (methods, notes): (_, Vec<Notes>) = self.methods.into_iter().filter_map(describe).unzip();
        let heading = Heading { loop_header: task.loop_header, tier: task.tier };
        let mut recipe = encode(&(heading, classes, Ingredients { facts, selections, methods }));
        notes.iter().for_each(|notes| append(&mut recipe, &encode(notes)));
        recipe
    }
}

fn describe((method, trace): (MethodRef, MethodTrace)) -> Option<(MethodUse, Notes)> {
    let (name, code) = (MethodName::of(method)?, method.translated()?);
    let (mut entries, mut call_sites) = (Vec::new(), Vec::new());
    for (&at, _) in trace.sites.iter().filter(|(_, facts)| !facts.is_unreached) {
        match code.instrs()[usize::from(at)] {
            Instr::Invoke { kind: InvokeKind::Dynamic, site, .. } => call_sites.push(site),
            instr => entries.extend(instr.pool_index()),
        }
        entries.extend(code.handlers_at(at).map(|handler| handler.class));
    }
    entries.sort_unstable();
    entries.dedup();
    entries.retain(|&index| method.pool.resolved(index).is_some());
    call_sites.retain(|&site| method.pool.outcome(Symbol::CallSite(method.index, site)).is_some());
    let note = |(at, facts): (Index, SiteFacts)| {
        let classes = facts.classes.iter().map(|&(class, share)| (ClassName::of(class), share)).collect();
        SiteNote { at, facts, classes }
    };
    let sites = trace.sites.into_iter().filter(|(_, facts)| *facts != SiteFacts::default()).map(note).collect();
    Some((MethodUse { name, is_counted: trace.is_counted, entries, call_sites }, Notes { heat: trace.heat, sites }))
}
