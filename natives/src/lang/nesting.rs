//! `Class`: inner classes, nests and sealed hierarchies.

use merapi_classfile::InnerClass;
use merapi_classloader::{ClassRef, LinkError, RuntimePool};
use merapi_runtime::{Handle, Result, Thread};

use super::{class_array, optional_string};
use crate::binding::{Binding, NativeClass, class, full};

pub(super) const NATIVES: &[NativeClass] = &[
    class("java/lang/Class", CLASS),
    class("jdk/internal/reflect/Reflection", &[full("areNestMates", are_nestmates)]),
];

const CLASS: &[Binding] = &[
    full("getDeclaringClass0", declaring_class),
    full("getSimpleBinaryName0", simple_name),
    full("getDeclaredClasses0", declared_classes),
    full("getEnclosingMethod0", enclosing_method),
    full("getNestHost0", Thread::nest_host),
    full("getNestMembers0", nest_members),
    full("getPermittedSubclasses0", permitted_subclasses),
];

const NEST_VERSION: u16 = 55;
const SEALED_VERSION: u16 = 61;

fn inner_classes(class: ClassRef) -> impl Iterator<Item = (&'static RuntimePool, InnerClass)> {
    class.pool().into_iter().flat_map(|pool| {
        pool.file.attributes.inner_classes(&pool.file.pool).unwrap_or_default().map(move |entry| (pool, entry))
    })
}

fn is_named(pool: &RuntimePool, index: u16, class: ClassRef) -> bool {
    class.file().is_some_and(|file| pool.file.pool.class_name(index) == Ok(file.name))
}

/// The entry in which a nested class describes itself.
fn own_entry(class: ClassRef) -> Option<(&'static RuntimePool, InnerClass)> {
    inner_classes(class).find(|(pool, entry)| is_named(pool, entry.inner_class, class))
}

fn check_agreement(thread: &mut Thread, outer: ClassRef, inner: ClassRef) -> Result<()> {
    if inner.is_hidden() || inner_classes(outer).any(|(pool, entry)| is_named(pool, entry.inner_class, inner)) {
        return Ok(());
    }
    Err(thread.raise(LinkError::incompatible(format!("{outer} and {inner} disagree on InnerClasses attribute"))))
}

fn declaring_class(thread: &mut Thread, class: ClassRef) -> Result<Option<ClassRef>> {
    let Some((pool, entry)) = own_entry(class).filter(|(_, entry)| entry.outer_class != 0) else { return Ok(None) };
    let outer = thread.resolve_class(pool, entry.outer_class)?;
    check_agreement(thread, outer, class).map(|()| Some(outer))
}

fn simple_name(thread: &mut Thread, class: ClassRef) -> Result<Option<Handle>> {
    let name = own_entry(class).and_then(|(pool, entry)| pool.file.pool.utf8(entry.inner_name).ok());
    name.map(|name| thread.intern_mutf8(name)).transpose()
}

fn declared_classes(thread: &mut Thread, class: ClassRef) -> Result<Handle> {
    let mut members = Vec::new();
    for (pool, entry) in inner_classes(class).filter(|(pool, entry)| is_named(pool, entry.outer_class, class)) {
        members.push(thread.resolve_class(pool, entry.inner_class)?);
    }
    class_array(thread, &members)
}

fn enclosing_method(thread: &mut Thread, class: ClassRef) -> Result<Option<Handle>> {
    let found =
        class.pool().and_then(|pool| Some((pool, pool.file.attributes.enclosing_method(&pool.file.pool).ok()??)));
    let Some((pool, enclosing)) = found else { return Ok(None) };
    let holder = thread.resolve_class(pool, enclosing.class)?;
    let (name, descriptor) = pool.file.pool.name_and_type(enclosing.method).ok().unzip();
    let parts =
        [Some(thread.mirror(holder).handle()), optional_string(thread, name)?, optional_string(thread, descriptor)?];
    thread.new_array_with(thread.known().object, parts, |_, part| Ok(part)).map(Some)
}

fn are_nestmates(thread: &mut Thread, class: ClassRef, other: ClassRef) -> Result<bool> {
    Ok(thread.nest_host(class)? == thread.nest_host(other)?)
}

/// The listed classes that can be loaded. The others are left out, as `Class` specifies.
fn loadable(
    thread: &mut Thread,
    pool: &'static RuntimePool,
    indices: impl Iterator<Item = u16>,
) -> Result<Vec<ClassRef>> {
    let mut classes = Vec::new();
    for index in indices {
        match thread.resolve_class(pool, index) {
            Ok(class) => classes.extend(Some(class).filter(|class| !class.is_array())),
            Err(thrown) if thread.pending_is("java/lang/VirtualMachineError") => return Err(thrown),
            Err(_) => drop(thread.take_exception()),
        }
    }
    Ok(classes)
}

fn nest_members(thread: &mut Thread, class: ClassRef) -> Result<Handle> {
    let host = thread.nest_host(class)?;
    let mut members = vec![host];
    if let Some(pool) = host.pool().filter(|_| host.version() >= NEST_VERSION && !host.is_hidden()) {
        for member in loadable(thread, pool, pool.file.attributes.nest_members(&pool.file.pool).unwrap_or_default())? {
            if thread.nest_host(member)? == host {
                members.push(member);
            }
        }
    }
    class_array(thread, &members)
}

fn permitted_subclasses(thread: &mut Thread, class: ClassRef) -> Result<Option<Handle>> {
    let Some(pool) = class.pool().filter(|_| class.version() >= SEALED_VERSION) else { return Ok(None) };
    let Ok(Some(indices)) = pool.file.attributes.permitted_subclasses(&pool.file.pool) else { return Ok(None) };
    let classes = loadable(thread, pool, indices)?;
    class_array(thread, &classes).map(Some)
}
