//! The loop around the handlers: entering methods, sampling, and unwinding.
#![allow(unsafe_code)]

use std::ptr::{self, from_ref};
use std::sync::atomic::Ordering::Relaxed;

use merapi_bytecode::{Index, Instr};
use merapi_classloader::{Annotation, LinkError, MethodRef};
use merapi_runtime::parts::{Engine, RebuiltFrame, Resumption, SiteProfile};
use merapi_runtime::{Activation, Counts, Result, STACK_GAP, Thread};

use crate::entry::{self, ANCHOR_CALL, BY_DRIVER, COMPILED};
use crate::op::{Exit, Op, Registers};
use crate::slow::{Outcome, Site};
use crate::steps::calls::SMALL_FRAME_BYTES;
use crate::threading::Threaded;

/// The least fuel that a thread is given, and the most that is added at random so that samples fall evenly on a loop
/// that calls several methods. Without a compiler, fuel only bounds the time to a safepoint.
const FUEL_WHEN_COUNTING: (u32, u32) = (32, 63);
const FUEL_WHEN_NOT: (u32, u32) = (1024, 0);

/// The interpreter.
#[derive(Default)]
#[non_exhaustive]
pub struct Interpreter;

// SAFETY: handlers publish their frame before they return to the driver, and only the driver calls the runtime.
unsafe impl Engine for Interpreter {
    fn initial_entry(&self) -> usize {
        from_ref(&BY_DRIVER).addr()
    }

    unsafe fn call(&self, thread: &mut Thread, method: MethodRef) -> Result<u64> {
        // SAFETY: the caller has put the arguments at the start of the free slots.
        unsafe {
            if method.is_native() && method.linker.is_none() && method.replacement().is_none() {
                return thread.enter_native(method);
            }
            let mut driver = Driver::new(thread)?;
            let first =
                driver.push(method, driver.top().frame, SMALL_FRAME_BYTES).and_then(|()| driver.count_call(method));
            driver.run(first)
        }
    }

    unsafe fn resume(&self, thread: &mut Thread, frames: &[RebuiltFrame<'_>], resumption: Resumption) -> Result<u64> {
        // SAFETY: the caller vouches for the frames.
        unsafe {
            let mut driver = Driver::anchored(thread);
            let first = driver.rebuild(frames, resumption);
            driver.run(first)
        }
    }

    fn set_compiled(&self, method: MethodRef, compiled: bool) {
        entry::set_compiled(method, compiled);
    }

    fn undo_inlining(&self, _: &merapi_runtime::Stopped<'_>, method: MethodRef) {
        Threaded::of(method).inspect(|threaded| threaded.restore_getter_calls());
    }

    fn profile(&self, method: MethodRef, at: Index) -> SiteProfile {
        Threaded::of(method).map_or(SiteProfile::Unknown, |threaded| threaded.inspect(at).1)
    }

    fn start_counting(&self, thread: &Thread, method: MethodRef) {
        if method.translated().is_some() {
            entry::threaded_at_once(thread, method).start_counting();
        }
    }

    fn counts(&self, method: MethodRef) -> Option<&'static Counts> {
        Threaded::of(method)?.counts()
    }

    fn instruction_at(&self, method: MethodRef, ip: *const ()) -> Index {
        Threaded::of(method).map_or(0, |threaded| threaded.index_of(ip))
    }
}

/// Runs the frames above one anchor. Between its steps, the thread's control stack is always complete.
struct Driver<'t> {
    thread: &'t mut Thread,
}

impl<'t> Driver<'t> {
    unsafe fn new(thread: &'t mut Thread) -> Result<Driver<'t>> {
        if thread.native_stack_is_full() {
            return Err(thread.throw_stack_overflow());
        }
        // SAFETY: as the caller's.
        Ok(unsafe { Driver::anchored(thread) })
    }

    /// # Safety
    /// The result's `run` is called before the thread is used otherwise.
    unsafe fn anchored(thread: &'t mut Thread) -> Driver<'t> {
        // SAFETY: the gap between the stacks has room for an anchor.
        unsafe {
            let anchor = thread.top_activation().sub(1);
            anchor.write(Activation::anchor(ANCHOR_CALL.as_ptr().cast(), thread.free_slots()));
            thread.set_top_activation(anchor);
        }
        Driver { thread }
    }

    fn top(&self) -> Activation {
        // SAFETY: there is always a newest record.
        unsafe { *self.thread.top_activation() }
    }

    fn replace_top(&self, activation: Activation) {
        // SAFETY: there is always a newest record.
        unsafe { *self.thread.top_activation() = activation };
    }

    fn pop(&self) {
        // SAFETY: the driver pops only its own anchor and the frames above it.
        unsafe { self.thread.set_top_activation(self.thread.top_activation().add(1)) };
    }

    fn has_room(&self, frame: *mut u32, bytes: usize) -> bool {
        frame.addr() + bytes + STACK_GAP <= self.thread.top_activation().addr()
    }

    /// Pushes a frame that has not started, of which `bytes` must fit.
    fn push(&mut self, method: MethodRef, frame: *mut u32, bytes: usize) -> Result<()> {
        if !self.has_room(frame, bytes) {
            return Err(self.thread.throw_stack_overflow());
        }
        // SAFETY: there is room for the record.
        unsafe {
            let top = self.thread.top_activation().sub(1);
            top.write(Activation { method: Some(method), ..Activation::anchor(ptr::null(), frame) });
            self.thread.set_top_activation(top);
        }
        Ok(())
    }

    /// Runs from `next`, an instruction of the newest frame or an exception in it, until the anchor is reached.
    fn run(mut self, mut next: Result<*const Op>) -> Result<u64> {
        loop {
            let Some(ip) = next.ok().or_else(|| self.unwind()) else {
                self.pop();
                return self.thread.check_exception().map(|()| 0);
            };
            // SAFETY: every step of the driver gives an instruction of the newest frame, or a method's entry.
            next = match unsafe { Registers::run(self.thread, ip) } {
                Exit::Slow => self.slow(),
                Exit::Enter => self.enter(),
                Exit::CalledLast => self.sample_call(),
                Exit::LoopedLast => self.sample_loop(),
                Exit::Stepped => Ok(self.top().ip.cast()),
                Exit::Finished => {
                    // SAFETY: the result, if any, is in the anchor's first two slots.
                    let result = unsafe { self.top().frame.cast::<u64>().read_unaligned() };
                    self.pop();
                    return Ok(result);
                }
            };
        }
    }

    fn slow(&mut self) -> Result<*const Op> {
        // SAFETY: a handler has just left the instruction to the driver.
        let outcome = unsafe { Site::newest(self.thread) }.execute()?;
        let (ip, frame) = (self.top().ip.cast::<Op>(), self.top().frame);
        Ok(match outcome {
            Outcome::Done => ip.wrapping_add(1),
            Outcome::Retry => ip,
            Outcome::Call(method, arguments) => {
                self.push(method, frame.wrapping_add(arguments.into()), SMALL_FRAME_BYTES)?;
                self.count_call(method)?
            }
        })
    }

    /// Enters the newest frame's method, which has no threaded code to jump to.
    fn enter(&mut self) -> Result<*const Op> {
        let Activation { method: Some(method), frame, .. } = self.top() else {
            unreachable!("only a method is entered")
        };
        if ptr::eq(entry::of(method), &COMPILED)
            && let Some(code) = self.thread.vm().code_cache()
        {
            // SAFETY: the anchor takes the place of the method's record, and its arguments are in the frame.
            return self.hand_over(method, |thread| unsafe { code.call(thread, method, frame) });
        }
        if let Some(newest) = method.replacement() {
            self.replace_top(Activation { method: Some(newest), ..self.top() });
            return Ok(entry::of(newest));
        }
        if method.is_native() {
            // SAFETY: the newest record is the method's, and it has not started.
            unsafe {
                if !entry::open_if_linker(method) {
                    return self.thread.call_native(method, frame).map(|result| self.return_from(method, result));
                }
                let target = self.thread.linker_target(method, frame)?;
                self.replace_top(Activation { method: Some(target), ..self.top() });
                return Ok(entry::of(target));
            }
        }
        if method.is_abstract() {
            return Err(self.throw_abstract(method));
        }
        if method.class.superclass.is_none() && method.is_constructor() {
            // SAFETY: the frame keeps its receiver current.
            let receiver = unsafe { self.thread.wrap_bits(*frame) }.map(|receiver| receiver.handle());
            receiver.map_or(Ok(()), |receiver| self.thread.register_finalizer(&receiver))?;
            return Ok(self.return_from(method, 0));
        }
        self.enter_bytecode(method, frame)
    }

    fn enter_bytecode(&mut self, method: MethodRef, frame: *mut u32) -> Result<*const Op> {
        let is_first_call = Threaded::of(method).is_none();
        // `Math.sin` must give one result however it is called, so bytecode that is never needed is never entered.
        if is_first_call
            && method.is_static()
            && method.has(Annotation::IntrinsicCandidate)
            && let Some(leaf) = self.thread.vm().parts.natives.shortcut(self.thread, method)
            // SAFETY: the frame holds the method's arguments.
            && let Some(result) = unsafe { leaf(self.thread, frame) }
        {
            return Ok(self.return_from(method, result));
        }
        let threaded = entry::threaded(self.thread, method)?;
        if !self.has_room(frame, method.frame_bytes()) {
            return Err(self.thread.throw_stack_overflow());
        }
        if let Some(code) = self.thread.vm().code_cache().filter(|_| is_first_call) {
            code.first_call(self.thread, method);
        }
        Ok(if ptr::eq(entry::of(method), &COMPILED) { &COMPILED } else { threaded.ops.as_ptr() })
    }

    fn throw_abstract(&mut self, method: MethodRef) -> merapi_runtime::Thrown {
        // SAFETY: an abstract method has a receiver, which the frame keeps current.
        let receiver = unsafe { self.thread.wrap_bits(*self.top().frame) }.map(|receiver| receiver.class());
        let error = receiver.map_or_else(
            || LinkError::abstract_method(method.to_string()),
            |class| class.missing_implementation(method),
        );
        self.thread.raise(error)
    }

    /// Lets compiled code finish the newest frame, whose record becomes its anchor meanwhile.
    fn hand_over(&mut self, method: MethodRef, run: impl FnOnce(&mut Thread) -> Result<u64>) -> Result<*const Op> {
        let frame = self.top().frame;
        self.replace_top(Activation::anchor(ptr::null(), frame));
        let result = run(self.thread);
        // Nothing collects before this record is popped, by the return or by unwinding.
        self.replace_top(Activation { method: Some(method), ..Activation::anchor(ptr::null(), frame) });
        result.map(|result| self.return_from(method, result))
    }

    /// Pops the frame of `method`, and gives its caller the result.
    fn return_from(&self, method: MethodRef, result: u64) -> *const Op {
        self.pop();
        let caller = self.top();
        // SAFETY: the caller is at a call, whose `a` is a slot with room for such a result.
        unsafe { Registers::complete_call(self.thread, caller.ip.cast(), method.result.slots(), result) }
    }

    /// Uses fuel for a call that the driver made, whose frame has been pushed.
    fn count_call(&mut self, method: MethodRef) -> Result<*const Op> {
        let fuel = self.thread.fuel.get() - 1;
        self.thread.fuel.set(fuel);
        if fuel == 0 { self.sample_call() } else { Ok(entry::of(method)) }
    }

    /// Polls, and returns how many calls and backward branches the sample stands for.
    fn refuel(&mut self) -> Result<u32> {
        let (least, spread) =
            if self.thread.vm().counting_code_cache().is_some() { FUEL_WHEN_COUNTING } else { FUEL_WHEN_NOT };
        let fuel = least + (self.thread.next_random() & spread);
        self.thread.fuel.set(fuel);
        self.thread.poll();
        self.thread.check_stop().map(|()| self.thread.fuel_given.replace(fuel))
    }

    fn sample_call(&mut self) -> Result<*const Op> {
        let count = self.refuel()?;
        let method = self.top().method.expect("a call has just pushed its frame");
        if let Some(code) = self.thread.vm().counting_code_cache().filter(|_| method.translated().is_some()) {
            let counter = &method.state().invocations;
            counter.store(counter.load(Relaxed).saturating_add(count), Relaxed);
            code.counted(self.thread, method, None);
        }
        Ok(entry::of(method))
    }

    fn sample_loop(&mut self) -> Result<*const Op> {
        let count = self.refuel()?;
        let Activation { ip, frame, method, .. } = self.top();
        let Some((code, method)) = self.thread.vm().counting_code_cache().zip(method) else { return Ok(ip.cast()) };
        let counter = &method.state().back_edges;
        counter.store(counter.load(Relaxed).saturating_add(count), Relaxed);
        let Some(entry) = code.counted(self.thread, method, Some(Interpreter.instruction_at(method, ip))) else {
            return Ok(ip.cast());
        };
        // SAFETY: the anchor takes the place of the frame's record, and the entry is fresh.
        self.hand_over(method, |thread| unsafe { code.enter_loop(thread, entry, frame) })
    }

    /// Finds the handler of the pending exception. `None` when the newest record is the anchor.
    fn unwind(&mut self) -> Option<*const Op> {
        loop {
            let Activation { ip, frame, method, .. } = self.top();
            let method = method?;
            if let Some(threaded) = Threaded::of(method).filter(|_| !ip.is_null()) {
                let at = threaded.index_of(ip);
                // A callee has used the arguments' slots as its own, so they are not fit to be roots.
                if let Instr::Invoke { args, arg_slots, .. } = threaded.code.instrs()[usize::from(at)] {
                    // SAFETY: the arguments lie in the frame.
                    unsafe { frame.add(args.into()).write_bytes(0, arg_slots.into()) };
                }
                if let Some(handler) = self.thread.find_handler(method, at) {
                    // A loop may consist of nothing but a throw and its handler.
                    self.thread.poll();
                    let exception = self.thread.take_exception()?;
                    // SAFETY: the handler's slot lies in the frame.
                    unsafe { *frame.add(handler.slot.into()) = self.thread.get(&exception).reference().bits() };
                    return Some(&threaded.ops[usize::from(handler.target)]);
                }
            }
            self.pop();
        }
    }

    /// # Safety
    /// As for [`Engine::resume`].
    unsafe fn rebuild(&mut self, frames: &[RebuiltFrame<'_>], resumption: Resumption) -> Result<*const Op> {
        let (mut frame, mut newest) = (self.top().frame, None);
        for rebuilt in frames {
            let threaded = entry::threaded_at_once(self.thread, rebuilt.method);
            let at = usize::from(rebuilt.instruction);
            // The frames that fit handle the overflow, and release their locks.
            if !self.has_room(frame, rebuilt.method.frame_bytes()) && newest.is_some() {
                // SAFETY: the newest frame is at a call, whose arguments no callee has taken over.
                unsafe { frame.write_bytes(0, rebuilt.method.argument_slots.into()) };
            }
            self.push(rebuilt.method, frame, rebuilt.method.frame_bytes())?;
            self.replace_top(Activation { ip: from_ref(&threaded.ops[at]).cast(), ..self.top() });
            let length = rebuilt.slots.len().min(threaded.code.frame_slots().into());
            // SAFETY: the frame has room for that many slots.
            unsafe { frame.copy_from_nonoverlapping(rebuilt.slots.as_ptr(), length) };
            let instr = threaded.code.instrs()[at];
            newest = Some((instr, frame));
            if let Instr::Invoke { args, .. } = instr {
                frame = frame.wrapping_add(args.into());
            }
        }
        let ip = self.top().ip.cast::<Op>();
        match (resumption, newest.and_then(|(instr, frame)| Some((instr.result()?, frame)))) {
            (Resumption::Execute, _) => Ok(ip),
            (Resumption::Threw, _) => self.thread.check_exception().map(|()| ip),
            (Resumption::Completed(_), None) => Ok(ip.wrapping_add(1)),
            (Resumption::Completed(bits), Some(((dst, kind), frame))) => {
                // SAFETY: the instruction's result lies in the frame.
                unsafe { frame.add(dst.into()).copy_from(from_ref(&bits).cast(), kind.slots().into()) };
                Ok(ip.wrapping_add(1))
            }
        }
    }
}
