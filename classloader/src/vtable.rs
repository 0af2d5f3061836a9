//! Building a class's table of virtual methods (JVMS 5.4.5).
//!
//! It holds only methods that classes declare. A call that resolves to an interface's method, default or not, goes
//! through that interface's table.

use merapi_classfile::access;

use crate::{Class, ClassRef, LinkError, MethodRef, describe_places, names};

/// Each slot's method, and the hash of its name and descriptor.
#[derive(Default)]
pub(crate) struct Vtable {
    pub(crate) methods: Vec<MethodRef>,
    pub(crate) hashes: Vec<u32>,
}

/// Gives each of `methods` its table index, and returns the class's table. An interface's is empty.
pub(crate) fn build(class: ClassRef, methods: &'static [crate::Method], hashes: &[u32]) -> Result<Vtable, LinkError> {
    let virtuals = methods.iter().zip(hashes).filter(|(method, _)| method.is_virtual());
    if class.is_interface() {
        virtuals.enumerate().for_each(|(index, (method, _))| method.set_table_index(index));
        return Ok(Vtable::default());
    }
    let inherited_hashes = class.superclass.map_or(&[][..], |parent| parent.members().vtable_hashes);
    let inherited = class.superclass.iter().flat_map(|parent| parent.vtable()).filter_map(|slot| slot.get());
    let mut table = Vtable { methods: inherited.collect(), hashes: inherited_hashes.to_vec() };
    for (method, &hash) in virtuals {
        for slot in names::positions(inherited_hashes, hash) {
            let current = table.methods[slot];
            if !current.is_named(method.name(), method.member.descriptor) || !overrides_slot(class, slot) {
                continue;
            }
            if current.is_final() && can_override(class, current) {
                return Err(LinkError::incompatible(format!(
                    "class {class} overrides final method {}.{}{} ({})",
                    current.class,
                    names::text(current.name()),
                    names::text(current.member.descriptor),
                    describe_places(class, current.class)
                )));
            }
            table.methods[slot] = method;
            // Fewer methods override a package-private one than its predecessors, so it needs a slot of its own.
            if is_inheritable_anywhere(method) {
                method.set_table_index(slot);
            }
        }
        if method.table_index().is_none() && !class.is_final() {
            method.set_table_index(table.methods.len());
            table.methods.push(method);
            table.hashes.push(hash);
        }
    }
    Ok(table)
}

/// Whether a method of `class` overrides any method that has held `slot`.
fn overrides_slot(class: ClassRef, slot: usize) -> bool {
    let mut holders = class.superclasses().skip(1).map_while(|parent| parent.vtable().get(slot)?.get());
    holders.any(|holder| can_override(class, holder))
}

fn can_override(class: &Class, method: MethodRef) -> bool {
    is_inheritable_anywhere(method) || class.shares_package_with(method.class)
}

fn is_inheritable_anywhere(method: MethodRef) -> bool {
    method.flags & (access::PUBLIC | access::PROTECTED) != 0
}
