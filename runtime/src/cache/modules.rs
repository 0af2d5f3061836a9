//! The default module graph in the cache. Building it is nine tenths of the bytecodes of a start.
//!
//! The library looks for its built-in loaders and its boot layer in two static fields before it builds them, which is
//! how HotSpot's archives work. The graph is stored as soon as it has been built, before any of the program has run.

use ahash::HashMap;
use merapi_archive::{Key, Section, decode, encode};
use merapi_classloader::{ClassRef, ClassState, FieldRef, LoaderRef, ModuleRef, ModuleTables, names};
use merapi_memory::Ref;

use super::VmCache;
use super::objects::{self, Policy};
use crate::{Obj, Result, Thread, args};

const MODULE_GRAPHS: Section = "module graphs";

const BOOT_LAYER: &str = "jdk/internal/module/ArchivedBootLayer";
const HOOKS: [(&str, &str); 2] =
    [("jdk/internal/loader/ArchivedClassLoaders", "archivedClassLoaders"), (BOOT_LAYER, "archivedBootLayer")];

/// Properties that start so change the graph, or what the built-in loaders hold.
const MODULE_PROPERTIES: [&str; 3] = ["jdk.module.", "jdk.system.module.", "jdk.boot.class.path.append"];

/// Classes whose static fields get their objects from the hooks, or do without.
const FED_BY_HOOKS: [&str; 3] = [
    "jdk/internal/module/ModuleLoaderMap$Mapper",
    "jdk/internal/loader/BuiltinClassLoader",
    "jdk/internal/loader/ClassLoaders",
];

/// With enums and `java.util`, the classes whose static fields hold markers and empty values that never change.
const HOLDERS_OF_CONSTANTS: [&str; 4] =
    ["java/lang/Boolean", "java/lang/Module", "java/lang/ModuleLayer", "java/lang/module/Configuration"];

/// What a built-in loader is given again in each run.
const PER_PROCESS: [&str; 3] = ["ucp", "classLoaderValueMap", "resourceCache"];

/// The name of each class that had been loaded when the graph was stored, and the key of its bytes.
type Makers = Vec<(Vec<u8>, Key)>;

fn is_among(list: &[&str], name: &[u8]) -> bool {
    list.iter().any(|listed| listed.as_bytes() == name)
}

/// The static fields that hold each object.
struct Statics(HashMap<Ref, Vec<FieldRef>>);

impl Statics {
    fn of(thread: &Thread, classes: &[ClassRef]) -> Statics {
        let mut holders = HashMap::<Ref, Vec<FieldRef>>::default();
        let fields = classes.iter().flat_map(|class| class.fields());
        for field in fields.filter(|field| field.is_static() && field.ty.primitive_size().is_none()) {
            if let Some(object) = thread.mirror(field.class).get_ref(field) {
                holders.entry(object.reference()).or_default().push(field);
            }
        }
        Statics(holders)
    }
}

impl Policy for Statics {
    fn constant(&self, object: Obj<'_>) -> std::result::Result<Option<FieldRef>, String> {
        let mut holders = self.0.get(&object.reference()).into_iter().flatten().copied();
        let is_constant = |field: &FieldRef| {
            let class = field.class;
            class.superclass.is_some_and(|parent| parent.name == b"java/lang/Enum")
                || class.package_name() == b"java/util"
                || is_among(&HOLDERS_OF_CONSTANTS, class.name)
        };
        // A field that is not final merely remembers an object.
        let would_differ = |field: &FieldRef| field.is_final() && !is_among(&FED_BY_HOOKS, field.class.name);
        match (holders.clone().find(is_constant), holders.find(would_differ)) {
            (None, Some(unknown)) => Err(format!("{unknown} holds part of it")),
            (constant, _) => Ok(constant),
        }
    }

    fn omits(&self, field: FieldRef) -> bool {
        is_among(&PER_PROCESS, field.name())
    }
}

impl Thread {
    fn cache_for_modules(&self) -> Option<&'static VmCache> {
        let changes_graph = |name: &&String| MODULE_PROPERTIES.iter().any(|start| name.starts_with(start));
        let own = self.vm().cache.get()?;
        let Some(property) = self.vm().options.properties.iter().map(|(name, _)| name).find(changes_graph) else {
            return Some(own);
        };
        own.cache.note(format_args!("The module graph is built anew, as {property} is set"));
        None
    }

    /// Runs `build`, which is the library's second phase, with the stored graph in place or else to store its result.
    pub(crate) fn with_cached_modules(&mut self, build: impl FnOnce(&mut Thread) -> Result<bool>) -> Result<bool> {
        let Some(own) = self.cache_for_modules() else { return build(self) };
        let is_restored = self.restore_modules(own)?;
        let is_built = build(self)?;
        if is_built && !is_restored {
            let layer =
                self.call_static("java/lang/ModuleLayer", "boot", "()Ljava/lang/ModuleLayer;", args![])?.object();
            self.call_static(BOOT_LAYER, "archive", "(Ljava/lang/ModuleLayer;)V", args![layer.as_deref()])?;
            let hooks = self.hooks()?;
            match self.encode_modules(own, hooks) {
                Ok(piece) => own.cache.put(MODULE_GRAPHS, Key::default(), piece),
                Err(reason) => own.cache.note(format_args!("The module graph cannot be stored: {reason}")),
            }
        }
        Ok(is_built)
    }

    fn hooks(&mut self) -> Result<Vec<FieldRef>> {
        let field = |(class, name)| {
            let class = self.boot_class(class)?;
            self.initialize(class).and_then(|()| self.library_field(class, name))
        };
        HOOKS.into_iter().map(field).collect()
    }

    fn encode_modules(&self, own: &VmCache, hooks: Vec<FieldRef>) -> std::result::Result<Vec<u8>, String> {
        let registry = &self.vm().registry;
        let loaders = registry.arenas().into_iter().filter_map(|arena| arena.loader());
        let modules: Vec<(LoaderRef, ModuleRef)> =
            loaders.flat_map(|loader| loader.modules().into_iter().map(move |module| (loader, module))).collect();
        let hooked = hooks.into_iter().map(|hook| self.mirror(hook.class).get_ref(hook));
        let roots: Option<Vec<_>> =
            hooked.chain(modules.iter().map(|(_, module)| self.bound_module_object(module))).collect();
        let (roots, tables) = roots.zip(ModuleTables::of(&modules)).ok_or("it is incomplete")?;
        let classes = registry.classes();
        let makers: Makers =
            classes.iter().filter_map(|class| Some((class.name.to_vec(), class.pool()?.cached?.key))).collect();
        let objects = objects::write(&roots, &Statics::of(self, &classes))?;
        Ok([encode(&(own.image_stamp, encode(&makers), modules.len() as u32, tables)), objects].concat())
    }

    /// Whether the image still has these very classes, which then build the same graph.
    fn image_has(&self, makers: Makers) -> bool {
        makers.into_iter().all(|(name, key)| {
            let found = self.vm().parts.sources.image.load_class(&names::text(&name));
            found.is_ok_and(|class| class.is_some_and(|class| Key::of(&[&class.bytes]) == key))
        })
    }

    fn restore_modules(&mut self, own: &VmCache) -> Result<bool> {
        let Some(whole) = own.cache.get(MODULE_GRAPHS, Key::default()) else { return Ok(false) };
        let mut piece = whole;
        let Some((stamp, makers, count, tables)) = decode::<(Key, Vec<u8>, u32, ModuleTables)>(&mut piece) else {
            return Ok(false);
        };
        if stamp != own.image_stamp {
            if !decode(&mut &makers[..]).is_some_and(|makers| self.image_has(makers)) {
                own.cache.note(format_args!("The module graph is built anew, as the JDK has changed"));
                return Ok(false);
            }
            let restamped = [own.image_stamp.bytes(), &whole[stamp.bytes().len()..]].concat();
            own.cache.put(MODULE_GRAPHS, Key::default(), restamped);
        }
        let hooks = self.hooks()?;
        let is_too_late = self.boot_class("jdk/internal/loader/ClassLoaders")?.state() >= ClassState::Initializing;
        let Some(restored) = (if is_too_late { None } else { self.restore_objects(piece)? }) else { return Ok(false) };
        for (position, hook) in hooks.into_iter().enumerate() {
            self.mirror(hook.class).set_ref(hook, restored.root(self, position));
        }
        let objects: Vec<_> = (0..count as usize).map(|at| restored.root(self, HOOKS.len() + at).handle()).collect();
        let loaders: Vec<_> = objects.iter().map(|object| self.loader_of(self.get(object).get_ref("loader"))).collect();
        for ((module, loader), object) in tables.define(&loaders).into_iter().zip(loaders).zip(&objects) {
            self.bind_module(loader, module, object)?;
        }
        restored.classes.into_iter().try_for_each(|class| self.initialize(class)).map(|()| true)
    }
}
