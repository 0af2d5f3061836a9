//! Calling Java from Rust.
#![allow(unsafe_code)]

use merapi_classfile::BasicType;
use merapi_classloader::{ClassRef, LinkError, MethodRef, describe_method};
use merapi_memory::Ref;

use crate::{Handle, Result, Root, Thread};

/// An argument. [`args!`](crate::args) makes a list of them from Rust values.
#[derive(Clone, Copy)]
pub enum Arg<'a> {
    /// An `int` or anything narrower.
    Int(i32),
    /// A `long`.
    Long(i64),
    /// A `float`.
    Float(f32),
    /// A `double`.
    Double(f64),
    /// An object or null. The caller answers for its class.
    Ref(Option<&'a Root>),
}

/// Makes a list of [`Arg`]s from numbers, booleans, `&Handle`s, `&Root`s and `Option<&Root>`s.
#[macro_export]
macro_rules! args {
    ($($value:expr),* $(,)?) => { &[$($crate::Arg::from($value)),*] };
}

macro_rules! conversions {
    ($($from:ty => |$value:ident| $arg:expr,)*) => {$(
        impl<'a> From<$from> for Arg<'a> {
            fn from($value: $from) -> Self {
                $arg
            }
        }
    )*};
}

conversions! {
    bool => |value| Arg::Int(value.into()),
    i32 => |value| Arg::Int(value),
    i64 => |value| Arg::Long(value),
    f32 => |value| Arg::Float(value),
    f64 => |value| Arg::Double(value),
    &'a Root => |value| Arg::Ref(Some(value)),
    &'a Handle => |value| Arg::Ref(Some(value)),
    Option<&'a Root> => |value| Arg::Ref(value),
}

/// A result.
pub enum Value {
    /// The bits of a primitive value, as [`parts`](crate::parts) describes them; anything for `void`.
    Bits(u64),
    /// An object or null.
    Ref(Option<Handle>),
}

impl Value {
    /// An `int` or anything narrower.
    pub fn int(&self) -> i32 {
        self.bits() as i32
    }

    /// A primitive value's bits, or a compressed reference, which is good until the next collection.
    pub fn bits(&self) -> u64 {
        match self {
            Value::Bits(bits) => *bits,
            Value::Ref(object) => Ref::to_bits(object.as_deref().map(Root::reference)).into(),
        }
    }

    /// An object; `None` for null.
    pub fn object(self) -> Option<Handle> {
        if let Value::Ref(object) = self { object } else { None }
    }
}

impl Thread {
    /// Calls exactly `method`, with the receiver as the first argument. A static method's class is initialised first.
    pub fn call(&mut self, method: MethodRef, arguments: &[Arg<'_>]) -> Result<Value> {
        self.call_with(method, None, arguments)
    }

    fn call_with(&mut self, method: MethodRef, receiver: Option<&Root>, arguments: &[Arg<'_>]) -> Result<Value> {
        if method.is_static() {
            self.initialize(method.class)?;
        }
        let mut arguments = receiver.map(Arg::from).into_iter().chain(arguments.iter().copied());
        let mut slot = self.free_slots();
        for &ty in method.argument_list() {
            let bits = match (ty, arguments.next()) {
                (BasicType::Reference, Some(Arg::Ref(object))) => Ref::to_bits(object.map(Root::reference)).into(),
                (BasicType::Long, Some(Arg::Long(value))) => value as u64,
                (BasicType::Float, Some(Arg::Float(value))) => value.to_bits().into(),
                (BasicType::Double, Some(Arg::Double(value))) => value.to_bits(),
                (BasicType::Reference | BasicType::Long | BasicType::Float | BasicType::Double, _) => {
                    panic!("bad arguments for {method}")
                }
                (_, Some(Arg::Int(value))) => value as u64,
                _ => panic!("bad arguments for {method}"),
            };
            // SAFETY: the gap between the stacks has room for any method's arguments, and a slot more.
            unsafe { slot.cast::<u64>().write_unaligned(bits) };
            slot = slot.wrapping_add(ty.slots().into());
        }
        // SAFETY: the arguments are in place, and a reference result is rooted at once.
        unsafe {
            let bits = self.vm().parts.engine.call(self, method)?;
            Ok(match method.result {
                BasicType::Reference => Value::Ref(self.wrap_bits(bits as u32).map(|object| object.handle())),
                _ => Value::Bits(bits),
            })
        }
    }

    /// Calls the method that `resolved` selects for `receiver`, which is an instance of its class.
    pub fn call_virtual(&mut self, resolved: MethodRef, receiver: &Root, arguments: &[Arg<'_>]) -> Result<Value> {
        let selected = self.select_method(resolved, self.get(receiver).class())?;
        self.call_with(selected, Some(receiver), arguments)
    }

    /// Calls a public or protected method of `receiver` by name.
    pub fn call_method(
        &mut self,
        receiver: &Root,
        name: &str,
        descriptor: &str,
        arguments: &[Arg<'_>],
    ) -> Result<Value> {
        // Starting from the library's own declaration keeps a program's static or private namesake out of it.
        let mut classes = self.get(receiver).class().superclasses();
        let class = classes.find(|class| {
            class.loader.is_boot() && class.lookup_method(name.as_bytes(), descriptor.as_bytes()).is_some()
        });
        self.call_library(receiver, class.unwrap_or(self.get(receiver).class()), name, descriptor, arguments)
    }

    /// Calls a method of `class` by name, dispatching on `receiver`, which is an instance of it.
    pub fn call_library(
        &mut self,
        receiver: &Root,
        class: ClassRef,
        name: &str,
        descriptor: &str,
        arguments: &[Arg<'_>],
    ) -> Result<Value> {
        let method = self.library_method(class, name, descriptor)?;
        self.call_virtual(method, receiver, arguments)
    }

    /// Calls a static method of a boot class by name.
    pub fn call_static(&mut self, class: &str, name: &str, descriptor: &str, arguments: &[Arg<'_>]) -> Result<Value> {
        let class = self.boot_class(class)?;
        let method = self.library_method(class, name, descriptor)?;
        self.call(method, arguments)
    }

    /// Makes an instance, and runs the constructor that has `descriptor`.
    pub fn construct(&mut self, class: ClassRef, descriptor: &str, arguments: &[Arg<'_>]) -> Result<Handle> {
        let object = self.instantiate(class)?;
        self.run_constructor(&object, descriptor, arguments)?;
        Ok(object)
    }

    pub(crate) fn run_constructor(&mut self, object: &Root, descriptor: &str, arguments: &[Arg<'_>]) -> Result<()> {
        let constructor = self.library_method(self.get(object).class(), "<init>", descriptor)?;
        self.call_with(constructor, Some(object), arguments).map(drop)
    }

    /// A method that the VM expects `class` to declare or inherit. Throws `NoSuchMethodError`.
    pub fn library_method(&mut self, class: ClassRef, name: &str, descriptor: &str) -> Result<MethodRef> {
        let (name, descriptor) = (name.as_bytes(), descriptor.as_bytes());
        let found =
            if name == b"<init>" { class.method(name, descriptor) } else { class.lookup_method(name, descriptor) };
        found.ok_or_else(|| self.raise(LinkError::no_such_method(describe_method(class, name, descriptor))))
    }
}
