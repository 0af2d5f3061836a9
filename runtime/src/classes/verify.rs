//! Which classes are checked, and the verifier's view of the classes around one.

use merapi_archive::{decode, encode};
use merapi_classfile::{ClassFile, access};
use merapi_classloader::{CachedFile, ClassRef, LinkError, LoaderKind, LoaderRef, RuntimePool};
use merapi_verifier::{Error, Hierarchy, LoadFailed, Terms};

use crate::{Result, Thread, Verification, Vm};

impl Vm {
    /// Whether a class that `loader` defines under `name` gets the format check and verification.
    pub(super) fn distrusts(&self, loader: LoaderRef, name: &[u8]) -> bool {
        let is_in_image = || {
            let module = loader.module_of(name);
            let is_patched = self.parts.sources.patches.iter().any(|(patched, _)| Some(&**patched) == module.name());
            !is_patched
                && module.info().and_then(|info| info.location.as_deref()).is_some_and(|url| url.starts_with("jrt:"))
        };
        match (self.options.verification, loader.kind) {
            (Verification::None, _) | (Verification::Remote, LoaderKind::Boot) => false,
            (Verification::Remote, LoaderKind::Platform | LoaderKind::Application) => !is_in_image(),
            _ => true,
        }
    }
}

impl Thread {
    pub(super) fn verify(&mut self, pool: &RuntimePool) -> Result<()> {
        let RuntimePool { class, file, .. } = *pool;
        if class.skips_access_checks() || !self.vm().distrusts(class.loader, file.name) {
            return Ok(());
        }
        let surroundings = &mut Surroundings { thread: self, class };
        // A hidden class's name, which its terms would hold, differs from run to run.
        let verdict = match pool.cached.filter(|_| !class.is_hidden()) {
            Some(cached) => verify_once(cached, file, surroundings),
            None => merapi_verifier::verify(file, surroundings),
        };
        match verdict {
            Ok(()) => Ok(()),
            Err(Error::Verify(message)) => Err(self.raise(LinkError::verify(message))),
            Err(Error::Format(message)) => Err(self.raise(LinkError::class_format(message))),
            Err(Error::LoadFailed) => self.check_exception(),
        }
    }
}

fn verify_once(
    cached: &CachedFile,
    file: &ClassFile<'static>,
    surroundings: &mut Surroundings<'_>,
) -> std::result::Result<(), Error> {
    let earlier: Option<Terms> = cached.verification().and_then(|mut terms| decode(&mut terms));
    if !earlier.map_or(Ok(false), |terms| terms.hold(surroundings)).map_err(|LoadFailed| Error::LoadFailed)? {
        cached.set_verification(encode(&Terms::of(file, surroundings)?));
    }
    Ok(())
}

struct Surroundings<'t> {
    thread: &'t mut Thread,
    class: ClassRef,
}

type Answer<T> = std::result::Result<T, LoadFailed>;

impl Surroundings<'_> {
    /// A failure leaves its exception pending.
    fn load(&mut self, name: &[u8]) -> Answer<ClassRef> {
        if name == self.class.name {
            Ok(self.class)
        } else {
            self.thread.load_class(self.class.loader, name).map_err(|_| LoadFailed)
        }
    }
}

impl Hierarchy<'static> for Surroundings<'_> {
    fn is_interface(&mut self, class: &[u8]) -> Answer<bool> {
        Ok(self.load(class)?.is_interface())
    }

    fn superclasses(&mut self, class: &[u8]) -> Answer<Vec<&'static [u8]>> {
        Ok(self.load(class)?.superclasses().skip(1).map(|parent| parent.name).collect())
    }

    fn is_subclass(&mut self, class: &[u8], ancestor: &[u8]) -> Answer<bool> {
        let class = self.load(class)?;
        // Only a superclass of that very name can be the ancestor, so no other needs loading.
        match class.superclasses().find(|parent| parent.name == ancestor) {
            Some(parent) => Ok(parent == self.load(ancestor)?),
            None => Ok(false),
        }
    }

    fn is_protected_elsewhere(&mut self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Answer<bool> {
        let Some(class) = self.class.superclasses().skip(1).find(|parent| parent.name == class) else {
            return Ok(false);
        };
        let member = if descriptor.starts_with(b"(") {
            class
                .superclasses()
                .find_map(|class| class.method(name, descriptor))
                .map(|method| (method.class, method.flags))
        } else {
            class.lookup_field(name, descriptor).map(|field| (field.class, field.flags()))
        };
        Ok(member
            .is_some_and(|(holder, flags)| flags & access::PROTECTED != 0 && !holder.shares_package_with(self.class)))
    }
}
