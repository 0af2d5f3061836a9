//! Classes and resources in a directory tree.

use std::io::ErrorKind;
use std::path::{Component, Path};
use std::sync::Arc;

use super::{ClassLoader, Lookup, Resource};

/// A source over the files below a folder.
pub struct FolderLoader {
    root: Arc<Path>,
}

impl FolderLoader {
    /// Serves `root`, which need not exist yet.
    pub fn new(root: impl AsRef<Path>) -> Self {
        Self { root: root.as_ref().into() }
    }
}

impl ClassLoader for FolderLoader {
    fn find_resource(&self, name: &str) -> Lookup {
        if !Path::new(name).components().all(|component| matches!(component, Component::Normal(_))) {
            return Ok(None);
        }
        match std::fs::read(self.root.join(name)) {
            Ok(bytes) => Ok(Some(Resource { bytes: bytes.into(), module: None, location: self.root.clone() })),
            Err(error) if names_no_file(error.kind()) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn names_no_file(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(kind, NotFound | NotADirectory | IsADirectory | InvalidFilename | InvalidInput)
}
