//! Calling Java from a host's thread.

use std::io;

use merapi_classfile::BasicType;
use merapi_classloader::{ClassRef, FieldRef, MethodRef};
use merapi_natives::values;
use merapi_runtime::{Handle, Obj, Root, Thread, Value, Vm, args};

use crate::link::Link;
use crate::overload::choose;
use crate::value::Typed;
use crate::{Exception, FromJava, Object, Result, ToJava};

/// A running VM, which any thread can attach itself to.
#[derive(Clone, Copy)]
pub struct Jvm(&'static Vm);

impl Jvm {
    /// Makes the calling thread a Java daemon thread with this name, until the result is dropped.
    pub fn attach(self, name: &str) -> Result<Java> {
        let mut java = Java { link: Link::attach(self.0)?, vm: self.0 };
        java.enter(|thread| {
            let [_, main_group] = thread.thread_groups();
            let (own, loader) = (thread.become_java_thread(Some(name), main_group, true)?, system_loader(thread)?);
            let descriptor = "(Ljava/lang/ClassLoader;)V";
            thread.call_method(&own, "setContextClassLoader", descriptor, args![loader.as_deref()]).map(drop)
        })?;
        Ok(java)
    }

    /// The VM itself, for its heap and its other parts.
    pub fn vm(self) -> &'static Vm {
        self.0
    }
}

/// One thread's way into the VM.
///
/// A class is named as in `java.util.Map$Entry`, and is found by the system class loader. A method is chosen among its
/// namesakes by the arguments, or by a descriptor after its name, as in `remove(I)`. Access is not checked.
pub struct Java {
    link: Link,
    vm: &'static Vm,
}

impl Java {
    /// Attaches the calling thread to a new VM, and has `boot` make it the main thread.
    pub fn start(
        vm: &'static Vm,
        boot: impl FnOnce(&mut Thread) -> std::result::Result<(), String>,
    ) -> io::Result<Self> {
        let mut link = Link::attach(vm)?;
        link.run(boot).map_err(io::Error::other)?;
        Ok(Self { link, vm })
    }

    /// Lends `thread` to a host's code, which runs in a safe region.
    pub(crate) fn lend<R>(thread: &mut Thread, action: impl FnOnce(&mut Self) -> R) -> R {
        let vm = thread.vm();
        Link::lend(thread, |link| action(&mut Self { link, vm }))
    }

    fn enter<R>(&mut self, action: impl FnOnce(&mut Thread) -> merapi_runtime::Result<R>) -> Result<R> {
        self.link.run(|thread| action(thread).map_err(|_| Exception::catch(thread)))
    }

    /// The VM, for other threads.
    pub fn jvm(&self) -> Jvm {
        Jvm(self.vm)
    }

    /// Calls a static method.
    pub fn call_static<R: FromJava>(&mut self, class: &str, method: &str, arguments: &[&dyn ToJava]) -> Result<R> {
        self.enter(|thread| {
            let class = find_class(thread, class)?;
            let methods = methods_of(class.superclasses()).filter(|method| method.is_static());
            call(thread, class, methods, method, None, arguments)?.to_rust(thread)
        })
    }

    /// Calls a method of an object.
    pub fn call<R: FromJava>(&mut self, object: &Object, method: &str, arguments: &[&dyn ToJava]) -> Result<R> {
        self.enter(|thread| {
            let class = thread.get(&object.0).class();
            let methods = methods_of(class.superclasses().chain(class.all_interfaces.iter().copied()));
            let methods = methods.filter(|method| !method.is_static());
            call(thread, class, methods, method, Some(&object.0), arguments)?.to_rust(thread)
        })
    }

    /// Makes an object with one of its class's constructors.
    pub fn new_object(&mut self, class: &str, arguments: &[&dyn ToJava]) -> Result<Object> {
        self.enter(|thread| {
            let class = find_class(thread, class)?;
            construct(thread, class, arguments).map(|object| Object::new(thread.get(&object)))
        })
    }

    /// Reads a static field.
    pub fn static_field<R: FromJava>(&mut self, class: &str, name: &str) -> Result<R> {
        self.enter(|thread| {
            let class = find_class(thread, class)?;
            let field = find_field(thread, class, name, true)?;
            thread.initialize(field.class)?;
            read(thread.mirror(field.class), field).to_rust(thread)
        })
    }

    /// Reads a field of an object.
    pub fn field<R: FromJava>(&mut self, object: &Object, name: &str) -> Result<R> {
        self.enter(|thread| {
            let field = find_field(thread, thread.get(&object.0).class(), name, false)?;
            read(thread.get(&object.0), field).to_rust(thread)
        })
    }

    /// Passes a value through Java, such as an [`Object`] that is a string to a `String`, or the other way.
    pub fn convert<R: FromJava>(&mut self, value: &dyn ToJava) -> Result<R> {
        self.enter(|thread| value.to_java(thread)?.to_rust(thread))
    }

    /// Ends as a Java program does: waits for the threads that are not daemons, and runs the shutdown hooks.
    pub fn shut_down(mut self) {
        self.link.run(Thread::shut_down);
    }
}

pub(crate) fn system_loader(thread: &mut Thread) -> merapi_runtime::Result<Option<Handle>> {
    let descriptor = "()Ljava/lang/ClassLoader;";
    thread.call_static("java/lang/ClassLoader", "getSystemClassLoader", descriptor, args![]).map(Value::object)
}

/// A class that the system class loader finds, and keeps loaded.
pub(crate) fn find_class(thread: &mut Thread, name: &str) -> merapi_runtime::Result<ClassRef> {
    let loader = system_loader(thread)?;
    let loader = thread.loader_of(loader.as_deref().map(|loader| thread.get(loader)));
    let class = thread.find_class(loader, name.replace('.', "/").as_bytes())?;
    class.ok_or_else(|| thread.throw("java/lang/ClassNotFoundException", name))
}

fn methods_of(classes: impl Iterator<Item = ClassRef>) -> impl Iterator<Item = MethodRef> {
    classes.flat_map(|class| class.methods()).filter(|method| !method.name().starts_with(b"<"))
}

pub(crate) fn construct(
    thread: &mut Thread,
    class: ClassRef,
    arguments: &[&dyn ToJava],
) -> merapi_runtime::Result<Handle> {
    let object = thread.instantiate(class)?;
    call(thread, class, class.methods().iter(), "<init>", Some(&object), arguments).map(|_| object)
}

fn call(
    thread: &mut Thread,
    class: ClassRef,
    methods: impl Iterator<Item = MethodRef>,
    selector: &str,
    receiver: Option<&Root>,
    arguments: &[&dyn ToJava],
) -> merapi_runtime::Result<Typed> {
    let arguments = arguments.iter().map(|argument| argument.to_java(thread));
    let arguments = arguments.collect::<merapi_runtime::Result<Vec<_>>>()?;
    let choice = choose(thread, class, methods, selector, &arguments)?;
    let method = if choice.method.is_virtual() { thread.select_method(choice.method, class)? } else { choice.method };
    let result = thread.call(method, &values::arguments(method, receiver, &choice.values))?;
    Ok(Typed::of(method.result, result))
}

fn find_field(thread: &mut Thread, class: ClassRef, name: &str, is_static: bool) -> merapi_runtime::Result<FieldRef> {
    let classes = class.superclasses().chain(class.all_interfaces.iter().copied());
    let mut fields = classes.flat_map(|class| class.fields());
    let field = fields.find(|field| field.name() == name.as_bytes() && field.is_static() == is_static);
    field.ok_or_else(|| thread.throw("java/lang/NoSuchFieldError", format!("{class}.{name}")))
}

fn read(object: Obj<'_>, field: FieldRef) -> Typed {
    match field.ty {
        BasicType::Reference => Typed::Reference(object.get_ref(field).map(Obj::handle)),
        ty => Typed::Primitive(ty, values::field_bits(object, field)),
    }
}
