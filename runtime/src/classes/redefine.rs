//! `Instrumentation.redefineClasses`.

use std::sync::atomic::Ordering::SeqCst;

use merapi_classloader::{Assumption, ClassRef, Redefinition};

use crate::{ClassOrigin, Result, Stopped, Thread, Vm};

impl Thread {
    /// Gives classes the code of new class files: all of them at one moment, or none. The caller keeps them loaded.
    pub fn redefine_classes(&mut self, definitions: &[(ClassRef, Vec<u8>)]) -> Result<()> {
        let prepared = definitions
            .iter()
            .map(|(class, bytes)| self.prepare_redefinition(class, bytes))
            .collect::<Result<Vec<_>>>()?;
        let vm = self.vm();
        let methods: Vec<_> = prepared.iter().flat_map(|redefinition| &redefinition.methods).copied().collect();
        self.stop_the_world(|stopped| {
            vm.begin_redefining(stopped);
            prepared.iter().for_each(|redefinition| redefinition.pool.make_newest());
            for &(first, newest) in &methods {
                first.replace_with(newest);
                vm.parts.engine.set_compiled(first, false);
            }
        });
        self.end_assumptions(|| methods.iter().map(|&(first, _)| Assumption::NotReplaced(first)).collect());
        // The library drops what it has cached about a class, inherited members included, when this count changes.
        let is_affected = |class: &ClassRef| definitions.iter().any(|(redefined, _)| class.is_subtype_of(redefined));
        for mirror in vm.registry.classes().into_iter().filter(is_affected).map(|class| self.mirror(class)) {
            mirror.set("classRedefinedCount", mirror.get::<i32>("classRedefinedCount").wrapping_add(1));
        }
        Ok(())
    }

    fn prepare_redefinition(&mut self, class: ClassRef, bytes: &[u8]) -> Result<Redefinition> {
        self.link(class)?;
        let origin = ClassOrigin {
            loader: class.loader,
            name: Some(class.name),
            protection_domain: None,
            source: class,
            hidden: None,
        };
        let prepare = |bytes| {
            let file = self.parse(origin, bytes, None, false)?;
            self.vm().registry.prepare_redefinition(class, file).map_err(|error| self.raise(error))
        };
        #[allow(unsafe_code)]
        // SAFETY: a file that is refused is entered nowhere, and its error has copied what it says.
        let redefinition = unsafe { class.arena.copy_for(bytes, prepare) }?;
        self.verify(redefinition.pool).map(|()| redefinition)
    }
}

impl Vm {
    /// Whether any class has been redefined. Until then, engines may inline a method and keep no record of it.
    pub fn has_redefined(&self) -> bool {
        self.dependencies.has_redefined.load(SeqCst)
    }

    /// Undoes, at the first redefinition, all the inlining of which there is no record.
    fn begin_redefining(&self, stopped: &Stopped<'_>) {
        if !self.dependencies.has_redefined.swap(true, SeqCst) {
            self.code_cache().inspect(|code| code.invalidate_all(stopped));
            let first_versions = self.registry.classes().into_iter().flat_map(|class| class.methods());
            first_versions.for_each(|method| self.parts.engine.undo_inlining(stopped, method));
        }
    }
}
