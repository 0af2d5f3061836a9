//! Java agents: `java.lang.instrument` without JVMTI. An agent's native handle is its position in the list.

mod agent;
mod transform;

use merapi_classloader::source::SearchPath;
use merapi_classloader::{ClassRef, LoaderRef};
use merapi_runtime::{Handle, Obj, Result, Root, Thread, args};

pub use agent::{attach_agent, load_module, start_agent};
pub(crate) use transform::{Transforming, transform_on_load};

use crate::binding::{Binding, NativeClass, class, full, ignored, leaf};
use crate::lang::class_array;

const IMPLEMENTATION: &str = "sun/instrument/InstrumentationImpl";

pub(crate) const NATIVES: &[NativeClass] = &[class(IMPLEMENTATION, INSTRUMENTATION)];

const INSTRUMENTATION: &[Binding] = &[
    full("loadAgent0", agent::start_jar_agent),
    leaf("isModifiableClass0", |_: &Thread, _: Obj<'_>, _: i64, class: ClassRef| is_modifiable(class)),
    leaf("isRetransformClassesSupported0", |_: &Thread, _: Obj<'_>, handle: i64| agent::can_retransform(handle)),
    // Every agent is asked about every class, and answers at once if it has no transformer.
    ignored("setHasTransformers"),
    ignored("setHasRetransformableTransformers"),
    full("retransformClasses0", retransform),
    full("redefineClasses0", redefine),
    full("getAllLoadedClasses0", all_classes),
    full("getInitiatedClasses0", |thread: &mut Thread, _: &Root, _: i64, loader: LoaderRef| {
        class_array(thread, &loader.initiated_classes())
    }),
    leaf("getObjectSize0", |thread: &Thread, _: Obj<'_>, _: i64, object: Obj<'_>| {
        thread.vm().heap().shapes().size_of(object.raw()) as i64
    }),
    full("appendToClassLoaderSearch0", |thread: &mut Thread, _: &Root, _: i64, path: String, is_boot: bool| {
        if is_boot { append_to_boot_path(thread, &path) } else { append_to_class_path(thread, &path) }
    }),
];

fn is_modifiable(class: ClassRef) -> bool {
    class.file().is_some() && !class.is_hidden()
}

fn modifiable(thread: &mut Thread, mirror: Option<Handle>) -> Result<ClassRef> {
    let class = mirror.and_then(|mirror| thread.get(&mirror).as_class()).ok_or_else(|| thread.throw_null_pointer())?;
    if is_modifiable(class) {
        Ok(class)
    } else {
        Err(thread.throw("java/lang/instrument/UnmodifiableClassException", class.to_string()))
    }
}

fn retransform(thread: &mut Thread, _: &Root, _: i64, classes: &Root) -> Result<()> {
    let mut definitions = Vec::new();
    for index in 0..thread.get(classes).length() {
        let class = modifiable(thread, thread.get(classes).element(index).map(Obj::handle))?;
        definitions.push((class, transform::again(thread, class, None)?));
    }
    thread.redefine_classes(&definitions)
}

fn redefine(thread: &mut Thread, _: &Root, _: i64, requests: &Root) -> Result<()> {
    let mut definitions = Vec::new();
    for index in 0..thread.get(requests).length() {
        let part = |name: &str| thread.get(requests).element(index)?.get_ref(name);
        let (mirror, bytes) =
            (part("mClass").map(Obj::handle), part("mClassFile").map(|bytes| bytes.elements::<u8>().to_vec()));
        let class = modifiable(thread, mirror)?;
        definitions.push((class, transform::again(thread, class, bytes)?));
    }
    thread.redefine_classes(&definitions)
}

fn all_classes(thread: &mut Thread, _: &Root, _: i64) -> Result<Handle> {
    let classes = thread.vm().registry.classes().into_iter().filter(|class| !class.is_primitive());
    let mirrors: Vec<Handle> = classes.map(|class| thread.mirror(class).handle()).collect();
    thread.new_array_with(thread.known().class, mirrors, |_, mirror| Ok(Some(mirror)))
}

fn append_to_boot_path(thread: &mut Thread, path: &str) -> Result<()> {
    let mut source = SearchPath::default();
    source
        .push_path(path.as_ref())
        .map_err(|error| thread.throw("java/lang/IllegalArgumentException", error.to_string()))?;
    thread.vm().parts.sources.appended.lock().push(std::sync::Arc::new(source));
    Ok(())
}

fn append_to_class_path(thread: &mut Thread, path: &str) -> Result<()> {
    let loader = thread
        .call_static("java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;", args![])?
        .object();
    let (loader, path) = (loader.ok_or_else(|| thread.throw_null_pointer())?, thread.new_string(path)?);
    let class = thread.get(&loader).class();
    thread
        .call_library(&loader, class, "appendToClassPathForInstrumentation", "(Ljava/lang/String;)V", args![&path])
        .map(drop)
}
