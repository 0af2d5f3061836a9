//! Throwing and catching.

use merapi_bytecode::{Handler, Index};
use merapi_classloader::{ClassRef, LinkError, MethodRef, describe_places};

use crate::{Handle, Obj, Root, Thread, args};

/// Says that an exception is pending on the thread.
#[derive(Debug)]
#[must_use]
pub struct Thrown(());

/// A value, or an exception that is pending on the thread.
pub type Result<T> = std::result::Result<T, Thrown>;

/// Making an exception can throw another. Deeper than this, the class library itself is broken.
const MAX_THROW_DEPTH: u32 = 64;

impl Thread {
    /// Makes `exception`, a `Throwable`, the pending one.
    #[inline]
    pub fn throw_object(&self, exception: Obj<'_>) -> Thrown {
        self.exception.set(Some(exception.reference()));
        Thrown(())
    }

    /// The pending exception.
    #[inline]
    #[allow(unsafe_code)]
    pub fn pending_exception(&self) -> Option<Obj<'_>> {
        // SAFETY: the slot is one of the thread's roots.
        unsafe { self.read_root(&self.exception) }
    }

    /// Fails if an exception is pending.
    #[inline]
    pub fn check_exception(&self) -> Result<()> {
        if self.exception.get().is_some() { Err(Thrown(())) } else { Ok(()) }
    }

    /// Catches the pending exception.
    #[inline]
    pub fn take_exception(&self) -> Option<Handle> {
        let exception = self.pending_exception()?.handle();
        self.exception.set(None);
        Some(exception)
    }

    /// Whether the pending exception is an instance of the library class called `name`.
    pub fn pending_is(&self, name: &str) -> bool {
        self.pending_exception().is_some_and(|exception| {
            exception.class().superclasses().any(|class| class.loader.is_boot() && class.name == name.as_bytes())
        })
    }

    /// Throws a new exception of the library class `class`, such as `java/lang/IllegalStateException`.
    #[cold]
    pub fn throw(&mut self, class: &str, message: impl AsRef<str>) -> Thrown {
        self.throw_named(class, Some(message.as_ref()))
    }

    /// As [`Thread::throw`], with no message.
    #[cold]
    pub fn throw_bare(&mut self, class: &str) -> Thrown {
        self.throw_named(class, None)
    }

    /// As [`Thread::throw`], with the pending exception as its cause.
    #[cold]
    pub fn throw_with_cause(&mut self, class: &str, message: impl AsRef<str>) -> Thrown {
        let cause = self.take_exception();
        let made = self.new_exception(class, Some(message.as_ref()));
        if let (Ok(exception), Some(cause)) = (&made, &cause) {
            self.get(exception).set_ref("cause", self.get(cause));
        }
        self.throw_made(made)
    }

    /// Throws the exception that a failure to load or link stands for.
    #[cold]
    pub fn raise(&mut self, error: LinkError) -> Thrown {
        self.throw(error.class, error.message)
    }

    pub(crate) fn throw_named(&mut self, class: &str, message: Option<&str>) -> Thrown {
        let made = self.new_exception(class, message);
        self.throw_made(made)
    }

    /// Throws an exception, or goes on with the one that making it threw.
    pub fn throw_made(&self, made: Result<Handle>) -> Thrown {
        made.map_or_else(|thrown| thrown, |exception| self.throw_object(self.get(&exception)))
    }

    /// Makes an exception of the library class `class`.
    pub fn new_exception(&mut self, class: &str, message: Option<&str>) -> Result<Handle> {
        let depth = self.throw_depth.get();
        if depth > MAX_THROW_DEPTH || !self.vm().known.get().is_some_and(|known| known.string.is_initialized()) {
            crate::boot::fail(&format!("{}: {}", class.replace('/', "."), message.unwrap_or_default()));
        }
        self.exception.set(None);
        self.throw_depth.set(depth + 1);
        let made = self.boot_class(class).and_then(|class| match message {
            Some(message) => {
                let message = self.new_string(message)?;
                self.construct(class, "(Ljava/lang/String;)V", args![&message])
            }
            None => self.construct(class, "()V", args![]),
        });
        self.throw_depth.set(depth);
        made
    }

    /// Throws `NullPointerException`.
    #[cold]
    pub fn throw_null_pointer(&mut self) -> Thrown {
        self.throw_bare("java/lang/NullPointerException")
    }

    /// Throws for an integer division by zero.
    #[cold]
    pub fn throw_division_by_zero(&mut self) -> Thrown {
        self.throw("java/lang/ArithmeticException", "/ by zero")
    }

    /// Throws `ArrayIndexOutOfBoundsException`.
    #[cold]
    pub fn throw_out_of_bounds(&mut self, index: i32, length: usize) -> Thrown {
        let message = format!("Index {index} out of bounds for length {length}");
        self.throw("java/lang/ArrayIndexOutOfBoundsException", message)
    }

    /// Throws for storing an object of class `value` in an array that cannot hold it.
    #[cold]
    pub fn throw_array_store(&mut self, value: ClassRef) -> Thrown {
        self.throw("java/lang/ArrayStoreException", value.to_string())
    }

    /// Throws `ClassCastException`.
    #[cold]
    pub fn throw_class_cast(&mut self, found: ClassRef, expected: ClassRef) -> Thrown {
        let places = describe_places(found, expected);
        self.throw(
            "java/lang/ClassCastException",
            format!("class {found} cannot be cast to class {expected} ({places})"),
        )
    }

    /// Throws `StackOverflowError`, running no Java code.
    #[cold]
    pub fn throw_stack_overflow(&mut self) -> Thrown {
        let made = self.boot_class("java/lang/StackOverflowError").and_then(|class| {
            let error = self.allocate(class)?;
            self.fill_in_stack_trace(&error)?;
            self.finish_throwable(&error);
            Ok(error)
        });
        self.throw_made(made)
    }

    /// Gives an exception whose constructor never ran the values that let a program change its trace and suppress others.
    fn finish_throwable(&self, exception: &Root) {
        let class = self.known().throwable;
        for (field, initial) in [("stackTrace", "UNASSIGNED_STACK"), ("suppressedExceptions", "SUPPRESSED_SENTINEL")] {
            let value = class.field(initial).and_then(|initial| self.mirror(class).get_ref(initial));
            self.get(exception).set_ref(field, value);
        }
    }

    /// The handler in `method` for the pending exception, which instruction `at` threw. The exception stays pending.
    /// If a handler's class cannot be resolved, that error takes the exception's place.
    pub fn find_handler(&mut self, method: MethodRef, at: Index) -> Option<&'static Handler> {
        for handler in method.translated()?.handlers_at(at) {
            if handler.class == 0 {
                return Some(handler);
            }
            let class = match method.pool.resolved_class(handler.class) {
                Some(class) => class,
                None => {
                    let exception = self.take_exception()?;
                    let Ok(class) = self.resolve_class(method.pool, handler.class) else { continue };
                    let _ = self.throw_object(self.get(&exception));
                    class
                }
            };
            if self.pending_exception()?.is_instance_of(class) {
                return Some(handler);
            }
        }
        None
    }

    /// Catches the pending exception and describes it, its frames and its causes, running no Java code.
    #[allow(unsafe_code)]
    pub fn describe_exception(&self) -> String {
        const MOST_CAUSES: usize = 8;
        let Some(exception) = self.take_exception() else { return String::new() };
        let cause_of =
            |exception: &Obj<'_>| exception.get_ref("cause").filter(|cause| cause != exception).map(Obj::handle);
        let chain = std::iter::successors(Some(exception), |exception| cause_of(&self.get(exception)));
        let describe = |exception: Handle| {
            let (exception, known) = (self.get(&exception), self.known());
            let message = exception.get_ref(known.throwable_message).map(|text| format!(": {}", text.to_rust_string()));
            // SAFETY: the object is the field's value.
            let frames =
                exception.get_ref(known.throwable_backtrace).map(|trace| unsafe { self.backtrace_frames(trace) });
            let lines: String = frames.iter().flatten().map(|frame| format!("\n\tat {frame}")).collect();
            format!("{}{}{lines}", exception.class(), message.unwrap_or_default())
        };
        chain.take(MOST_CAUSES).map(describe).collect::<Vec<_>>().join("\nCaused by: ")
    }
}
