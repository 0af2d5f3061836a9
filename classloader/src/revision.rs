//! What reflection shows of a class that an agent has redefined.
//!
//! The library decodes an annotation's bytes when it first needs them, which may be after a later redefinition, and
//! looks their constants up by class and number alone. So the first file's numbers keep their meaning, and the
//! constants of later files get the numbers that follow.

use std::borrow::Cow;

use merapi_classfile::{Attributes, ClassFile, Member, renumber_annotations};
use parking_lot::Mutex;

use crate::{Class, Field, Link, Method, RuntimePool};

/// The later versions of one class.
#[derive(Default)]
pub(crate) struct Revisions {
    newest: Link<RuntimePool>,
    /// The entries that follow those of the first file.
    constants: Mutex<Vec<(&'static RuntimePool, u16)>>,
}

/// The attributes of a class or of a part of it, in the class's newest file.
#[derive(Clone, Copy)]
pub struct Declaration {
    /// The file's constants.
    pub pool: &'static RuntimePool,
    /// The attributes.
    pub attributes: Attributes<'static>,
}

impl Class {
    fn revisions(&self) -> Option<&'static Revisions> {
        self.pool()?.revisions.get()
    }

    /// The class's own attributes, if it has a file.
    pub fn declaration(&self) -> Option<Declaration> {
        let pool = self.revisions().and_then(|revisions| revisions.newest.get()).or(self.pool())?;
        Some(Declaration { pool, attributes: pool.file.attributes })
    }

    /// The pool and the entry that a number from [`Declaration::annotations`] stands for.
    pub fn constant(&self, number: u16) -> Option<(&'static RuntimePool, u16)> {
        let first = self.pool()?;
        match number.checked_sub(first.file.pool.count()) {
            None => Some((first, number)),
            Some(later) => self.revisions()?.constants.lock().get(usize::from(later)).copied(),
        }
    }

    fn member_declaration(
        &self,
        first: &Member<'static>,
        members: fn(&'static ClassFile<'static>) -> &'static [Member<'static>],
    ) -> Option<Declaration> {
        let pool = self.revisions()?.newest.get()?;
        let is_same = |later: &&Member<'_>| later.name == first.name && later.descriptor == first.descriptor;
        Some(Declaration { pool, attributes: members(pool.file).iter().find(is_same)?.attributes })
    }
}

impl Method {
    /// The method's attributes.
    pub fn declaration(&self) -> Declaration {
        let newest = self.class.member_declaration(self.member, |file| &file.methods);
        newest.unwrap_or(Declaration { pool: self.pool, attributes: self.member.attributes })
    }
}

impl Field {
    /// The field's attributes.
    pub fn declaration(&self) -> Option<Declaration> {
        let first = || Some(Declaration { pool: self.class.pool()?, attributes: self.member.attributes });
        self.class.member_declaration(self.member, |file| &file.fields).or_else(first)
    }
}

impl RuntimePool {
    /// Makes this the version of its class that reflection shows.
    pub fn make_newest(&'static self) {
        let Some(first) = self.class.pool() else { return };
        let create = || first.revisions.publish(self.class.arena.keep(Revisions::default()));
        first.revisions.get().unwrap_or_else(create).newest.set(Some(self));
    }
}

impl Declaration {
    /// The generic signature.
    pub fn signature(self) -> Option<&'static [u8]> {
        self.attributes.signature(&self.pool.file.pool).ok()?
    }

    /// The contents of one of the attributes that hold annotations, with the numbers of [`Class::constant`].
    pub fn annotations(self, attribute: &str) -> Option<Cow<'static, [u8]>> {
        let (bytes, first) = (self.attributes.find(&self.pool.file.pool, attribute)?, self.pool.class.pool()?);
        let Some(revisions) = first.revisions.get().filter(|_| !std::ptr::eq(first, self.pool)) else {
            return Some(bytes.into());
        };
        let mut constants = revisions.constants.lock();
        let renumber = |index: u16| {
            let wanted = self.pool.file.pool.get(index).ok()?;
            let is_same = |&(pool, index): &(&RuntimePool, u16)| pool.file.pool.get(index).is_ok_and(|it| it == wanted);
            let position = constants.iter().position(is_same).unwrap_or_else(|| {
                constants.push((self.pool, index));
                constants.len() - 1
            });
            first.file.pool.count().checked_add(position.try_into().ok()?)
        };
        // The library refuses what is malformed, as it does an empty table.
        Some(renumber_annotations(attribute, bytes, renumber).unwrap_or_default().into())
    }
}
