//! `ClassLoader` and `BootLoader`.

use merapi_classfile::names;
use merapi_classloader::{ClassRef, LoaderRef};
use merapi_runtime::{ClassOrigin, Handle, HiddenOptions, Result, Root, Thread};

use crate::binding::{Binding, Name, NativeClass, class, full, ignored, leaf};
use crate::internal::unsafe_memory::direct_buffer_bytes;

pub(super) const NATIVES: &[NativeClass] =
    &[class("java/lang/ClassLoader", CLASS_LOADER), class("jdk/internal/loader/BootLoader", BOOT_LOADER)];

const CLASS_LOADER: &[Binding] = &[
    ignored("registerNatives"),
    full("defineClass0", define_for_lookup),
    full("defineClass1", define_from_array),
    full("defineClass2", define_from_buffer),
    full("findBootstrapClass", find_boot_class),
    leaf("findLoadedClass0", |_: &Thread, loader: LoaderRef, name: Option<Name>| loader.find(&name?.internal())),
];

const BOOT_LOADER: &[Binding] = &[
    full("getSystemPackageNames", boot_packages),
    full("getSystemPackageLocation", boot_package_location),
    full("setBootLoaderUnnamedModule0", set_unnamed_module),
];

/// The bits of `defineClass0`'s flags.
const NESTMATE: i32 = 1;
const HIDDEN: i32 = 2;
const STRONG: i32 = 4;
const PRIVILEGED: i32 = 8;

fn copy_range(thread: &mut Thread, array: &Root, offset: i32, length: i32) -> Result<Vec<u8>> {
    let bytes = thread.get(array).elements::<u8>().get(offset as usize..).and_then(|rest| rest.get(..length as usize));
    bytes.map(<[u8]>::to_vec).ok_or_else(|| thread.throw_bare("java/lang/ArrayIndexOutOfBoundsException"))
}

fn define(
    thread: &mut Thread,
    loader: LoaderRef,
    name: Option<Name>,
    bytes: &[u8],
    protection_domain: Option<&Root>,
    source: Option<String>,
) -> Result<Handle> {
    let (name, source) = (name.map(Name::internal), &source.as_deref().unwrap_or("defineClass"));
    thread.define_class(ClassOrigin { loader, name: name.as_deref(), protection_domain, source, hidden: None }, bytes)
}

#[expect(clippy::too_many_arguments, reason = "the signature is the library's")]
pub(crate) fn define_from_array(
    thread: &mut Thread,
    loader: LoaderRef,
    name: Option<Name>,
    array: &Root,
    offset: i32,
    length: i32,
    domain: Option<&Root>,
    source: Option<String>,
) -> Result<Handle> {
    let bytes = copy_range(thread, array, offset, length)?;
    define(thread, loader, name, &bytes, domain, source)
}

#[expect(clippy::too_many_arguments, reason = "the signature is the library's")]
fn define_from_buffer(
    thread: &mut Thread,
    loader: LoaderRef,
    name: Option<Name>,
    buffer: &Root,
    offset: i32,
    length: i32,
    domain: Option<&Root>,
    source: Option<String>,
) -> Result<Handle> {
    let bytes = direct_buffer_bytes(thread.get(buffer), offset as usize, length as usize);
    let bytes = bytes.ok_or_else(|| thread.throw_bare("java/lang/IndexOutOfBoundsException"))?;
    define(thread, loader, name, &bytes, domain, source)
}

#[expect(clippy::too_many_arguments, reason = "the signature is the library's")]
fn define_for_lookup(
    thread: &mut Thread,
    _loader: LoaderRef,
    lookup: ClassRef,
    name: Option<Name>,
    array: &Root,
    offset: i32,
    length: i32,
    protection_domain: Option<&Root>,
    initialize: bool,
    flags: i32,
    class_data: Option<&Root>,
) -> Result<Handle> {
    let (bytes, name) = (copy_range(thread, array, offset, length)?, name.map(Name::internal));
    let [is_nestmate, is_hidden, is_strong, is_privileged] =
        [NESTMATE, HIDDEN, STRONG, PRIVILEGED].map(|bit| flags & bit != 0);
    let hidden = is_hidden.then_some(HiddenOptions { lookup, is_nestmate, is_strong, is_privileged, class_data });
    let origin =
        ClassOrigin { loader: lookup.loader, name: name.as_deref(), protection_domain, source: lookup, hidden };
    let mirror = thread.define_class(origin, &bytes)?;
    match thread.get(&mirror).as_class() {
        Some(class) if initialize => thread.initialize(class)?,
        Some(class) => thread.link(class)?,
        None => {}
    }
    Ok(mirror)
}

fn find_boot_class(thread: &mut Thread, name: Option<Name>) -> Result<Option<ClassRef>> {
    let name = name.map(Name::internal).filter(|name| names::is_class_or_array_name(name));
    name.map_or(Ok(None), |name| thread.find_class(thread.vm().registry.boot, &name))
}

fn boot_packages(thread: &mut Thread) -> Result<Handle> {
    let mut packages: Vec<_> =
        thread.vm().registry.boot.initiated_classes().iter().map(|class| class.package_name()).collect();
    packages.sort_unstable();
    packages.dedup();
    packages.retain(|package| !package.is_empty() && location_of(thread, package).is_some());
    thread.new_array_with(thread.known().string, packages, |thread, package| thread.new_string_mutf8(package).map(Some))
}

/// `None` for a package whose classes the boot loader was handed rather than found.
fn location_of(thread: &Thread, package: &[u8]) -> Option<String> {
    match thread.vm().registry.boot.package(package) {
        Some(package) => package.module.info()?.location.clone(),
        None => thread.appended_package_location(package).map(|path| path.display().to_string()),
    }
}

/// Null until a class of the package has been loaded.
fn boot_package_location(thread: &mut Thread, Name(name): Name) -> Result<Option<Handle>> {
    let is_in_use = || thread.vm().registry.boot.initiated_classes().iter().any(|class| class.package_name() == name);
    location_of(thread, &name).filter(|_| is_in_use()).map(|location| thread.new_string(&location)).transpose()
}

fn set_unnamed_module(thread: &mut Thread, module: &Root) -> Result<()> {
    let boot = thread.vm().registry.boot;
    thread.bind_module(boot, &boot.unnamed_module, module)
}
