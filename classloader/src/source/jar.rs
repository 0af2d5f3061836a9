//! Classes and resources in a jar.

use std::io;
use std::path::Path;
use std::sync::Arc;

use ahash::AHashMap;
use merapi_archive::FileView;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder, ZipSliceArchive};

use super::{ClassLoader, Lookup, Resource, corrupt, view_of};

/// A source over a jar or another zip file.
pub struct JarLoader {
    archive: ZipSliceArchive<FileView>,
    entries: AHashMap<Box<[u8]>, (ZipArchiveEntryWayfinder, CompressionMethod)>,
    path: Arc<Path>,
}

fn open_archive(path: &Path) -> io::Result<ZipSliceArchive<FileView>> {
    ZipArchive::from_slice(view_of(path)?).map_err(|error| corrupt(path, error))
}

impl JarLoader {
    /// Checks that a file is a jar, without reading its directory.
    pub fn check(path: impl AsRef<Path>) -> io::Result<()> {
        open_archive(path.as_ref()).map(drop)
    }

    /// Reads the jar's directory.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let archive = open_archive(path)?;
        let entries = archive
            .entries()
            .map(|entry| {
                let entry = entry.map_err(|error| corrupt(path, error))?;
                Ok((entry.file_path().as_ref().into(), (entry.wayfinder(), entry.compression_method())))
            })
            .collect::<io::Result<_>>()?;
        Ok(Self { archive, entries, path: path.into() })
    }
}

impl ClassLoader for JarLoader {
    fn find_resource(&self, name: &str) -> Lookup {
        let Some(&(entry, method)) = self.entries.get(name.as_bytes()) else { return Ok(None) };
        let stored = self.archive.get_entry(entry).map_err(|error| corrupt(&self.path, error))?.data();
        let bytes = match method {
            CompressionMethod::STORE => stored.to_vec(),
            CompressionMethod::DEFLATE => {
                miniz_oxide::inflate::decompress_to_vec_with_limit(stored, entry.uncompressed_size_hint() as usize)
                    .map_err(|error| corrupt(&self.path, format_args!("{name}: {error}")))?
            }
            other => return Err(corrupt(&self.path, format_args!("{name} uses compression method {other}"))),
        };
        Ok(Some(Resource { bytes: bytes.into(), module: None, location: self.path.clone() }))
    }
}
