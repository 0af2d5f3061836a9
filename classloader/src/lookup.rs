//! Finding the member that a reference names (JVMS 5.4.3), and the method that a call selects (JVMS 5.4.6).

use merapi_classfile::{FieldType, MethodDescriptor, access};
use smallvec::SmallVec;

use crate::{Class, ClassRef, FieldRef, LinkError, MethodRef, names};

impl Class {
    /// Field lookup: this class, its superinterfaces, then its superclass.
    pub fn lookup_field(&'static self, name: &[u8], descriptor: &[u8]) -> Option<FieldRef> {
        let declared = |class: ClassRef| {
            class.fields().iter().find(|field| field.name() == name && field.member.descriptor == descriptor)
        };
        self.superclasses().find_map(|class| {
            let inherited = || {
                let direct = class.interfaces.iter();
                direct.flat_map(|direct| [direct].into_iter().chain(direct.all_interfaces)).copied().find_map(declared)
            };
            declared(class).or_else(inherited)
        })
    }

    /// As [`Class::lookup_field`], with the error for a missing field.
    pub fn resolve_field(&'static self, name: &[u8], descriptor: &[u8]) -> Result<FieldRef, LinkError> {
        self.lookup_field(name, descriptor).ok_or_else(|| {
            let name = names::text(name);
            // The JDK's tests expect the bare name up to 17, and the full form after.
            LinkError::no_such_field(if self.root().version() <= 61 {
                name.into_owned()
            } else {
                format!("Class {self} does not have member field '{} {name}'", FieldType(descriptor).java_name())
            })
        })
    }

    /// Method lookup, by the rules for a class or for an interface, whichever this is.
    pub fn lookup_method(&'static self, name: &[u8], descriptor: &[u8]) -> Option<MethodRef> {
        let hash = names::member_hash(name, descriptor);
        let in_classes = self.superclasses().find_map(|class| {
            let method = class.method_by_hash(hash, name, descriptor)?;
            let from_object = self.is_interface() && class != self;
            (!from_object || method.flags & (access::PUBLIC | access::STATIC) == access::PUBLIC).then_some(method)
        });
        in_classes.or_else(|| {
            let candidates = self.maximally_specific(name, descriptor);
            let mut concrete = candidates.iter().filter(|method| !method.is_abstract());
            concrete.next().filter(|_| concrete.next().is_none()).or(candidates.first()).copied()
        })
    }

    /// Method or interface method resolution, but for access checks and signature-polymorphic methods.
    pub fn resolve_method(
        &'static self,
        name: &[u8],
        descriptor: &[u8],
        expects_interface: bool,
    ) -> Result<MethodRef, LinkError> {
        if self.is_interface() != expects_interface {
            let (found, expected) = if expects_interface { ("class", "interface") } else { ("interface", "class") };
            return Err(LinkError::incompatible(format!("Found {found} {self}, but {expected} was expected")));
        }
        let found = self.lookup_method(name, descriptor).filter(|method| name != b"<init>" || method.class == self);
        found.ok_or_else(|| LinkError::no_such_method(describe_method(self, name, descriptor)))
    }

    /// The methods of superinterfaces that no method of a more specific superinterface overrides.
    fn maximally_specific(&self, name: &[u8], descriptor: &[u8]) -> SmallVec<[MethodRef; 2]> {
        let hash = names::member_hash(name, descriptor);
        let declared = self.all_interfaces.iter().filter_map(|class| class.method_by_hash(hash, name, descriptor));
        let all: SmallVec<[MethodRef; 4]> = declared.filter(|method| method.is_virtual()).collect();
        let is_overridden =
            |method: MethodRef| all.iter().any(|other| *other != method && other.class.is_subtype_of(method.class));
        all.iter().copied().filter(|method| !is_overridden(method)).collect()
    }

    /// The method that a virtual or interface call of `resolved` runs on an instance of this class. A method of a
    /// class is returned even if it is abstract: calling it throws.
    pub fn select(&'static self, resolved: MethodRef) -> Result<MethodRef, LinkError> {
        if !resolved.is_virtual() {
            return Ok(resolved);
        }
        if !resolved.class.is_interface() {
            let slot = resolved.table_index().and_then(|index| self.vtable().get(index));
            return Ok(slot.and_then(|slot| slot.get()).unwrap_or(resolved));
        }
        let (name, descriptor) = (resolved.name(), resolved.member.descriptor);
        let mut declared = self.superclasses().filter_map(|class| class.method(name, descriptor));
        declared.find(|method| method.is_virtual()).map_or_else(|| self.select_default(resolved), Ok)
    }

    /// The method that `invokespecial` in `user` runs, having resolved `resolved` in this class.
    pub fn special_method(&'static self, user: Option<ClassRef>, resolved: MethodRef) -> Result<MethodRef, LinkError> {
        let Some(user) = user.filter(|&user| user != self) else { return self.select_special(resolved) };
        if self.is_interface() && !user.interfaces.contains(&self) && !user.skips_access_checks() {
            let message = format!("Interface method reference: {resolved}, is in an indirect superinterface of {user}");
            return Err(LinkError::incompatible(message));
        }
        let names_superclass = !self.is_interface() && user.is_subtype_of(self);
        user.superclass.filter(|_| names_superclass).unwrap_or(self).select_special(resolved)
    }

    fn select_special(&'static self, resolved: MethodRef) -> Result<MethodRef, LinkError> {
        let (name, descriptor) = (resolved.name(), resolved.member.descriptor);
        let mut declared = self.superclasses().filter_map(|class| class.method(name, descriptor));
        let is_candidate = |method: &MethodRef| {
            !method.is_static() && (!self.is_interface() || method.class == self || method.is_public())
        };
        match declared.find(is_candidate) {
            Some(method) if method.is_abstract() => Err(LinkError::abstract_method(method.to_string())),
            Some(method) => Ok(method),
            None => self.select_default(resolved),
        }
    }

    fn select_default(&self, resolved: MethodRef) -> Result<MethodRef, LinkError> {
        let mut candidates = self.maximally_specific(resolved.name(), resolved.member.descriptor);
        candidates.retain(|method| !method.is_abstract());
        match candidates[..] {
            [] => Err(self.missing_implementation(resolved)),
            [method] => Ok(method),
            _ => {
                let name =
                    |method: &MethodRef| format!("{}.{}", names::text(method.class.name), names::text(method.name()));
                let list = candidates.iter().map(name).collect::<Vec<_>>().join(" ");
                Err(LinkError::incompatible(format!("Conflicting default methods: {list}")))
            }
        }
    }

    /// The error for calling the abstract `resolved` on an instance of this class.
    pub fn missing_implementation(&self, resolved: MethodRef) -> LinkError {
        let descriptor = resolved.descriptor();
        LinkError::abstract_method(format!(
            "Receiver class {self} does not define or inherit an implementation of the resolved method \
             'abstract {} {}({})' of {} {}.",
            descriptor.result().java_name(),
            names::text(resolved.name()),
            descriptor.java_parameters(),
            resolved.class.kind_name(),
            resolved.class,
        ))
    }
}

/// A method as messages show it: `'int a.B.c(long)'`.
pub fn describe_method(class: &Class, name: &[u8], descriptor: &[u8]) -> String {
    let descriptor = MethodDescriptor(descriptor);
    format!("'{} {class}.{}({})'", descriptor.result().java_name(), names::text(name), descriptor.java_parameters())
}
