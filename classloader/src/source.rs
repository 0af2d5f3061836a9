//! Where class bytes come from: the [`ClassLoader`] trait and its sources.

mod bytes;
mod folder;
mod jar;
mod jimage;
mod search_path;

use std::borrow::Cow;
use std::io;
use std::path::Path;
use std::sync::Arc;

use merapi_archive::FileView;

pub use bytes::BytesLoader;
pub use folder::FolderLoader;
pub use jar::JarLoader;
pub use jimage::ImageLoader;
pub use search_path::SearchPath;

/// A class file or another resource, and where it was found.
#[derive(Clone, Debug)]
pub struct Resource {
    /// The contents. A runtime image lends them without a copy.
    pub bytes: Cow<'static, [u8]>,
    /// The module that holds the resource, in a source that has modules.
    pub module: Option<&'static str>,
    /// The image, jar or folder.
    pub location: Arc<Path>,
}

/// A resource, its absence, or the reason why a source that has it could not read it.
pub type Lookup = io::Result<Option<Resource>>;

/// Supplies class bytes and resources by name, after its parent has had the chance.
///
/// Names are paths with slashes: `java/lang/Object` for a class, `META-INF/MANIFEST.MF` for a resource. An
/// implementer supplies [`find_resource`](Self::find_resource); the VM calls it from many threads at once.
pub trait ClassLoader: Send + Sync {
    /// Looks in this source alone.
    fn find_resource(&self, name: &str) -> Lookup;

    /// The loader that is asked first.
    fn parent(&self) -> Option<&dyn ClassLoader> {
        None
    }

    /// Looks for a class in this source alone.
    fn find_class(&self, name: &str) -> Lookup {
        self.find_resource(&[name, ".class"].concat())
    }

    /// Gives back memory that can be had again, such as a mapped file's. The VM calls it after loading many classes.
    fn release_pages(&self) {}

    /// Asks the parent for a resource, then this source.
    fn load_resource(&self, name: &str) -> Lookup {
        let inherited = self.parent().map_or(Ok(None), |parent| parent.load_resource(name))?;
        inherited.map_or_else(|| self.find_resource(name), |resource| Ok(Some(resource)))
    }

    /// Asks the parent for a class, then this source.
    fn load_class(&self, name: &str) -> Lookup {
        let inherited = self.parent().map_or(Ok(None), |parent| parent.load_class(name))?;
        inherited.map_or_else(|| self.find_class(name), |resource| Ok(Some(resource)))
    }
}

fn view_of(path: &Path) -> io::Result<FileView> {
    let view = std::fs::File::open(path).and_then(|file| FileView::of(&file));
    view.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

fn corrupt(location: &Path, problem: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("{} is corrupt: {problem}", location.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(name: &str, bytes: &'static [u8]) -> BytesLoader {
        BytesLoader::default().with_class(name, bytes)
    }

    #[test]
    fn the_parent_is_asked_first_and_sources_in_order() {
        let mut path = SearchPath::with_parent(Arc::new(holding("p/Shared", b"parent")));
        path.push(holding("p/Shared", b"child"));
        path.push(holding("p/Own", b"first"));
        path.push(holding("p/Own", b"second"));
        assert_eq!(*path.load_class("p/Shared").unwrap().unwrap().bytes, *b"parent");
        assert_eq!(*path.find_class("p/Shared").unwrap().unwrap().bytes, *b"child");
        assert_eq!(*path.load_resource("p/Own.class").unwrap().unwrap().bytes, *b"first");
        assert!(path.load_class("p/Missing").unwrap().is_none());
    }

    #[test]
    fn a_folder_serves_nothing_outside_itself() {
        let folder = FolderLoader::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
        assert!(folder.find_resource("source.rs").unwrap().is_some());
        assert!(folder.find_resource("../Cargo.toml").unwrap().is_none());
        assert!(folder.find_resource("source").unwrap().is_none());
    }

    #[test]
    fn a_file_of_the_wrong_kind_is_refused_by_name() {
        let manifest = Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml");
        for error in [JarLoader::open(&manifest).err(), ImageLoader::open(&manifest).err()] {
            assert!(error.unwrap().to_string().contains("Cargo.toml is corrupt"));
        }
    }
}
