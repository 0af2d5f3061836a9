//! The JDK's runtime image, `lib/modules`.
//!
//! A perfect hash table maps `/module/package/Name.class` to a location record, which holds the name's parts (as
//! offsets into a string table) and the range of the contents. `/packages/<package>` lists a package's modules.

mod compression;

use std::borrow::Cow;
use std::io;
use std::path::Path;
use std::sync::Arc;

use merapi_archive::FileView;
use smallvec::SmallVec;

use super::{ClassLoader, Lookup, Resource, corrupt, view_of};

const MAGIC: u32 = 0xCAFE_DADA;
const MAJOR_VERSION: u32 = 1;
const HEADER_SIZE: usize = 28;
const HASH_MULTIPLIER: u32 = 0x0100_0193;

type Name = SmallVec<[u8; 160]>;

/// A source over a runtime image, which stays mapped for the life of the process.
#[derive(Clone)]
pub struct ImageLoader {
    view: &'static FileView,
    redirects: &'static [u8],
    location_offsets: &'static [u8],
    locations: &'static [u8],
    strings: Strings,
    contents: &'static [u8],
    path: Arc<Path>,
}

#[derive(Clone, Copy)]
struct Strings(&'static [u8]);

impl Strings {
    fn get(self, offset: usize) -> Option<&'static [u8]> {
        Some(std::ffi::CStr::from_bytes_until_nul(self.0.get(offset..)?).ok()?.to_bytes())
    }
}

#[derive(Default)]
struct Location {
    module: usize,
    parent: usize,
    base: usize,
    extension: usize,
    offset: usize,
    compressed_size: usize,
    size: usize,
}

fn word(table: &[u8], index: usize) -> Option<u32> {
    table.as_chunks().0.get(index).copied().map(u32::from_ne_bytes)
}

fn hash(name: &[u8], seed: u32) -> usize {
    (name.iter().fold(seed, |hash, &byte| hash.wrapping_mul(HASH_MULTIPLIER) ^ u32::from(byte)) & 0x7FFF_FFFF) as usize
}

fn join(parts: &[&[u8]]) -> Name {
    let mut name = Name::new();
    parts.iter().for_each(|part| name.extend_from_slice(part));
    name
}

impl ImageLoader {
    /// Maps the image and checks its header.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let mapping = view_of(path)?;
        match (word(mapping.as_ref(), 0), word(mapping.as_ref(), 1)) {
            (Some(MAGIC), Some(version)) if version >> 16 == MAJOR_VERSION => {
                Self::split(Box::leak(Box::new(mapping)), path).ok_or_else(|| corrupt(path, "its index is cut short"))
            }
            _ => Err(corrupt(path, "it is not a runtime image of a known version")),
        }
    }

    fn split(view: &'static FileView, path: &Path) -> Option<Self> {
        let file = view.as_ref();
        let size = |index| word(file, index).map(|size| size as usize);
        let (redirects, rest) = file.get(HEADER_SIZE..)?.split_at_checked(size(4)? * 4)?;
        let (location_offsets, rest) = rest.split_at_checked(size(4)? * 4)?;
        let (locations, rest) = rest.split_at_checked(size(5)?)?;
        let (strings, contents) = rest.split_at_checked(size(6)?)?;
        let strings = Strings(strings);
        Some(Self { view, redirects, location_offsets, locations, strings, contents, path: path.into() })
    }

    /// The whole mapped file, which the class library's own image reader can share.
    pub fn file(&self) -> &'static [u8] {
        self.view.as_ref()
    }

    /// The image's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Looks for a class, by its internal name, in one module.
    pub fn find_class_in(&self, module: &str, name: &[u8]) -> Lookup {
        self.read(&join(&[b"/", module.as_bytes(), b"/", name, b".class"]))
    }

    /// Looks for a resource in one module.
    pub fn find_resource_in(&self, module: &str, name: &str) -> Lookup {
        self.read(&join(&[b"/", module.as_bytes(), b"/", name.as_bytes()]))
    }

    /// The module that has content in the package of `name`, a class or resource.
    pub fn module_of(&self, name: &[u8]) -> Option<&'static str> {
        let package = &name[..name.iter().rposition(|&byte| byte == b'/')?];
        let mut key = join(&[b"/packages/"]);
        key.extend(package.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }));
        let location = self.locate(&key)?;
        let modules = self.contents.get(location.offset..)?.get(..location.size)?;
        // Each entry is a flag that says the module has only subpackages there, and the module's name.
        let entry = modules.chunks_exact(8).find(|entry| word(entry, 0) == Some(0))?;
        str::from_utf8(self.strings.get(word(entry, 1)? as usize)?).ok()
    }

    /// The module and internal name of every class but the module descriptors.
    pub fn classes(&self) -> impl Iterator<Item = (&'static str, String)> {
        (0..self.location_offsets.len() / 4).filter_map(|index| {
            let location = self.location(index)?;
            let text = |offset| str::from_utf8(self.strings.get(offset)?).ok();
            let (module, package) = (text(location.module)?, text(location.parent)?);
            let is_class = text(location.extension)? == "class" && !matches!(module, "modules" | "packages");
            (is_class && !package.is_empty()).then_some((module, format!("{package}/{}", text(location.base)?)))
        })
    }

    fn read(&self, full_name: &[u8]) -> Lookup {
        let Some(location) = self.locate(full_name) else { return Ok(None) };
        let bytes = self
            .contents_of(&location)
            .ok_or_else(|| corrupt(&self.path, format_args!("cannot read {}", full_name.escape_ascii())))?;
        let module = self.strings.get(location.module).and_then(|module| str::from_utf8(module).ok());
        Ok(Some(Resource { bytes, module, location: self.path.clone() }))
    }

    fn contents_of(&self, location: &Location) -> Option<Cow<'static, [u8]>> {
        let stored = self.contents.get(location.offset..)?;
        match location.compressed_size {
            0 => stored.get(..location.size).map(Cow::Borrowed),
            size => compression::expand(stored.get(..size)?, self.strings).map(Cow::Owned),
        }
    }

    fn locate(&self, full_name: &[u8]) -> Option<Location> {
        let count = self.redirects.len() / 4;
        let index = match word(self.redirects, hash(full_name, HASH_MULTIPLIER).checked_rem(count)?)? as i32 {
            0 => return None,
            direct @ ..0 => (-1 - direct) as usize,
            seed => hash(full_name, seed as u32) % count,
        };
        // A name that is not in the table still hashes to some entry.
        self.location(index).filter(|location| self.unmatched(location, full_name) == Some(&[]))
    }

    /// What is left of `name` after the location's own name.
    fn unmatched<'n>(&self, location: &Location, mut name: &'n [u8]) -> Option<&'n [u8]> {
        let parts = [
            ("/", location.module, "/"),
            ("", location.parent, "/"),
            ("", location.base, ""),
            (".", location.extension, ""),
        ];
        for (before, offset, after) in parts {
            let part = self.strings.get(offset)?;
            if !part.is_empty() {
                name = name.strip_prefix(before.as_bytes())?.strip_prefix(part)?.strip_prefix(after.as_bytes())?;
            }
        }
        Some(name)
    }

    fn location(&self, index: usize) -> Option<Location> {
        let mut record = self.locations.get(word(self.location_offsets, index)? as usize..)?;
        let mut location = Location::default();
        loop {
            let (&head, rest) = record.split_first()?;
            let field = match head >> 3 {
                0 => return Some(location),
                1 => &mut location.module,
                2 => &mut location.parent,
                3 => &mut location.base,
                4 => &mut location.extension,
                5 => &mut location.offset,
                6 => &mut location.compressed_size,
                7 => &mut location.size,
                _ => return None,
            };
            let (value, rest) = rest.split_at_checked(usize::from(head & 7) + 1)?;
            *field = big_endian(0, value);
            record = rest;
        }
    }
}

fn big_endian(high: usize, bytes: &[u8]) -> usize {
    bytes.iter().fold(high, |value, &byte| value << 8 | usize::from(byte))
}

impl ClassLoader for ImageLoader {
    fn release_pages(&self) {
        self.view.release_pages(self.file().len() - self.contents.len());
    }

    fn find_resource(&self, name: &str) -> Lookup {
        self.module_of(name.as_bytes()).map_or(Ok(None), |module| self.find_resource_in(module, name))
    }

    fn find_class(&self, name: &str) -> Lookup {
        self.module_of(name.as_bytes()).map_or(Ok(None), |module| self.find_class_in(module, name.as_bytes()))
    }
}
