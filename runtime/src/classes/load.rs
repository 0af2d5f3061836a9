//! Finding a class by name (JVMS 5.3).

use std::borrow::Cow;

use merapi_archive::Key;
use merapi_classfile::descriptor::MAX_DIMENSIONS;
use merapi_classfile::{BasicType, FieldType};
use merapi_classloader::source::{Lookup, Resource};
use merapi_classloader::{ClassRef, LinkError, LoaderKind, LoaderRef, ModuleRef, names};

use crate::{Result, Thread, args};

impl Thread {
    /// Loads a class of the boot loader, or throws `NoClassDefFoundError`.
    pub fn boot_class(&mut self, name: &str) -> Result<ClassRef> {
        self.load_class(self.vm().registry.boot, name.as_bytes())
    }

    /// Loads the class, or array class, that `loader` gives for an internal name, as resolution does. Throws
    /// `NoClassDefFoundError` if there is none.
    pub fn load_class(&mut self, loader: LoaderRef, name: &[u8]) -> Result<ClassRef> {
        match self.find_class(loader, name) {
            Ok(Some(class)) => Ok(class),
            Ok(None) => {
                let _ = self.throw("java/lang/ClassNotFoundException", names::external(name));
                Err(self.throw_with_cause("java/lang/NoClassDefFoundError", names::text(name)))
            }
            Err(_) if self.pending_is("java/lang/ClassNotFoundException") => {
                Err(self.throw_with_cause("java/lang/NoClassDefFoundError", names::text(name)))
            }
            Err(thrown) => Err(thrown),
        }
    }

    /// Loads the class of a field descriptor, which may be a primitive type or `V`.
    pub fn load_type(&mut self, loader: LoaderRef, ty: FieldType<'_>) -> Result<ClassRef> {
        ty.class_name().map_or(Ok(self.known().of_type(ty.basic())), |name| self.load_class(loader, name))
    }

    /// As [`Thread::load_class`], but gives `None` where the VM finds no class, and leaves a Java loader's
    /// `ClassNotFoundException` as it is.
    pub fn find_class(&mut self, loader: LoaderRef, name: &[u8]) -> Result<Option<ClassRef>> {
        if name.starts_with(b"[") {
            return self.find_array_class(loader, FieldType(name));
        }
        if let Some(class) = loader.find(name) {
            return Ok(Some(class));
        }
        let Some(object) = self.loader_object(loader).map(|object| object.handle()) else {
            return self.find_boot_class(name);
        };
        if loader.kind == LoaderKind::Reflection {
            let parent = self.loader_of(self.get(&object).get_ref("parent"));
            return self.find_class(parent, name);
        }
        if name.is_empty() || name.contains(&b'.') || name.ends_with(b";") {
            return Ok(None);
        }
        let is_serial = self.get(&object).get_ref("parallelLockMap").is_none();
        if is_serial {
            self.lock(&object);
        }
        let found = self.follow_derivation(loader, name).and_then(|()| {
            loader.find(name).map_or_else(|| self.ask_loader(loader, &object, name), |class| Ok(Some(class)))
        });
        if is_serial {
            self.try_unlock(self.get(&object));
        }
        found
    }

    fn ask_loader(&mut self, loader: LoaderRef, object: &crate::Root, name: &[u8]) -> Result<Option<ClassRef>> {
        let binary: Vec<u8> = name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        let binary = self.new_string_mutf8(&binary)?;
        let descriptor = "(Ljava/lang/String;)Ljava/lang/Class;";
        let mirror =
            self.call_library(object, self.known().class_loader, "loadClass", descriptor, args![&binary])?.object();
        let class = mirror.as_deref().and_then(|mirror| self.get(mirror).as_class());
        let Some(class) = class.filter(|class| class.name == name && class.pool().is_some()) else { return Ok(None) };
        if class.loader != loader && !class.arena.is_permanent() {
            let mirror = self.mirror(class).handle();
            self.keep_alive(object, &mirror)?;
        }
        match self.vm().registry.record(loader, class) {
            Ok(recorded) if recorded == class => Ok(Some(class)),
            Ok(_) => Err(self.raise(duplicate_definition(loader, class))),
            Err(error) => Err(self.raise(error)),
        }
    }

    fn find_array_class(&mut self, loader: LoaderRef, ty: FieldType<'_>) -> Result<Option<ClassRef>> {
        let dimensions = ty.dimensions();
        let element = match ty.0[dimensions..] {
            _ if dimensions > MAX_DIMENSIONS => None,
            [b'L', ref name @ .., b';'] if !name.starts_with(b"[") => self.find_class(loader, name)?,
            [letter] => BasicType::from_letter(letter)
                .filter(|ty| ty.primitive_size().is_some())
                .map(|ty| self.known().of_type(ty)),
            _ => None,
        };
        element.map(|element| (0..dimensions).try_fold(element, |component, _| self.array_class(component))).transpose()
    }

    /// The class of arrays of `component`.
    #[inline]
    pub fn array_class(&mut self, component: ClassRef) -> Result<ClassRef> {
        component.array_class().map_or_else(|| self.define_array_class(component), Ok)
    }

    fn find_boot_class(&mut self, name: &[u8]) -> Result<Option<ClassRef>> {
        let registry = &self.vm().registry;
        let has_modules = registry.java_base.info().is_some();
        let module = if has_modules { registry.boot.module_of(name) } else { registry.java_base };
        let found = self.read_boot_class(module, &names::text(name));
        let Some((resource, key)) = found.map_err(|error| self.raise(LinkError::no_class(error.to_string())))? else {
            return Ok(None);
        };
        let bytes = match resource.bytes {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => registry.boot.arena.copy(&bytes),
        };
        if module.name().is_none() {
            self.vm().extension::<BootPackages>().add(name, &resource.location);
        }
        self.define_boot_class(name, bytes, key, module, &resource.location).map(Some)
    }

    /// Also gives the key of the class's bytes, if it comes from the image and the cache is on.
    fn read_boot_class(&self, module: ModuleRef, name: &str) -> std::io::Result<Option<(Resource, Option<Key>)>> {
        let (sources, cache) = (&self.vm().parts.sources, self.vm().cache.get());
        let without_key = |found: Lookup| Ok(found?.map(|resource| (resource, None)));
        let Some(module) = module.name() else {
            let appended = sources.appended.lock().clone();
            return without_key(appended.iter().find_map(|source| source.load_class(name).transpose()).transpose());
        };
        let mut patches = sources.patches.iter().filter(|(patched, _)| patched == module);
        if let Some(patched) = patches.find_map(|(_, source)| source.load_class(name).transpose()) {
            return without_key(patched.map(Some));
        }
        if let Some((copy, key)) = cache.and_then(|cache| cache.image_class(module, name)) {
            return Ok(Some((copy, Some(key))));
        }
        let found = sources.image.load_class(name)?.filter(|class| class.module.is_none_or(|own| own == module));
        let key = cache.zip(found.as_ref()).map(|(cache, class)| cache.add_image_class(module, name, class));
        Ok(found.map(|class| (class, key)))
    }

    /// Where the boot loader found the classes of a package that is in none of its modules.
    pub fn appended_package_location(&self, package: &[u8]) -> Option<std::path::PathBuf> {
        self.vm().extension::<BootPackages>().0.lock().get(package).cloned()
    }
}

#[derive(Default)]
struct BootPackages(parking_lot::Mutex<ahash::HashMap<Vec<u8>, std::path::PathBuf>>);

impl BootPackages {
    fn add(&self, class_name: &[u8], location: &std::path::Path) {
        self.0.lock().entry(names::package_of(class_name).to_vec()).or_insert_with(|| location.to_owned());
    }
}

pub(super) fn duplicate_definition(loader: LoaderRef, class: ClassRef) -> LinkError {
    let (loader, kind) = (&loader.description, class.kind_name());
    LinkError::linkage(format!(
        "loader {loader} attempted duplicate {kind} definition for {class}. ({})",
        class.describe_origin()
    ))
}
