//! Linking a class (JVMS 5.4).

use merapi_classloader::{ClassRef, ClassState, LinkError, MethodRef};

use crate::{Result, Thread};

impl Thread {
    /// Links a class and its supertypes, unless that has been done.
    #[inline]
    pub fn link(&mut self, class: ClassRef) -> Result<()> {
        if class.state() == ClassState::Loaded { self.link_now(class) } else { Ok(()) }
    }

    fn link_now(&mut self, class: ClassRef) -> Result<()> {
        if self.native_stack_is_full() && !class.loader.is_boot() {
            return Err(self.throw_stack_overflow());
        }
        let _loaded = self.mirror(class).handle();
        let unlinked: Vec<ClassRef> =
            class.superclasses().take_while(|class| class.state() == ClassState::Loaded).collect();
        for class in unlinked.into_iter().rev() {
            class.interfaces.iter().try_for_each(|parent| self.link(parent))?;
            class.pool().map_or(Ok(()), |pool| self.verify(pool))?;
            self.constrain_overrides(class)?;
            class.advance(ClassState::Linked);
        }
        Ok(())
    }

    fn constrain_overrides(&mut self, class: ClassRef) -> Result<()> {
        let inherited = class.superclass.filter(|_| !class.loader.is_boot()).map_or(&[][..], |parent| parent.vtable());
        let mut pairs = inherited.iter().zip(class.vtable()).filter_map(|(old, new)| old.get().zip(new.get()));
        pairs.try_for_each(|(old, new)| self.constrain_override(old, new))?;
        // The library's own interfaces seldom name a class that needs a constraint. The first call imposes those.
        let interfaces = class.all_interfaces.iter().filter(|parent| !class.is_interface() && !parent.loader.is_boot());
        let implementers = || class.superclasses().chain(class.all_interfaces.iter().copied());
        let foreign =
            interfaces.filter(|parent| implementers().any(|own| own.loader != parent.loader && !own.loader.is_boot()));
        let mut declared = foreign.flat_map(|parent| parent.methods()).filter(|method| method.is_virtual());
        declared.try_for_each(|old| class.select(old).map_or(Ok(()), |new| self.constrain_override(old, new)))
    }

    /// Makes the loaders of a method and of one that overrides it agree on the classes in their descriptor.
    pub(crate) fn constrain_override(&mut self, old: MethodRef, new: MethodRef) -> Result<()> {
        let (theirs, ours) = (old.class.loader, new.class.loader);
        self.vm().registry.constrain(old.member.descriptor, ours, theirs).map_err(|ty| {
            self.raise(LinkError::linkage(format!(
                "loader constraint violation for class {}: when selecting overriding method {new} the class loader {} \
                 of the selected method's type {0} and the class loader {} for its super type {} have different Class \
                 objects for the type {ty} used in the signature ({}; {})",
                new.class,
                ours.description,
                theirs.description,
                old.class,
                new.class.describe_origin(),
                old.class.describe_origin()
            )))
        })
    }
}
