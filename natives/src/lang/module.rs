//! `Module`, which tells the VM what it needs for access checks.

use merapi_classloader::{LinkError, ModuleInfo, ModuleRef, Modules, names};
use merapi_runtime::{Obj, Result, Root, Thread};

use crate::binding::{Binding, Name, NativeClass, class, full};

pub(super) const NATIVES: &[NativeClass] = &[class("java/lang/Module", MODULE)];

const MODULE: &[Binding] = &[
    full("defineModule0", define),
    full("addReads0", add_reads),
    full("addExports0", export_to),
    full("addExportsToAll0", |thread: &mut Thread, from: &Root, package: Name| {
        export(thread, from, package, Modules::All)
    }),
    full("addExportsToAllUnnamed0", |thread: &mut Thread, from: &Root, package: Name| {
        export(thread, from, package, Modules::AllUnnamed)
    }),
];

fn define(
    thread: &mut Thread,
    object: &Root,
    is_open: bool,
    version: Option<String>,
    location: Option<String>,
    packages: Option<&Root>,
) -> Result<()> {
    let loader = thread.loader_of(thread.get(object).get_ref("loader"));
    let name = thread.get(object).get_ref("name").map(Obj::to_rust_string).unwrap_or_default();
    let names_in = |array: Obj<'_>| {
        (0..array.length()).filter_map(|index| Some(Name(array.element(index)?.to_mutf8()).internal())).collect()
    };
    let packages: Vec<Vec<u8>> = packages.map_or_else(Vec::new, |array| names_in(thread.get(array)));
    let is_reserved =
        |package: &&Vec<u8>| !loader.is_privileged() && (**package == b"java" || package.starts_with(b"java/"));
    let defined = match packages.iter().find(is_reserved) {
        Some(package) => Err(LinkError::illegal_argument(format!(
            "Class loader {} tried to define prohibited package name: {}",
            loader.description,
            names::external(package)
        ))),
        None => loader.define_module(&name, ModuleInfo { version, location, is_open }, &packages),
    };
    let module = defined.map_err(|error| thread.raise(error))?;
    thread.bind_module(loader, module, object)
}

fn defined(thread: &mut Thread, object: &Root) -> Result<ModuleRef> {
    thread
        .module_of(thread.get(object))
        .ok_or_else(|| thread.raise(LinkError::illegal_argument("module is not defined")))
}

fn add_reads(thread: &mut Thread, from: &Root, to: Option<&Root>) -> Result<()> {
    let others = to.map(|to| defined(thread, to)).transpose()?.map_or(Modules::AllUnnamed, Modules::One);
    defined(thread, from).map(|from| from.add_reads(others))
}

fn export_to(thread: &mut Thread, from: &Root, package: Name, to: &Root) -> Result<()> {
    let to = defined(thread, to)?;
    export(thread, from, package, Modules::One(to))
}

fn export(thread: &mut Thread, from: &Root, package: Name, to: Modules) -> Result<()> {
    let (module, name) = (defined(thread, from)?, package.internal());
    match thread.loader_of(thread.get(from).get_ref("loader")).package(&name) {
        Some(package) if package.module == module => package.export(to),
        _ if module.name().is_none() => {}
        _ => {
            return Err(thread
                .raise(LinkError::illegal_argument(format!("Package {} not found in {module}", names::text(&name)))));
        }
    }
    Ok(())
}
