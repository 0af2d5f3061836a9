//! Java's exceptions as Rust's errors.

use std::fmt;

use merapi_runtime::{Obj, Thread, Thrown, args};

use crate::Object;
use crate::java::{construct, find_class};

/// An exception that Java threw, or that a native written in Rust is to throw.
///
/// It displays as `class: message`. Its `Debug` form has the stack trace and the causes too.
#[derive(Clone)]
pub struct Exception {
    class: String,
    message: Option<String>,
    /// The object and its stack trace, if Java threw it.
    thrown: Option<(Object, String)>,
}

impl Exception {
    /// An exception of a class, such as `java.io.IOException`, that has a constructor which takes the message.
    pub fn new(class: &str, message: impl fmt::Display) -> Self {
        Self { class: class.replace('/', "."), message: Some(message.to_string()), thrown: None }
    }

    /// The name of its class, with dots.
    pub fn class(&self) -> &str {
        &self.class
    }

    /// What `getMessage` gives.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// The `Throwable`, if Java threw it.
    pub fn object(&self) -> Option<&Object> {
        self.thrown.as_ref().map(|(object, _)| object)
    }

    /// Catches the pending exception.
    pub(crate) fn catch(thread: &mut Thread) -> Self {
        let exception = thread.pending_exception().expect("what fails leaves an exception pending").handle();
        let trace = thread.describe_exception();
        let message = thread.call_method(&exception, "getMessage", "()Ljava/lang/String;", args![]);
        thread.take_exception();
        let message = message.ok().and_then(|message| message.object());
        let exception = thread.get(&exception);
        Self {
            class: exception.class().to_string(),
            message: message.as_deref().map(|text| thread.get(text)).map(Obj::to_rust_string),
            thrown: Some((Object::new(exception), trace)),
        }
    }

    /// Makes this the pending exception.
    pub(crate) fn throw(&self, thread: &mut Thread) -> Thrown {
        if let Some(object) = self.object() {
            return thread.throw_object(thread.get(&object.0));
        }
        let made =
            find_class(thread, &self.class).and_then(|class| match class.is_subtype_of(thread.known().throwable) {
                true => construct(thread, class, &[&self.message]),
                false => Err(thread.throw("java/lang/ClassCastException", format!("{class} is no Throwable"))),
            });
        thread.throw_made(made)
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.class)?;
        self.message.iter().try_for_each(|message| write!(f, ": {message}"))
    }
}

impl fmt::Debug for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.thrown {
            Some((_, trace)) => f.write_str(trace),
            None => fmt::Display::fmt(self, f),
        }
    }
}

impl std::error::Error for Exception {}

impl From<std::io::Error> for Exception {
    fn from(error: std::io::Error) -> Self {
        Self::new("java.io.IOException", error)
    }
}
