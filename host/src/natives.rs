//! Native methods that a host writes in Rust.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use ahash::HashMap;
use merapi_classfile::BasicType;
use merapi_classloader::MethodRef;
use merapi_natives::values::take_argument;
use merapi_runtime::parts::Native;
use merapi_runtime::{Obj, Result, Thread, Value, Vm};

use crate::overload::selects;
use crate::value::Typed;
use crate::{Exception, FromJava, Java, ToJava};

/// A function or closure `Fn(&mut Java, A, B, ..) -> Result<R>`, whose parameters are [`FromJava`] and whose result is
/// [`ToJava`]. The receiver of a method that is not static comes first.
pub trait NativeFunction<Parameters>: Send + Sync + 'static {
    #[doc(hidden)]
    const ARITY: usize;

    #[doc(hidden)]
    fn call(&self, thread: &mut Thread, arguments: &[Typed]) -> Result<Typed>;
}

macro_rules! arities {
    () => { arities!(@one); };
    ($first:ident $($rest:ident)*) => {
        arities!(@one $first $($rest)*);
        arities!($($rest)*);
    };
    (@one $($parameter:ident)*) => {
        #[allow(non_snake_case)]
        impl<F, R: ToJava, $($parameter: FromJava),*> NativeFunction<($($parameter,)*)> for F
        where
            F: Fn(&mut Java, $($parameter),*) -> crate::Result<R> + Send + Sync + 'static,
        {
            const ARITY: usize = <[&str]>::len(&[$(stringify!($parameter)),*]);

            fn call(&self, thread: &mut Thread, arguments: &[Typed]) -> Result<Typed> {
                let [$($parameter),*] = arguments else { unreachable!("a native is linked by its arity") };
                $(let $parameter = $parameter.to_rust(thread)?;)*
                run_host_code(thread, |java| self(java, $($parameter),*))?.to_java(thread)
            }
        }
    };
}

arities!(A B C D E G H I J K);

/// Runs `code` in a safe region, and throws its error or its panic, which must not unwind through Java's frames.
pub(crate) fn run_host_code<R>(thread: &mut Thread, code: impl FnOnce(&mut Java) -> crate::Result<R>) -> Result<R> {
    let outcome = Java::lend(thread, |java| catch_unwind(AssertUnwindSafe(|| code(java))));
    let outcome = outcome.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Exception::new(
            "java.lang.InternalError",
            format_args!("Rust panicked: {}", message.unwrap_or("no message")),
        ))
    });
    outcome.map_err(|exception| exception.throw(thread))
}

type Body = dyn Fn(&mut Thread, &[Typed]) -> Result<Typed> + Send + Sync;

struct Entry {
    selector: String,
    arity: usize,
    body: Box<Body>,
}

/// A host's native methods, by the internal name of their class.
#[derive(Default)]
pub struct HostNatives(HashMap<Vec<u8>, Vec<Entry>>);

#[derive(Default)]
struct Installed(OnceLock<HostNatives>);

impl HostNatives {
    /// Implements the native methods of `class` that `method` names and that take as many arguments as `function`.
    pub fn add<P, F: NativeFunction<P>>(&mut self, class: &str, method: &str, function: F) {
        self.add_body(class, method, F::ARITY, move |thread, arguments| function.call(thread, arguments));
    }

    pub(crate) fn add_body(
        &mut self,
        class: &str,
        method: &str,
        arity: usize,
        body: impl Fn(&mut Thread, &[Typed]) -> Result<Typed> + Send + Sync + 'static,
    ) {
        let entry = Entry { selector: method.to_owned(), arity, body: Box::new(body) };
        self.0.entry(class.replace('.', "/").into_bytes()).or_default().push(entry);
    }

    /// Gives these natives to `vm`, before it boots.
    pub fn install(self, vm: &Vm) {
        if !self.0.is_empty() {
            vm.extension::<Installed>().0.get_or_init(|| self);
        }
    }

    /// The implementation of `method`, if the host of `vm` has one.
    pub fn link(vm: &Vm, method: MethodRef) -> Option<&'static Native> {
        find(vm, method).map(|_| &Native { full: enter, leaf: None })
    }
}

fn find(vm: &Vm, method: MethodRef) -> Option<&'static Entry> {
    let entries = vm.extension::<Installed>().0.get()?.0.get(method.class.name)?;
    entries.iter().find(|entry| selects(&entry.selector, method) && entry.arity == method.argument_types().count())
}

#[allow(unsafe_code)]
unsafe fn enter(thread: &mut Thread, method: MethodRef, mut slots: *const u32) -> Result<u64> {
    // SAFETY: an engine passes the method's arguments, and each reference is rooted before anything can collect.
    let arguments = method.argument_types().map(|ty| unsafe {
        match (ty, take_argument(&mut slots, ty)) {
            (BasicType::Reference, bits) => Typed::Reference(thread.wrap_bits(bits as u32).map(Obj::handle)),
            (ty, bits) => Typed::of(ty, Value::Bits(bits)),
        }
    });
    let arguments: Vec<Typed> = arguments.collect();
    let entry = find(thread.vm(), method).expect("the method was linked to an entry");
    let result = (entry.body)(thread, &arguments)?;
    let wanted = thread.load_type(method.class.loader, method.descriptor().result())?;
    result.assign(thread, wanted)?.map(|value| value.bits()).ok_or_else(|| {
        let found = result.type_name(thread);
        thread.throw("java/lang/ClassCastException", format!("the Rust function for {method} returned {found}"))
    })
}
