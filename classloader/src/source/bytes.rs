//! Classes and resources held in memory.

use std::borrow::Cow;
use std::path::Path;

use ahash::AHashMap;

use super::{ClassLoader, Lookup, Resource};

/// A source over bytes that the embedder supplies, for instance with `include_bytes!`.
#[derive(Default)]
pub struct BytesLoader {
    resources: AHashMap<String, Cow<'static, [u8]>>,
}

impl BytesLoader {
    /// Adds a resource.
    pub fn with_resource(mut self, name: impl Into<String>, bytes: impl Into<Cow<'static, [u8]>>) -> Self {
        self.resources.insert(name.into(), bytes.into());
        self
    }

    /// Adds a class file under the class's internal name.
    pub fn with_class(self, name: &str, bytes: impl Into<Cow<'static, [u8]>>) -> Self {
        self.with_resource(format!("{name}.class"), bytes)
    }
}

impl ClassLoader for BytesLoader {
    fn find_resource(&self, name: &str) -> Lookup {
        let bytes = self.resources.get(name).cloned();
        Ok(bytes.map(|bytes| Resource { bytes, module: None, location: Path::new("<memory>").into() }))
    }
}
