//! Class initialisation (JVMS 5.5).

use ahash::HashMap;
use merapi_classfile::{BasicType, Constant, access};
use merapi_classloader::{ClassRef, ClassState, Failure, FieldRef, Symbol};
use merapi_memory::ShapeId;
use parking_lot::{Condvar, Mutex};

use crate::{Handle, Obj, Result, Thread, Thrown, args};

/// Which thread runs each initialiser that is under way.
#[derive(Default)]
pub(crate) struct Initializers {
    owners: Mutex<HashMap<ShapeId, i32>>,
    finished: Condvar,
}

impl Thread {
    /// Initialises a class, or waits for the thread that does. Returns at once in that thread itself, so the class
    /// need not be initialised afterwards.
    #[inline]
    pub fn initialize(&mut self, class: ClassRef) -> Result<()> {
        if class.is_initialized() { Ok(()) } else { self.initialize_now(class) }
    }

    fn initialize_now(&mut self, class: ClassRef) -> Result<()> {
        let _loaded = self.mirror(class).handle();
        // Before the class is claimed, as a failure after that is for good. The library's hierarchies fit in the reserve.
        if self.native_stack_is_full() && !class.loader.is_boot() && class.state() < ClassState::Initializing {
            return Err(self.throw_stack_overflow());
        }
        self.link(class)?;
        let Initializers { owners, finished } = &self.vm().initializers;
        loop {
            let mut running = owners.lock();
            match class.state() {
                ClassState::Initialized => return Ok(()),
                ClassState::Initializing if running.get(&class.id) == Some(&self.os_id()) => return Ok(()),
                ClassState::Initializing => {
                    drop(running);
                    self.blocking(|| {
                        finished.wait_while(&mut owners.lock(), |running| running.contains_key(&class.id))
                    });
                }
                ClassState::Failed => {
                    drop(running);
                    return Err(self.throw_failed_earlier(class));
                }
                ClassState::Loaded | ClassState::Linked => {
                    running.insert(class.id, self.os_id());
                    class.advance(ClassState::Initializing);
                    break;
                }
            }
        }
        let result = self.run_initializers(class);
        let mut running = owners.lock();
        class.advance(if result.is_ok() { ClassState::Initialized } else { ClassState::Failed });
        running.remove(&class.id);
        finished.notify_all();
        result
    }

    fn run_initializers(&mut self, class: ClassRef) -> Result<()> {
        let mut statics = class.fields().iter().filter(|field| field.is_static());
        let prepared = statics.try_for_each(|field| self.set_constant_value(field)).and_then(|()| {
            if !class.is_interface() {
                class.superclass.map_or(Ok(()), |parent| self.initialize(parent))?;
                self.initialize_interfaces_with_defaults(class)?;
            }
            Ok(())
        });
        const FIRST_WITH_STATIC_INITIALIZER: u16 = 51;
        let initializer = class.method(b"<clinit>", b"()V").filter(|method| {
            method.member.flags & access::STATIC != 0 || class.version() < FIRST_WITH_STATIC_INITIALIZER
        });
        let own_code_ran = prepared.is_ok();
        let result = prepared.and_then(|()| initializer.map_or(Ok(()), |method| self.call(method, args![]).map(drop)));
        let Some(exception) = result.err().and_then(|_| self.take_exception()) else { return Ok(()) };
        // Having no room to describe the failure changes nothing about it.
        if self.record_failure(class, &exception).is_err() {
            self.take_exception();
        }
        let thrown = self.throw_object(self.get(&exception));
        if !own_code_ran || self.pending_is("java/lang/Error") {
            return Err(thrown);
        }
        self.take_exception();
        let wrapper = self.boot_class("java/lang/ExceptionInInitializerError")?;
        let made = self.construct(wrapper, "(Ljava/lang/Throwable;)V", args![&exception]);
        Err(self.throw_made(made))
    }

    /// Goes depth first, each interface after its own superinterfaces, and once however many paths lead to it.
    fn initialize_interfaces_with_defaults(&mut self, class: ClassRef) -> Result<()> {
        let is_due = |interface: &ClassRef| {
            !interface.is_initialized()
                && interface.methods().iter().any(|method| !method.is_abstract() && !method.is_static())
        };
        if class.interfaces.is_empty() || !class.all_interfaces.iter().any(is_due) {
            return Ok(());
        }
        let (mut path, mut seen) = (vec![(class, class.interfaces.iter())], ahash::HashSet::default());
        while let Some((current, parents)) = path.last_mut() {
            if let Some(&parent) = parents.find(|parent| seen.insert(parent.id)) {
                path.push((parent, parent.interfaces.iter()));
                continue;
            }
            if current.is_interface() && is_due(current) {
                self.initialize(current)?;
            }
            path.pop();
        }
        Ok(())
    }

    fn set_constant_value(&mut self, field: FieldRef) -> Result<()> {
        let Some(pool) = field.class.file().map(|file| &file.pool) else { return Ok(()) };
        let index = field.member.attributes.constant_value(pool).ok().flatten();
        let Some(constant) = index.and_then(|index| pool.get(index).ok()) else { return Ok(()) };
        let string = if let Constant::String(text) = constant { Some(self.intern_mutf8(text)?) } else { None };
        let mirror = self.mirror(field.class);
        match (field.ty, constant) {
            (BasicType::Boolean, Constant::Integer(value)) => mirror.set(field, value & 1 != 0),
            (BasicType::Byte, Constant::Integer(value)) => mirror.set(field, value as i8),
            (BasicType::Char, Constant::Integer(value)) => mirror.set(field, value as u16),
            (BasicType::Short, Constant::Integer(value)) => mirror.set(field, value as i16),
            (BasicType::Int, Constant::Integer(value)) => mirror.set(field, value),
            (BasicType::Long, Constant::Long(value)) => mirror.set(field, value),
            (BasicType::Float, Constant::Float(value)) => mirror.set(field, value),
            (BasicType::Double, Constant::Double(value)) => mirror.set(field, value),
            (BasicType::Reference, Constant::String(_)) => {
                mirror.set_ref(field, string.as_deref().map(|text| self.get(text)))
            }
            _ => {}
        }
        Ok(())
    }

    /// Keeps a description of what the initialiser threw, as the cause of later errors.
    fn record_failure(&mut self, class: ClassRef, exception: &Handle) -> Result<()> {
        let known = self.known();
        let message =
            self.get(exception).get_ref(known.throwable_message).map(|text| format!(": {}", text.to_rust_string()));
        let thread = self.current_thread().and_then(|own| own.get_ref("name")).map(Obj::to_rust_string);
        let description = format!(
            "Exception {}{} [in thread \"{}\"]",
            self.get(exception).class(),
            message.unwrap_or_default(),
            thread.unwrap_or_default()
        );
        let summary = self.new_exception("java/lang/ExceptionInInitializerError", Some(&description))?;
        let (original, copy) = (self.get(exception), self.get(&summary));
        copy.set_ref(known.throwable_backtrace, original.get_ref(known.throwable_backtrace));
        copy.set(known.throwable_depth, original.get::<i32>(known.throwable_depth));
        let failure = class.arena.keep(Failure { error: self.class_constant(class, Some(&summary))? });
        class.pool().map(|pool| pool.settle(Symbol::Initialization, Err(failure)));
        Ok(())
    }

    #[allow(unsafe_code)]
    fn throw_failed_earlier(&mut self, class: ClassRef) -> Thrown {
        let failure = class.pool().and_then(|pool| pool.outcome(Symbol::Initialization)?.err());
        // SAFETY: the cell is a constant of a live class.
        if let Some(cause) = failure.and_then(|failure| unsafe { self.read_root(failure.error) }) {
            let _ = self.throw_object(cause);
        }
        self.throw_with_cause("java/lang/NoClassDefFoundError", format!("Could not initialize class {class}"))
    }
}
