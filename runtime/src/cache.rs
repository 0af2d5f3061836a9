//! The runtime's use of the start-up cache: the JDK's class files, the module graph, and what goes back at the end.

mod modules;
mod objects;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use merapi_archive::{Cache, Key, Section, decode, encode};
use merapi_classloader::RuntimePool;
use merapi_classloader::source::Resource;

use crate::{Thread, Vm};

/// The key of a class's bytes, by the image's stamp and the class's name.
const IMAGE_NAMES: Section = "names of JDK classes";
/// Copies that lie side by side cost a third of the page faults and memory that the image's own do.
const IMAGE_CLASSES: Section = "JDK class files";
const CLASS_IDS: Section = "tables of class ids";

/// The cache of a VM, and the runtime image that its boot loader reads.
pub struct VmCache {
    /// The pieces.
    pub cache: Cache,
    /// The image's path.
    pub image: Arc<Path>,
    /// The image's [`Key::stamp`]. Under another stamp each class is read from the image, and known by its bytes.
    pub image_stamp: Key,
}

impl VmCache {
    fn name_key(&self, module: &str, name: &str) -> Key {
        Key::of(&[self.image_stamp.bytes(), module.as_bytes(), name.as_bytes()])
    }

    /// The cache's copy of a class of the image, and the key of its bytes.
    pub(crate) fn image_class(&self, module: &str, name: &str) -> Option<(Resource, Key)> {
        let key = decode(&mut self.cache.get(IMAGE_NAMES, self.name_key(module, name))?)?;
        let bytes = Cow::Borrowed(self.cache.get(IMAGE_CLASSES, key)?);
        Some((Resource { bytes, module: None, location: self.image.clone() }, key))
    }

    /// Stores a class of the image. Returns the key of its bytes.
    pub(crate) fn add_image_class(&self, module: &str, name: &str, class: &Resource) -> Key {
        let key = Key::of(&[&class.bytes]);
        self.cache.put(IMAGE_NAMES, self.name_key(module, name), encode(&key));
        self.cache.put(IMAGE_CLASSES, key, class.bytes.clone());
        key
    }
}

impl Vm {
    /// Gives a VM that has yet to boot its start-up cache.
    pub fn set_cache(&self, cache: VmCache) {
        if let Some(ids) = cache.cache.get(CLASS_IDS, Key::default()).and_then(|mut ids| decode(&mut ids)) {
            self.registry.reserve_ids(ids);
        }
        self.cache.get_or_init(|| cache);
    }

    /// The start-up cache, unless it is off.
    pub fn cache(&self) -> Option<&Cache> {
        self.cache.get().map(|own| &own.cache)
    }
}

impl Thread {
    /// Leaves in the cache what later runs can use. No class is unloaded meanwhile, since this thread never polls.
    pub fn save_cache(&self) {
        let Some(cache) = self.vm().cache() else { return };
        for class in self.vm().registry.classes() {
            if let Some(RuntimePool { file, cached: Some(cached), .. }) = class.pool() {
                cached.store(file, class.methods());
            }
        }
        if let Some(ids) = self.vm().registry.ids_to_keep() {
            cache.put(CLASS_IDS, Key::default(), encode(&ids));
        }
        self.vm().code_cache().inspect(|code| code.store(self));
        cache.save();
    }
}
