//! Replacing the code of a class's methods, for Java agents.
//!
//! The class keeps its layout, its tables and its first methods, which everything goes on naming. Each of those then
//! leads to its newest version, which has the new file's code and constant pool. Running frames keep their version.

use merapi_classfile::{ClassFile, Member, access};

use crate::{ClassRef, LinkError, Method, MethodRef, Registry, RuntimePool};

/// A new version of a class's methods, not yet in effect.
pub struct Redefinition {
    /// The new class file, with its constants.
    pub pool: &'static RuntimePool,
    /// Each first method that has code, and its new version.
    pub methods: Vec<(MethodRef, MethodRef)>,
}

fn declarations<'a>(members: &[Member<'a>]) -> Vec<(&'a [u8], &'a [u8], u16)> {
    members.iter().map(|member| (member.name, member.descriptor, member.flags)).collect()
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items
}

/// The names in the attributes that say who may use or extend a class.
fn relatives<'a>(file: &ClassFile<'a>) -> [Vec<&'a [u8]>; 3] {
    let (attributes, pool) = (file.attributes, &file.pool);
    let lists = [
        attributes.nest_host(pool).ok().flatten().into_iter().collect::<Vec<_>>(),
        attributes.nest_members(pool).unwrap_or_default().collect(),
        attributes.permitted_subclasses(pool).ok().flatten().unwrap_or_default().collect(),
    ];
    lists.map(|indices| sorted(indices.into_iter().filter_map(|index| pool.class_name(index).ok()).collect()))
}

/// What the new file changes that a redefinition may not.
fn forbidden_change(old: &ClassFile<'_>, new: &ClassFile<'_>) -> Option<&'static str> {
    let changes = [
        (
            old.super_name != new.super_name || old.interface_names().ne(new.interface_names()),
            "change superclass or interfaces",
        ),
        ((old.flags ^ new.flags) & access::OF_CLASS & !access::SUPER != 0, "change the class modifiers"),
        (declarations(&old.fields) != declarations(&new.fields), "change the schema (add/remove fields)"),
        (old.methods.len() < new.methods.len(), "add a method"),
        (old.methods.len() > new.methods.len(), "delete a method"),
        (
            sorted(declarations(&old.methods)) != sorted(declarations(&new.methods)),
            "change a method's signature or modifiers",
        ),
        (relatives(old) != relatives(new), "change the class NestHost, NestMembers or PermittedSubclasses attribute"),
    ];
    changes.into_iter().find_map(|(is_changed, change)| is_changed.then_some(change))
}

impl Registry {
    /// Makes new versions of the methods of `class`. The file's bytes live as long as the class's arena.
    pub fn prepare_redefinition(&self, class: ClassRef, file: ClassFile<'static>) -> Result<Redefinition, LinkError> {
        let old = class
            .file()
            .filter(|old| old.name == file.name)
            .ok_or_else(|| LinkError::no_class("class names don't match"))?;
        if let Some(change) = forbidden_change(old, &file) {
            let message = format!("class redefinition failed: attempted to {change}");
            return Err(LinkError { class: "java/lang/UnsupportedOperationException", message });
        }
        let file = class.arena.keep(file);
        let pool = class.arena.keep(RuntimePool::new(class, file, None));
        let versions =
            file.methods.iter().enumerate().map(|(index, member)| Method::new(pool, member, index, None, self.entries));
        let with_code =
            class.arena.keep_all(versions).iter().filter(|method| !method.is_abstract() && !method.is_native());
        let methods =
            with_code.filter_map(|new| Some((class.method(new.name(), new.member.descriptor)?, new))).collect();
        Ok(Redefinition { pool, methods })
    }
}
