//! Several sources, tried in order.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::{ClassLoader, FolderLoader, JarLoader, Lookup};

/// A list of sources with an optional parent, such as `-Xbootclasspath/a` or one module's `--patch-module`.
#[derive(Default)]
pub struct SearchPath {
    parent: Option<Arc<dyn ClassLoader>>,
    sources: Vec<Box<dyn ClassLoader>>,
}

impl SearchPath {
    /// An empty list that delegates to `parent`.
    pub fn with_parent(parent: Arc<dyn ClassLoader>) -> Self {
        Self { parent: Some(parent), sources: Vec::new() }
    }

    /// Appends a source.
    pub fn push(&mut self, source: impl ClassLoader + 'static) {
        self.sources.push(Box::new(source));
    }

    /// Appends a folder or a jar. As on a class path, one that does not exist adds nothing.
    pub fn push_path(&mut self, path: &Path) -> io::Result<()> {
        if path.is_dir() {
            self.push(FolderLoader::new(path));
        } else if path.exists() {
            self.push(JarLoader::open(path)?);
        }
        Ok(())
    }

    fn first(&self, lookup: impl Fn(&dyn ClassLoader) -> Lookup) -> Lookup {
        self.sources.iter().find_map(|source| lookup(source.as_ref()).transpose()).transpose()
    }
}

impl ClassLoader for SearchPath {
    fn find_resource(&self, name: &str) -> Lookup {
        self.first(|source| source.load_resource(name))
    }

    fn find_class(&self, name: &str) -> Lookup {
        self.first(|source| source.load_class(name))
    }

    fn parent(&self) -> Option<&dyn ClassLoader> {
        self.parent.as_deref()
    }
}
