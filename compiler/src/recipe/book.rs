//! One method's recipes: those that an earlier run left, and those for the next.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use merapi_archive::{Cache, Key, Section, decode, decode_bytes, encode};
use merapi_bytecode::Index;
use merapi_classloader::MethodRef;
use merapi_runtime::Thread;
use parking_lot::Mutex;

use super::{Guide, Heading, MethodName, Notes};
use crate::{Task, Tier};

const RECIPES: Section = "methods' compilations";

/// How many recipes a method keeps for its start, and for each loop. An older one can be followed sooner.
const RECIPES_PER_ENTRY: usize = 3;

/// Where the recipes for one set of compiler options are.
pub(crate) struct Shelf {
    pub cache: &'static Cache,
    pub options: Key,
}

impl Shelf {
    fn key(&self, method: MethodRef) -> Option<Key> {
        let file = MethodName::of(method).and(method.pool.cached)?;
        Some(Key::of(&[self.options.bytes(), file.key.bytes(), &method.index.to_le_bytes()]))
    }
}

struct Page {
    heading: Heading,
    recipe: Cow<'static, [u8]>,
    /// Whether this run may still follow it: it has neither done so, nor made or followed a newer one.
    is_open: bool,
}

#[derive(Default)]
struct Pages {
    /// Oldest first.
    list: Vec<Page>,
    is_read: bool,
    is_changed: bool,
}

#[derive(Default)]
pub(crate) struct Book {
    pages: Mutex<Pages>,
    /// How much the method has to have run before its recipes are tried again.
    next_try: AtomicU32,
    /// What a recipe said about the method, whose interpreted runs may since have been too few to say it again.
    remembered: Mutex<&'static [u8]>,
}

impl Pages {
    fn read(&mut self, shelf: &Shelf, method: MethodRef) -> &mut Vec<Page> {
        if !std::mem::replace(&mut self.is_read, true) {
            let mut piece = shelf.key(method).and_then(|key| shelf.cache.get(RECIPES, key)).unwrap_or_default();
            let page = || {
                let recipe = decode_bytes(&mut piece)?;
                Some(Page { heading: decode(&mut &*recipe)?, recipe: recipe.into(), is_open: true })
            };
            self.list = std::iter::from_fn(page).collect();
        }
        &mut self.list
    }

    fn close(&mut self, loop_header: Option<Index>, up_to: usize) {
        let own = self.list[..up_to].iter_mut().filter(|page| page.heading.loop_header == loop_header);
        own.for_each(|page| page.is_open = false);
    }
}

impl Book {
    /// The entries that have recipes to try, each time that `work`, which measures the method's runs, has doubled.
    pub fn due(&self, shelf: &Shelf, method: MethodRef, work: u32) -> Vec<Option<Index>> {
        if work < self.next_try.load(Relaxed) {
            return Vec::new();
        }
        let mut pages = self.pages.lock();
        let open = pages.read(shelf, method).iter().filter(|page| page.is_open);
        let mut entries: Vec<_> = open.map(|page| page.heading.loop_header).collect();
        entries.sort_unstable();
        entries.dedup();
        self.next_try.store(if entries.is_empty() { u32::MAX } else { work.saturating_mul(2) }, Relaxed);
        entries
    }

    /// The newest recipe that is ready, of the task's tier or a higher one.
    pub fn follow(&self, shelf: &Shelf, thread: &mut Thread, task: Task) -> Option<Guide> {
        let suits = |Heading { loop_header, tier }: &Heading| *loop_header == task.loop_header && *tier >= task.tier;
        let stored = |page: &Page| match page.recipe {
            Cow::Borrowed(recipe) if page.is_open && suits(&page.heading) => Some(recipe),
            _ => None,
        };
        let recipes: Vec<_> = self.pages.lock().read(shelf, task.method).iter().filter_map(stored).collect();
        let (recipe, guide) =
            recipes.into_iter().rev().find_map(|recipe| Some((recipe, Guide::prepare(thread, recipe)?)))?;
        let mut pages = self.pages.lock();
        let position = pages.list.iter().position(|page| std::ptr::eq(&*page.recipe, recipe));
        pages.close(task.loop_header, position.map_or(0, |position| position + 1));
        Some(guide)
    }

    /// Adds the recipe of a compilation that followed none.
    pub fn add(&self, shelf: &Shelf, Task { method, loop_header, tier }: Task, recipe: Vec<u8>) {
        let mut pages = self.pages.lock();
        let list = pages.read(shelf, method);
        // A quick recipe that came last would hide an optimised one that is merely not ready yet.
        let is_better = |page: &Page| page.heading.loop_header == loop_header && page.heading.tier > tier;
        let position = list.iter().position(is_better).unwrap_or(list.len());
        list.insert(position, Page { heading: Heading { loop_header, tier }, recipe: recipe.into(), is_open: false });
        pages.close(loop_header, position);
        let own: Vec<usize> =
            (0..pages.list.len()).filter(|&at| pages.list[at].heading.loop_header == loop_header).collect();
        if own.len() > RECIPES_PER_ENTRY {
            // The first quick one is the soonest to be ready.
            let keeps_first = pages.list[own[0]].heading.tier == Tier::Quick;
            pages.list.remove(own[usize::from(keeps_first)]);
        }
        pages.is_changed = true;
    }

    /// Gives the cache the method's recipes, if there is a new one.
    pub fn store(&self, shelf: &Shelf, method: MethodRef) {
        let mut pages = self.pages.lock();
        if let Some(key) = std::mem::take(&mut pages.is_changed).then(|| shelf.key(method)).flatten() {
            shelf.cache.put(
                RECIPES,
                key,
                pages.list.iter().flat_map(|page| encode(&*page.recipe)).collect::<Vec<u8>>(),
            );
        }
    }

    /// Keeps the fullest notes that any recipe has on the method.
    pub(super) fn remember(&self, notes: &'static [u8]) {
        let mut remembered = self.remembered.lock();
        *remembered = std::cmp::max_by_key(*remembered, notes, |notes| notes.len());
    }

    pub fn remembered(&self) -> Option<Notes> {
        let mut notes = *self.remembered.lock();
        (!notes.is_empty()).then(|| decode(&mut notes))?
    }
}
