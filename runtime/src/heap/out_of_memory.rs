//! Throwing `OutOfMemoryError` when there may be no room to make one.

use std::sync::OnceLock;

use merapi_memory::AllocationError;
use parking_lot::Mutex;

use crate::{Global, Handle, Result, Thread, Thrown, Vm};

/// How many errors are kept ready, each with room for a stack trace. The last is shared, and gets none.
const SPARES: usize = 4;
const SPARE_TRACE_DEPTH: usize = 64;

#[derive(Default)]
pub(crate) struct OutOfMemoryErrors {
    /// For the heap and for the overhead limit.
    shared: OnceLock<[Global; 2]>,
    spares: Mutex<Vec<Global>>,
    /// Held, from a safe region, while it runs: a second thread that runs out must not end the process meanwhile.
    listener: Mutex<Option<Listener>>,
}

type Listener = Box<dyn FnOnce(&mut Thread, &str) + Send>;

impl Vm {
    /// Sets who hears, with the error's message, of the first time that the heap or the metadata runs out. It must not
    /// allocate in the heap.
    pub fn on_out_of_memory(&self, listener: impl FnOnce(&mut Thread, &str) + Send + 'static) {
        *self.out_of_memory.listener.lock() = Some(Box::new(listener));
    }
}

impl Thread {
    pub(crate) fn prepare_out_of_memory_errors(&mut self) -> Result<()> {
        let errors = &self.vm().out_of_memory;
        let [heap, overhead] = ["Java heap space", "GC overhead limit exceeded"].map(|message| {
            let (error, message) = (self.bare_error()?, self.new_string(message)?);
            self.get(&error).set_ref(self.known().throwable_message, self.get(&message));
            Ok(Global::new(self.get(&error)))
        });
        let shared = [heap?, overhead?];
        errors.shared.get_or_init(|| shared);
        for _ in 0..SPARES {
            let (error, trace) = (self.bare_error()?, self.new_array_from(&[0i64; SPARE_TRACE_DEPTH])?);
            self.get(&error).set_ref(self.known().throwable_backtrace, self.get(&trace));
            errors.spares.lock().push(Global::new(self.get(&error)));
        }
        Ok(())
    }

    /// With no constructor run, its cause, stack trace and suppressed exceptions cannot be set: it is safe to share.
    fn bare_error(&mut self) -> Result<Handle> {
        let class = self.boot_class("java/lang/OutOfMemoryError")?;
        self.instantiate(class)
    }

    /// Does what the options ask for when memory runs out.
    pub(crate) fn report_out_of_memory(&mut self, message: &str) {
        let vm = self.vm();
        let mut listener = self.blocking(|| vm.out_of_memory.listener.lock());
        if let Some(listener) = listener.take() {
            listener(self, message);
        }
        if vm.options.exit_on_out_of_memory {
            crate::log_line!("Terminating due to java.lang.OutOfMemoryError: {message}");
            std::process::exit(3);
        }
    }

    pub(crate) fn throw_out_of_heap(&mut self, cause: AllocationError) -> Thrown {
        let errors = &self.vm().out_of_memory;
        let Some(shared) = errors.shared.get() else { crate::boot::fail("the heap is too small") };
        self.report_out_of_memory(&cause.to_string());
        let shared = self.get(&shared[usize::from(cause == AllocationError::OverheadLimit)]);
        let Some(spare) = errors.spares.lock().pop() else { return self.throw_object(shared) };
        let (error, message) = (self.get(&spare), self.known().throwable_message);
        error.set_ref(message, shared.get_ref(message));
        self.fill_preallocated_trace(error);
        self.throw_object(error)
    }
}
