//! Facts about the loaded classes that compiled code may rely on, until a new class ends them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Class, ClassRef, Link, MethodRef};

/// A fact that holds now, and that loading a class may end for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Assumption {
    /// No class overrides this method of a class.
    NotOverridden(MethodRef),
    /// This class or interface has exactly one subtype that can have instances: [`Class::only_concrete_subtype`].
    OneConcreteSubtype(ClassRef),
    /// No agent has given this method a newer version.
    NotReplaced(MethodRef),
}

impl Assumption {
    /// Whether the fact is true of the classes published so far.
    pub fn holds(self) -> bool {
        match self {
            Assumption::NotOverridden(method) => !method.class.is_interface() && !method.is_overridden(),
            Assumption::OneConcreteSubtype(class) => class.only_concrete_subtype().is_some(),
            Assumption::NotReplaced(method) => method.replacement().is_none(),
        }
    }

    /// The class that the fact is about.
    pub fn subject(self) -> ClassRef {
        match self {
            Assumption::NotOverridden(method) | Assumption::NotReplaced(method) => method.class,
            Assumption::OneConcreteSubtype(class) => class,
        }
    }
}

#[derive(Default)]
pub(crate) struct ConcreteSubtypes {
    first: Link<Class>,
    has_more: AtomicBool,
}

impl Class {
    /// The one subtype, perhaps the class itself, that can have instances, if there is exactly one.
    pub fn only_concrete_subtype(&self) -> Option<ClassRef> {
        self.concrete_subtypes.first.get().filter(|_| !self.concrete_subtypes.has_more.load(Relaxed))
    }

    fn supertypes(&'static self) -> impl Iterator<Item = ClassRef> {
        self.superclasses().chain(self.all_interfaces.iter().copied())
    }

    /// Takes this new class into account, and returns the assumptions that it ends. One thread at a time may call it,
    /// before the class can have an instance.
    pub fn join_hierarchy(&'static self) -> Vec<Assumption> {
        let mut ended = Vec::new();
        let inherited = self.superclass.map_or(&[][..], |parent| parent.vtable());
        for (old, new) in inherited.iter().zip(self.vtable()).filter_map(|(old, new)| old.get().zip(new.get())) {
            if old != new && !old.is_overridden.swap(true, Relaxed) {
                ended.push(Assumption::NotOverridden(old));
            }
        }
        if self.is_array() || !self.is_abstract() {
            for parent in self.supertypes() {
                let subtypes = &parent.concrete_subtypes;
                // An array class has subtypes that are not its subclasses.
                if (subtypes.first.publish(self) != self || self.is_array()) && !subtypes.has_more.swap(true, Relaxed) {
                    ended.push(Assumption::OneConcreteSubtype(parent));
                }
            }
        }
        ended
    }

    /// Makes the class's supertypes forget it, as it is being unloaded.
    pub(crate) fn leave_hierarchy(&'static self) {
        for subtypes in self.supertypes().map(|parent| &parent.concrete_subtypes) {
            if subtypes.first.get() == Some(self) {
                subtypes.has_more.store(true, Relaxed);
                subtypes.first.set(None);
            }
        }
    }
}
