//! The VM's tables of named modules as plain data, which the start-up cache stores.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::module::Audience;
use crate::{LoaderRef, ModuleInfo, ModuleRef, Modules};

/// An [`Audience`] whose modules are positions in the [`ModuleTables`].
#[derive(BorshSerialize, BorshDeserialize)]
struct StoredAudience {
    all: bool,
    all_unnamed: bool,
    modules: Vec<u16>,
}

impl StoredAudience {
    fn of(audience: &Audience, modules: &[(LoaderRef, ModuleRef)]) -> Option<StoredAudience> {
        let position = |id| modules.iter().position(|(_, module)| module.id == id).map(|position| position as u16);
        let modules = audience.ids.iter().copied().map(position).collect::<Option<_>>()?;
        Some(StoredAudience { all: audience.all, all_unnamed: audience.all_unnamed, modules })
    }

    fn members(&self, modules: &[ModuleRef]) -> impl Iterator<Item = Modules> {
        let groups = [(self.all, Modules::All), (self.all_unnamed, Modules::AllUnnamed)];
        let named = self.modules.iter().map(|&position| Modules::One(modules[usize::from(position)]));
        groups.into_iter().filter_map(|(is_member, group)| is_member.then_some(group)).chain(named)
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
struct StoredModule {
    name: String,
    info: ModuleInfo,
    reads: StoredAudience,
    packages: Vec<(Vec<u8>, StoredAudience)>,
}

/// Some modules, with their packages, and what they read and export.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct ModuleTables(Vec<StoredModule>);

impl ModuleTables {
    /// `None` if one of them reads, or exports to, a module that is not among them.
    pub fn of(modules: &[(LoaderRef, ModuleRef)]) -> Option<ModuleTables> {
        let store = |&(loader, module): &(LoaderRef, ModuleRef)| {
            let packages = loader.packages.read();
            let own = packages.values().filter(|package| package.module == module);
            Some(StoredModule {
                name: module.name()?.to_owned(),
                info: module.info()?.clone(),
                reads: StoredAudience::of(&module.reads.read(), modules)?,
                packages: own
                    .map(|package| Some((package.name.to_vec(), StoredAudience::of(&package.exports.read(), modules)?)))
                    .collect::<Option<_>>()?,
            })
        };
        modules.iter().map(store).collect::<Option<_>>().map(ModuleTables)
    }

    /// Defines the modules again, each in its loader, before any other module has been.
    pub fn define(self, loaders: &[LoaderRef]) -> Vec<ModuleRef> {
        let stored = || self.0.iter().zip(loaders);
        let modules: Vec<ModuleRef> = stored().map(|(module, loader)| loader.declare_module(&module.name)).collect();
        for ((stored, loader), &module) in stored().zip(&modules) {
            module.info.get_or_init(|| stored.info.clone());
            stored.reads.members(&modules).for_each(|others| module.add_reads(others));
            let mut table = loader.packages.write();
            for (name, exports) in &stored.packages {
                let package = loader.new_package(name, module);
                exports.members(&modules).for_each(|others| package.export(others));
                table.insert(package.name, package);
            }
        }
        modules
    }
}
