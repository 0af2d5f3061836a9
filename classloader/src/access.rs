//! Access control (JVMS 5.4.4).

use merapi_classfile::access;

use crate::{Class, ClassRef, LinkError, names};

/// Whether a member is accessible.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberAccess {
    /// It is.
    Allowed,
    /// It is not.
    Denied,
    /// It is if the two classes have the same nest host, which the runtime may have to load.
    IfNestmates,
}

impl Class {
    /// Whether both classes are in one run-time package.
    pub fn shares_package_with(&self, other: &Class) -> bool {
        self.loader == other.loader && self.package_name() == other.package_name()
    }

    /// Checks that code in this class may name `target`.
    pub fn check_class_access(&self, target: ClassRef) -> Result<(), LinkError> {
        let target = target.element();
        if target.is_primitive() || self.skips_access_checks() || self.shares_package_with(target) {
            return Ok(());
        }
        if target.flags & access::PUBLIC == 0 {
            let places = describe_places(target, self);
            return Err(LinkError::illegal_access(format!(
                "failed to access class {target} from class {self} ({places})"
            )));
        }
        let (from, to) = (self.module(), target.module());
        let problem = if from == to {
            return Ok(());
        } else if !from.reads(to) {
            format!("{from} does not read {to}")
        } else {
            match target.loader.package(target.package_name()) {
                Some(package) if !package.is_exported_to(from) => format!("{to} does not export {package} to {from}"),
                _ => return Ok(()),
            }
        };
        Err(LinkError::illegal_access(format!(
            "class {self} (in {from}) cannot access class {target} (in {to}) because {problem}"
        )))
    }

    /// Whether code in this class may use a member of `declarer` that has `flags` and was named through `named`.
    pub fn member_access(&self, named: &Class, declarer: &Class, flags: u16) -> MemberAccess {
        if flags & access::PUBLIC != 0 || self == declarer || self.skips_access_checks() {
            return MemberAccess::Allowed;
        }
        if flags & access::PRIVATE != 0 {
            return MemberAccess::IfNestmates;
        }
        let as_subclass = flags & access::PROTECTED != 0
            && !self.is_interface()
            && self.is_subtype_of(declarer)
            && (flags & access::STATIC != 0 || self.is_subtype_of(named) || named.is_subtype_of(self));
        if as_subclass || self.shares_package_with(declarer) { MemberAccess::Allowed } else { MemberAccess::Denied }
    }

    fn place(&self) -> String {
        let module = self.module().name().map_or("unnamed module".to_owned(), |name| format!("module {name}"));
        format!("{module} of loader {}", self.loader.description)
    }

    /// Says in which module and loader the class is and, for a program's own loader, what its parent is.
    pub fn describe_origin(&self) -> String {
        let parent = self.loader.parent_description.as_ref().map(|parent| format!(", parent loader {parent}"));
        format!("{self} is in {}{}", self.place(), parent.unwrap_or_default())
    }

    /// The error for using `member`, a field or method of `declarer` that has `flags`, from this class.
    pub fn denied(&self, declarer: &Class, flags: u16, member: std::fmt::Arguments<'_>) -> LinkError {
        let visibility = match flags & access::VISIBILITY {
            access::PRIVATE => "private ",
            access::PROTECTED => "protected ",
            _ => "",
        };
        let places = describe_places(self, declarer);
        let failed = [self, declarer].into_iter().filter(|_| flags & access::PRIVATE != 0);
        let causes: String = failed.filter_map(|class| Some(format!(", ({})", class.nest_host_error.get()?))).collect();
        LinkError::illegal_access(format!("class {self} tried to access {visibility}{member} ({places}){causes}"))
    }
}

/// Says in which modules and loaders two classes are, as HotSpot's messages do.
pub fn describe_places(first: &Class, second: &Class) -> String {
    let place = Class::place;
    if first.module() == second.module() {
        format!("{first} and {second} are in {}", place(first))
    } else {
        format!("{first} is in {}; {second} is in {}", place(first), place(second))
    }
}

/// Checks that `class` may extend or implement `parent` (JVMS 5.3.5).
pub(crate) fn check_supertype(class: &Class, parent: ClassRef, as_interface: bool) -> Result<(), LinkError> {
    let incompatible = |message| Err(LinkError::incompatible(message));
    if as_interface && !parent.is_interface() {
        let places = describe_places(class, parent);
        return incompatible(format!(
            "class {class} can not implement {parent}, because it is not an interface ({places})"
        ));
    }
    if !as_interface && parent.is_interface() {
        return incompatible(format!("class {class} has interface {parent} as super class"));
    }
    if parent.is_final() {
        return incompatible(format!("class {class} cannot inherit from final class {parent}"));
    }
    if !permits(parent, class) {
        let verb = match (as_interface, class.is_interface()) {
            (false, _) => "inherit from sealed class",
            (true, false) => "implement sealed interface",
            (true, true) => "extend sealed interface",
        };
        return incompatible(format!("class {class} cannot {verb} {parent}"));
    }
    class.check_class_access(parent).map_err(|error| {
        let role = if as_interface { "superinterface" } else { "superclass" };
        if parent.flags & access::PUBLIC != 0 {
            return LinkError::illegal_access(format!("{role} access check failed: {}", error.message));
        }
        let is_abstract = if !as_interface && parent.is_abstract() { "abstract " } else { "" };
        let places = describe_places(class, parent);
        LinkError::illegal_access(format!("class {class} cannot access its {is_abstract}{role} {parent} ({places})"))
    })
}

fn permits(parent: &Class, class: &Class) -> bool {
    const FIRST_WITH_SEALING: u16 = 61;
    let Some(file) = parent.file().filter(|file| file.version.major >= FIRST_WITH_SEALING) else { return true };
    let Ok(Some(mut permitted)) = file.attributes.permitted_subclasses(&file.pool) else { return true };
    parent.module() == class.module()
        && (class.flags & access::PUBLIC != 0 || names::package_of(parent.name) == class.package_name())
        && permitted.any(|index| file.pool.class_name(index).is_ok_and(|name| name == class.name))
}
