//! Deriving a class from a class file (JVMS 5.3.5), and making array classes.

use std::path::Path;

use merapi_archive::Key;
use merapi_classfile::{ClassFile, Version};
use merapi_classloader::{Arena, CachedFile, ClassRef, Definition, Hidden, LinkError, LoaderRef, ModuleRef, names};
use merapi_memory::Cause;
use smallvec::SmallVec;

use super::load::duplicate_definition;
use crate::{Handle, Result, Root, Thread, args};

/// What `Lookup.defineHiddenClass` asks for.
#[derive(Clone, Copy)]
pub struct HiddenOptions<'a> {
    /// The lookup class, whose module the new class joins.
    pub lookup: ClassRef,
    /// Whether the new class joins the lookup class's nest.
    pub is_nestmate: bool,
    /// Whether it stays loaded for as long as its loader does.
    pub is_strong: bool,
    /// Whether the JDK's internal annotations count in it.
    pub is_privileged: bool,
    /// What `MethodHandles.classData` gives.
    pub class_data: Option<&'a Root>,
}

/// Who defines a class, and how.
#[derive(Clone, Copy)]
pub struct ClassOrigin<'a> {
    /// The defining loader, whose object the caller keeps reachable.
    pub loader: LoaderRef,
    /// The internal name that the class must have, if any. A hidden class takes this name instead of its own.
    pub name: Option<&'a [u8]>,
    /// Its `ProtectionDomain`.
    pub protection_domain: Option<&'a Root>,
    /// Where the bytes came from, for the log.
    pub source: &'a dyn std::fmt::Display,
    /// Set for a hidden class.
    pub hidden: Option<HiddenOptions<'a>>,
}

impl Thread {
    /// `ClassLoader.defineClass` and its kin. Returns the mirror, which may be all that keeps the class loaded.
    pub fn define_class(&mut self, origin: ClassOrigin<'_>, bytes: &[u8]) -> Result<Handle> {
        let transformed = self.vm().parts.natives.transform(self, &origin, bytes)?;
        let bytes = transformed.as_deref().unwrap_or(bytes);
        let is_weak = origin.hidden.is_some_and(|hidden| !hidden.is_strong);
        self.reserve_metadata(bytes.len(), is_weak || !origin.loader.arena.is_permanent())?;
        let arena = if is_weak { self.vm().registry.new_arena() } else { origin.loader.arena };
        #[allow(unsafe_code)]
        // SAFETY: a class that cannot be derived is entered in no table, and its error has copied what it says.
        let derived = unsafe { arena.copy_for(bytes, |bytes| self.derive(origin, arena, bytes, None, None)) };
        let made = derived.and_then(|class| Ok((class, self.create_mirror(class, origin.protection_domain)?)));
        if is_weak {
            self.vm().unloadables.add(arena, made.as_ref().ok().and_then(|(class, _)| class.mirror.get()));
        }
        let (class, mirror) = made?;
        if let Some(hidden) = origin.hidden {
            self.get(&mirror).set_ref("classData", hidden.class_data.map(|data| self.get(data)));
            class.nest_host.set(Some(if hidden.is_nestmate { self.nest_host(hidden.lookup)? } else { class }));
            if let Some(host) = class.nest_host.get().filter(|&host| host != class && !host.arena.is_permanent()) {
                self.keep_alive(&mirror, &self.mirror(host).handle())?;
            }
        }
        // The loader's list of classes is what keeps their mirrors for as long as the loader.
        if let Some(loader) = self.loader_object(origin.loader).filter(|_| !is_weak).map(|loader| loader.handle()) {
            self.call_library(&loader, self.known().class_loader, "addClass", "(Ljava/lang/Class;)V", args![&mirror])?;
        }
        if self.publish(class, origin.source)? != class {
            return Err(self.raise(duplicate_definition(origin.loader, class)));
        }
        Ok(mirror)
    }

    /// Two threads may both get here for one name. The loser's class is never seen.
    pub(super) fn define_boot_class(
        &mut self,
        name: &[u8],
        bytes: &'static [u8],
        key: Option<Key>,
        module: ModuleRef,
        location: &Path,
    ) -> Result<ClassRef> {
        let (loader, source) = (self.vm().registry.boot, &location.display());
        let origin = ClassOrigin { loader, name: Some(name), protection_domain: None, source, hidden: None };
        let transformed = self.vm().parts.natives.transform(self, &origin, bytes)?;
        let (bytes, key) = transformed.map_or((bytes, key), |bytes| (loader.arena.copy(&bytes), None));
        let class = self.derive(origin, loader.arena, bytes, key, Some(module))?;
        // The first few classes get their mirrors once `Class` itself is loaded.
        if self.vm().known.get().is_some() {
            self.create_mirror(class, None)?;
        }
        self.publish(class, source)
    }

    #[cold]
    pub(super) fn define_array_class(&mut self, component: ClassRef) -> Result<ClassRef> {
        let known = self.known();
        let component_mirror = self.mirror(component).handle();
        let defined = self.vm().registry.define_array(component, known.object, [known.cloneable, known.serializable]);
        let class = defined.map_err(|error| self.raise(error))?;
        let mirror = self.create_mirror(class, None)?;
        self.get(&mirror).set_ref("componentType", self.get(&component_mirror));
        if !class.arena.is_permanent() {
            self.keep_alive(&component_mirror, &mirror)?;
        }
        self.join_hierarchy(class);
        self.vm().registry.publish(class).map_err(|error| self.raise(error))
    }

    fn publish(&mut self, class: ClassRef, source: &dyn std::fmt::Display) -> Result<ClassRef> {
        self.join_hierarchy(class);
        let winner = self.vm().registry.publish(class).map_err(|error| self.raise(error))?;
        if winner == class && self.vm().options.log_classes {
            crate::log_line!(
                "[{:.3}s][info][class,load] {class} source: {source}",
                self.vm().started.elapsed().as_secs_f64()
            );
        }
        Ok(winner)
    }

    /// `key` is that of the bytes, if it is known already.
    fn derive(
        &mut self,
        origin: ClassOrigin<'_>,
        arena: &'static Arena,
        bytes: &'static [u8],
        key: Option<Key>,
        module: Option<ModuleRef>,
    ) -> Result<ClassRef> {
        let loader = origin.loader;
        let cached = self.vm().cache().map(|cache| CachedFile::new(cache, key.unwrap_or_else(|| Key::of(&[bytes]))));
        let file = self.parse(origin, bytes, cached.as_ref(), module.is_some_and(|module| module.name().is_some()))?;
        let name = origin.name.unwrap_or(file.name);
        if origin.hidden.is_none() {
            self.check_name(loader, name, file.name)?;
        }
        if self.native_stack_is_full() && !loader.is_boot() {
            return Err(self.throw_stack_overflow());
        }
        let (superclass, interfaces) = self.load_supertypes(loader, &file, origin.hidden.is_some())?;
        // Only a race then makes a class in vain, which would stay as long as its loader.
        if let Some(earlier) = (module.is_none() && origin.hidden.is_none()).then(|| loader.find(name)).flatten() {
            return Err(self.raise(duplicate_definition(loader, earlier)));
        }

        let registry = &self.vm().registry;
        let module = module.or(origin.hidden.map(|hidden| hidden.lookup.module())).unwrap_or_else(|| {
            if loader.is_boot() && registry.java_base.info().is_none() {
                registry.java_base
            } else {
                loader.module_of(name)
            }
        });
        let hidden = origin.hidden.map(|hidden| Hidden { name, is_privileged: hidden.is_privileged });
        let definition =
            Definition { file, cached, loader, arena, module, superclass, interfaces: &interfaces, hidden };
        registry.define(definition).map_err(|error| self.raise(error))
    }

    /// Parses a class file and, unless it comes from the JDK's image, checks its version. A distrusted one gets
    /// the format check.
    pub(super) fn parse(
        &mut self,
        origin: ClassOrigin<'_>,
        bytes: &'static [u8],
        cached: Option<&CachedFile>,
        from_image: bool,
    ) -> Result<ClassFile<'static>> {
        let vm = self.vm();
        let parsed = Version::of(bytes).and_then(|version| {
            if let Some(known) = vm.known.get().filter(|_| !from_image) {
                version.check(known.class_version(), vm.options.enable_preview || origin.loader.is_privileged())?;
            }
            let file = cached.map_or_else(|| ClassFile::parse(bytes), |cached| cached.parse(bytes))?;
            if vm.distrusts(origin.loader, file.name) {
                cached
                    .map_or_else(|| file.check_format(), |cached| cached.check_format_once(|| file.check_format()))?;
            }
            Ok(file)
        });
        parsed.map_err(|error| {
            self.throw(error.java_class(), error.message(&origin.name.map_or("<Unknown>".into(), names::text)))
        })
    }

    fn check_name(&mut self, loader: LoaderRef, expected: &[u8], found: &[u8]) -> Result<()> {
        if expected != found {
            let (expected, found) = (names::text(expected), names::text(found));
            return Err(self.raise(LinkError::no_class(format!("{expected} (wrong name: {found})"))));
        }
        if found.starts_with(b"java/") && !loader.is_privileged() {
            let package = names::external(names::package_of(found));
            return Err(self.throw("java/lang/SecurityException", format!("Prohibited package name: {package}")));
        }
        Ok(())
    }

    fn load_supertypes(
        &mut self,
        loader: LoaderRef,
        file: &ClassFile<'static>,
        is_hidden: bool,
    ) -> Result<(Option<ClassRef>, SmallVec<[ClassRef; 4]>)> {
        let malformed = |thread: &mut Thread, problem: &str| {
            thread.raise(LinkError::class_format(format!("{problem} in class file {}", names::text(file.name))))
        };
        // No class can name a hidden one as its supertype.
        let load = |thread: &mut Thread, name| {
            if is_hidden { thread.load_class(loader, name) } else { thread.load_supertype(loader, file.name, name) }
        };
        let mut interfaces = SmallVec::new();
        for name in file.interface_names() {
            let name = name.map_err(|_| malformed(self, "Interface name has bad constant pool index"))?;
            interfaces.push(load(self, name)?);
        }
        let superclass = file.super_name.map(|name| load(self, name)).transpose()?;
        if superclass.is_none() && !(loader.is_boot() && file.name == b"java/lang/Object") {
            return Err(malformed(self, "Invalid superclass index 0"));
        }
        Ok((superclass, interfaces))
    }

    /// Makes sure that another class fits in the limit on metadata, unloading classes if it has to.
    fn reserve_metadata(&mut self, bytes: usize, can_be_unloaded: bool) -> Result<()> {
        let vm = self.vm();
        if can_be_unloaded {
            self.count_unloadable_class(bytes);
        }
        let Some(limit) = vm.options.max_metadata_bytes else { return Ok(()) };
        if vm.metadata_bytes() + bytes > limit {
            self.collect(Cause::LastDitch);
            if vm.metadata_bytes() + bytes > limit {
                self.report_out_of_memory("Metaspace");
                return Err(self.raise(LinkError::out_of_memory("Metaspace")));
            }
        }
        Ok(())
    }
}
