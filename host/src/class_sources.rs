//! Puts a host's class sources on the class path.
//!
//! The class library reads a class path of URLs, so each source becomes one, `merapi:/<index>/`. Its handler and its
//! connections are two classes that have only native methods.

use std::sync::{Arc, OnceLock};

use merapi_classloader::source::ClassLoader;
use merapi_runtime::{ClassOrigin, Result, Thread, Vm, args};

use crate::java::construct;
use crate::natives::run_host_code;
use crate::value::Typed;
use crate::{Exception, HostNatives, Java, Object};

const HANDLER: &str = "merapi/SourceHandler";
const CONNECTION: &str = "merapi/SourceConnection";
const URL_CONNECTION: &str = "java/net/URLConnection";

/// The sources that follow the class path, in order.
#[derive(Default)]
pub struct ClassSources(Vec<Arc<dyn ClassLoader>>);

#[derive(Default)]
struct SourceCount(OnceLock<usize>);

impl ClassSources {
    /// Adds a source.
    pub fn push(&mut self, source: impl ClassLoader + 'static) {
        self.0.push(Arc::new(source));
    }

    /// Gives these sources to `vm`, before it boots, along with the natives that read them.
    pub fn install(self, vm: &Vm, natives: &mut HostNatives) {
        if self.0.is_empty() {
            return;
        }
        vm.extension::<SourceCount>().0.get_or_init(|| self.0.len());
        natives.add_body(HANDLER, "openConnection", 2, open_connection);
        natives.add(CONNECTION, "connect", |_: &mut Java, _: Object| Ok(()));
        natives.add_body(CONNECTION, "getInputStream", 1, move |thread, arguments| {
            let connection = arguments[0].to_rust(thread)?;
            let bytes = run_host_code(thread, |java| self.read(java, &connection))?;
            let stream = thread.boot_class("java/io/ByteArrayInputStream")?;
            construct(thread, stream, &[&bytes]).map(|stream| Typed::Reference(Some(stream)))
        });
    }

    /// Appends the sources of the thread's VM, which has booted, to the application class loader's path.
    pub fn append_to_class_path(thread: &mut Thread) -> Result<()> {
        let Some(&count) = thread.vm().extension::<SourceCount>().0.get() else { return Ok(()) };
        let connects = [("connect", "()V"), ("getInputStream", "()Ljava/io/InputStream;")];
        define(thread, CONNECTION, URL_CONNECTION, &connects)?;
        let opens = [("openConnection", "(Ljava/net/URL;)Ljava/net/URLConnection;")];
        define(thread, HANDLER, "java/net/URLStreamHandler", &opens)?;
        let handler = thread.boot_class(HANDLER).and_then(|class| thread.instantiate(class))?;
        let handler = Object::new(thread.get(&handler));
        run_host_code(thread, |java| {
            let loader = java.call_static("jdk.internal.loader.ClassLoaders", "appClassLoader", &[])?;
            let path = java.field(&loader, "ucp")?;
            (0..count).try_for_each(|index| {
                let url = java.new_object("java.net.URL", &[&"merapi", &"", &-1, &format!("/{index}/"), &handler])?;
                java.call(&path, "addURL", &[&url])
            })
        })
    }

    fn read(&self, java: &mut Java, connection: &Object) -> crate::Result<Vec<u8>> {
        let url = java.field(connection, "url")?;
        let path: String = java.call(&url, "getPath", &[])?;
        let path: String = java.call_static("sun.net.www.ParseUtil", "decode", &[&path])?;
        let missing = || Exception::new("java.io.FileNotFoundException", &path);
        let (index, name) = path.trim_start_matches('/').split_once('/').ok_or_else(missing)?;
        let source = index.parse().ok().and_then(|index: usize| self.0.get(index)).ok_or_else(missing)?;
        match name.strip_suffix(".class").map_or_else(|| source.load_resource(name), |class| source.load_class(class)) {
            Ok(found) => found.map(|resource| resource.bytes.into_owned()).ok_or_else(missing),
            // The library would take an `IOException` to mean that there is no such resource.
            Err(error) => Err(Exception::new("java.lang.LinkageError", format_args!("cannot read {name}: {error}"))),
        }
    }
}

fn open_connection(thread: &mut Thread, arguments: &[Typed]) -> Result<Typed> {
    let url: Object = arguments[1].to_rust(thread)?;
    let (class, superclass) = (thread.boot_class(CONNECTION)?, thread.boot_class(URL_CONNECTION)?);
    let (connection, constructor) =
        (thread.instantiate(class)?, thread.library_method(superclass, "<init>", "(Ljava/net/URL;)V")?);
    thread.call(constructor, args![&connection, &**url.0])?;
    Ok(Typed::Reference(Some(connection)))
}

fn define(thread: &mut Thread, name: &str, superclass: &str, methods: &[(&str, &str)]) -> Result<()> {
    let loader = thread.vm().registry.boot;
    let origin = ClassOrigin { loader, name: None, protection_domain: None, source: &"Merapi", hidden: None };
    thread.define_class(origin, &class_of_natives(name, superclass, methods)).map(drop)
}

/// The class file of a class with no field and no constructor, whose methods are all public and native.
fn class_of_natives(name: &str, superclass: &str, methods: &[(&str, &str)]) -> Vec<u8> {
    const UTF8: u8 = 1;
    const CLASS: u8 = 7;
    const JAVA_8: u16 = 52;
    const FINAL_SUPER: u16 = 0x0030;
    const PUBLIC_NATIVE: u16 = 0x0101;
    fn words(words: &[u16]) -> impl Iterator<Item = u8> {
        words.iter().flat_map(|word| word.to_be_bytes())
    }

    // The constants are the two classes, their names, and then each method's name and descriptor.
    let count = methods.len() as u16;
    let mut file: Vec<u8> = words(&[0xCAFE, 0xBABE, 0, JAVA_8, 5 + 2 * count]).collect();
    file.extend([CLASS, 0, 3, CLASS, 0, 4]);
    for text in [name, superclass].into_iter().chain(methods.iter().flat_map(|&(name, descriptor)| [name, descriptor]))
    {
        file.push(UTF8);
        file.extend(words(&[text.len() as u16]).chain(text.bytes()));
    }
    file.extend(words(&[FINAL_SUPER, 1, 2, 0, 0, count]));
    (0..count).for_each(|index| file.extend(words(&[PUBLIC_NATIVE, 5 + 2 * index, 6 + 2 * index, 0])));
    file.extend(words(&[0]));
    file
}
