//! `Instrumentation.redefineClasses`.

use merapi_classloader::{Assumption, ClassRef, Redefinition};

use crate::{ClassOrigin, Result, Thread};

impl Thread {
    /// Gives classes the code of new class files: all of them at one moment, or none. The caller keeps them loaded.
    pub fn redefine_classes(&mut self, definitions: &[(ClassRef, Vec<u8>)]) -> Result<()> {
        let prepared = definitions
            .iter()
            .map(|(class, bytes)| self.prepare_redefinition(class, bytes))
            .collect::<Result<Vec<_>>>()?;
        let vm = self.vm();
        let methods: Vec<_> = prepared.into_iter().flat_map(|redefinition| redefinition.methods).collect();
        self.stop_the_world(|_| {
            for &(first, newest) in &methods {
                first.replace_with(newest);
                vm.parts.engine.set_compiled(first, false);
            }
        });
        self.end_assumptions(|| methods.iter().map(|&(first, _)| Assumption::NotReplaced(first)).collect());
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
        let file = self.parse(origin, class.arena.copy(bytes), false)?;
        let redefinition = self.vm().registry.prepare_redefinition(class, file).map_err(|error| self.raise(error))?;
        self.verify(class, redefinition.file).map(|()| redefinition)
    }
}
