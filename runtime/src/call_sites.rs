//! Which compiled code takes the target of a mutable call site for a constant.
//!
//! A site is known by its identity hash, so one that has none has never been watched. Sites that share a hash merely
//! invalidate each other's code.
#![allow(unsafe_code)]

use std::sync::atomic::{Ordering::SeqCst, fence};

use ahash::HashMap;
use merapi_classloader::{Arena, ClassRef};

use crate::{CodeId, Obj, Root, Thread};

/// A site that has changed this often while it was watched would cost more in compilations than it gains.
const MOST_CHANGES: u8 = 4;

/// Stands for a call site's target as of some moment, until it changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watch {
    hash: u32,
    number: u64,
}

#[derive(Default)]
struct Site {
    /// The number of the watch on its present target, if there is one.
    watch: Option<u64>,
    changes: u8,
    /// The code that relies on the watch.
    code: Vec<CodeId>,
    /// The classes of the methods that have asked for a watch. The site is forgotten with the last of them.
    users: Vec<ClassRef>,
}

#[derive(Default)]
pub(crate) struct CallSites {
    by_hash: HashMap<u32, Site>,
    watches: u64,
}

impl CallSites {
    fn watch(&mut self, hash: u32, user: ClassRef) -> Option<Watch> {
        let site = Some(self.by_hash.entry(hash).or_default()).filter(|site| site.changes < MOST_CHANGES)?;
        if !site.users.contains(&user) {
            site.users.push(user);
        }
        self.watches += 1;
        Some(Watch { hash, number: *site.watch.get_or_insert(self.watches) })
    }

    pub(crate) fn holds(&self, watch: Watch) -> bool {
        self.by_hash.get(&watch.hash).is_some_and(|site| site.watch == Some(watch.number))
    }

    pub(crate) fn record(&mut self, watch: Watch, code: CodeId) {
        self.by_hash.get_mut(&watch.hash).into_iter().for_each(|site| site.code.push(code));
    }

    fn end_watch(&mut self, hash: u32) -> Vec<CodeId> {
        let Some(site) = self.by_hash.get_mut(&hash) else { return Vec::new() };
        site.changes += u8::from(site.watch.take().is_some());
        std::mem::take(&mut site.code)
    }

    pub(crate) fn forget(&mut self, is_dead: &dyn Fn(&Arena) -> bool) {
        self.by_hash.retain(|_, site| {
            site.users.retain(|user| !is_dead(user.arena));
            !site.users.is_empty()
        });
    }
}

impl Thread {
    /// For a method of `user` that is being compiled: watches a `CallSite`, unless that keeps changing. The target
    /// that is read after this call is the one watched.
    pub fn watch_call_site(&self, site: Obj<'_>, user: ClassRef) -> Option<Watch> {
        let watch = self.vm().dependencies.call_sites.lock().watch(site.identity_hash(), user);
        fence(SeqCst);
        watch
    }

    /// Gives a `CallSite` a new target. Once this returns, no thread goes on in code that relies on the old one.
    pub fn set_call_site_target(&mut self, site: &Root, target: &Root) {
        let site = self.get(site);
        let old = self.mutator().swap(site.raw(), site.slot("target"), Some(target.reference()));
        fence(SeqCst);
        let hash = site.raw().header().hash();
        if hash != 0 {
            // What that code reached through the old target must last until its frames have taken hold of it.
            // SAFETY: the reference has just been read from the heap.
            let _old = old.map(|old| unsafe { self.wrap(old) }.handle());
            self.invalidate_in_turn(|dependencies| dependencies.call_sites.lock().end_watch(hash));
        }
    }
}
