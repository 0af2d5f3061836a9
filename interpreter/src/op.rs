//! Threaded instructions, and the registers that pass from handler to handler.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering};

use merapi_memory::{Address, HeapBase, Object, Ref};
use merapi_runtime::{Activation, Obj, Thread};

/// Why the handlers returned to the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Exit {
    /// The instruction is not resolved yet, or has met a case that its handler leaves to the driver. It did nothing.
    Slow,
    /// The newest frame's method has no threaded code to run: it is new, native, abstract or compiled.
    Enter,
    /// A call used up the fuel. Its frame has been pushed.
    CalledLast,
    /// A backward branch used up the fuel. The instruction is its target.
    LoopedLast,
    /// The method that the driver was asked to run has returned.
    Finished,
    /// Nothing: this build cannot jump from one handler to the next.
    Stepped,
}

pub(crate) type Handler = unsafe extern "sysv64" fn(*const Op, *mut u32, *mut Activation, *const Thread, usize) -> Exit;

/// What an instruction works on. By convention `a` is the slot written, or the value stored; `b` is the first slot
/// read; `c` is a second slot, a field's offset or a branch's distance in bytes.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Operands {
    pub(crate) a: u16,
    pub(crate) b: u16,
    pub(crate) c: u32,
    pub(crate) wide: u64,
}

/// A threaded instruction. Resolution writes its operands first and its handler last.
#[repr(C)]
pub(crate) struct Op {
    handler: AtomicPtr<()>,
    operands: UnsafeCell<Operands>,
}

// SAFETY: one thread at a time rewrites an instruction, and only operands that its present handler does not rely on.
unsafe impl Sync for Op {}

impl Op {
    pub(crate) const fn new(handler: Handler, operands: Operands) -> Op {
        Op { handler: AtomicPtr::new(handler as *mut ()), operands: UnsafeCell::new(operands) }
    }

    pub(crate) fn set_handler(&self, handler: Handler) {
        self.handler.store(handler as *mut (), Ordering::Release);
    }

    /// # Safety
    /// No other thread is writing them.
    pub(crate) unsafe fn operands(&self) -> Operands {
        // SAFETY: the caller vouches for the other threads.
        unsafe { *self.operands.get() }
    }

    /// Writes `c` before `wide`, so that an inline cache that reads them the other way round never pairs an old shape
    /// with a new target.
    ///
    /// # Safety
    /// No other thread is writing, and a thread that is in the present handler copes with the change.
    pub(crate) unsafe fn set_operands(&self, new: Operands) {
        let operands = self.operands.get();
        // SAFETY: the caller vouches for the other threads.
        unsafe {
            (&raw mut (*operands).a).write_volatile(new.a);
            (&raw mut (*operands).b).write_volatile(new.b);
            (&raw mut (*operands).c).write_volatile(new.c);
            (&raw mut (*operands).wide).write_volatile(new.wide);
        }
    }
}

/// The interpreter's state, which stays in machine registers.
///
/// Whoever holds one may rely on this: `ip` is an instruction of the method that `top` names, whose operands suit its
/// handler; `frame` is that method's; and the code is type-correct, being verified or trusted. That is what makes its
/// accessors, and the steps built on them, sound.
#[derive(Clone, Copy)]
pub(crate) struct Registers {
    pub(crate) ip: *const Op,
    pub(crate) frame: *mut u32,
    pub(crate) top: *mut Activation,
    thread: *const Thread,
    heap_base: usize,
}

macro_rules! operand_getters {
    ($($name:ident: $ty:ty),*) => {$(
        #[inline(always)]
        pub(crate) fn $name(self) -> $ty {
            // SAFETY: `ip` is an instruction.
            unsafe { (*(*self.ip).operands.get()).$name }
        }
    )*};
}

impl Registers {
    #[inline(always)]
    unsafe fn at(thread: &Thread, ip: *const Op) -> Registers {
        let top = thread.top_activation();
        // SAFETY: there is always a newest record.
        Registers { ip, frame: unsafe { (*top).frame }, top, thread, heap_base: thread.mutator().base().0.0 }
    }

    /// Runs one straight step, which cannot fail, in the thread's newest frame.
    ///
    /// # Safety
    /// The operands suit the handler and the frame.
    pub(crate) unsafe fn run_one(thread: &Thread, handler: Handler, operands: Operands) {
        let ops = [Op::new(handler, operands), Op::new(publish::<{ Exit::Stepped as u32 }>, operands)];
        // SAFETY: the caller vouches for the step, and the frame gets its own `ip` back before anything reads it.
        unsafe {
            let ip = (*thread.top_activation()).ip;
            Registers::run(thread, ops.as_ptr());
            (*thread.top_activation()).ip = ip;
        }
    }

    /// Gives the call at `ip`, in the thread's newest frame, a result of so many slots. Returns the next instruction.
    ///
    /// # Safety
    /// The call has a result of that size.
    #[inline]
    pub(crate) unsafe fn complete_call(thread: &Thread, ip: *const Op, slots: u16, result: u64) -> *const Op {
        // SAFETY: the caller vouches for the state.
        let caller = unsafe { Registers::at(thread, ip) };
        match slots {
            0 => {}
            1 => caller.set(caller.a(), result as u32),
            _ => caller.set(caller.a(), result),
        }
        caller.advanced().ip
    }

    /// Runs handlers, from `ip` in the thread's newest frame, until one returns.
    ///
    /// # Safety
    /// The invariant of [`Registers`] holds for them.
    #[inline(always)]
    pub(crate) unsafe fn run(thread: &Thread, ip: *const Op) -> Exit {
        // SAFETY: the caller vouches for the state.
        unsafe { Registers::at(thread, ip) }.call_handler()
    }

    #[inline(always)]
    fn call_handler(self) -> Exit {
        // SAFETY: an instruction always holds a handler that suits its operands.
        unsafe {
            let handler: Handler = std::mem::transmute((*self.ip).handler.load(Ordering::Acquire));
            handler(self.ip, self.frame, self.top, self.thread, self.heap_base)
        }
    }

    operand_getters!(a: u16, b: u16, c: u32, wide: u64);

    /// `wide` and then `c`, in that order: see [`Op::set_operands`].
    #[inline(always)]
    pub(crate) fn cache(self) -> (u64, u32) {
        // SAFETY: `ip` is an instruction.
        unsafe {
            let operands = (*self.ip).operands.get();
            ((&raw const (*operands).wide).read_volatile(), (&raw const (*operands).c).read_volatile())
        }
    }

    #[inline(always)]
    pub(crate) fn thread<'t>(self) -> &'t Thread {
        // SAFETY: the thread outlives the run, and handlers never collect.
        unsafe { &*self.thread }
    }

    /// The value in a slot.
    #[inline(always)]
    pub(crate) fn get<T: Copy>(self, slot: impl Into<u32>) -> T {
        // SAFETY: operands name slots of the frame, which hold values of the instruction's types.
        unsafe { self.frame.add(slot.into() as usize).cast::<T>().read_unaligned() }
    }

    #[inline(always)]
    pub(crate) fn set<T: Copy>(self, slot: impl Into<u32>, value: T) {
        // SAFETY: operands name slots of the frame.
        unsafe { self.frame.add(slot.into() as usize).cast::<T>().write_unaligned(value) }
    }

    #[inline(always)]
    pub(crate) fn decode(self, reference: Ref) -> Object {
        // SAFETY: the references in live slots and reachable objects are current, and handlers never collect.
        unsafe { Object::at(HeapBase(Address(self.heap_base)).decode(reference)) }
    }

    /// The object in a slot, unless that holds null.
    #[inline(always)]
    pub(crate) fn object(self, slot: impl Into<u32>) -> Option<Object> {
        self.get::<Option<Ref>>(slot).map(|reference| self.decode(reference))
    }

    /// As [`Registers::object`], for the runtime.
    #[inline(always)]
    pub(crate) fn obj<'t>(self, slot: impl Into<u32>) -> Option<Obj<'t>> {
        // SAFETY: as for `decode`.
        unsafe { self.thread().wrap_bits(self.get(slot)) }
    }

    /// The same state at the next instruction.
    #[inline(always)]
    pub(crate) fn advanced(self) -> Registers {
        Registers { ip: self.ip.wrapping_add(1), ..self }
    }

    /// The same state `distance` bytes further on.
    #[inline(always)]
    pub(crate) fn jumped(self, distance: u32) -> Registers {
        Registers { ip: self.ip.wrapping_byte_offset(distance as i32 as isize), ..self }
    }

    /// Uses a unit of fuel, and says whether it was the last.
    #[inline(always)]
    pub(crate) fn burn(self) -> bool {
        let fuel = &self.thread().fuel;
        fuel.set(fuel.get().wrapping_sub(1));
        fuel.get() == 0
    }

    /// Returns to the driver.
    #[inline(always)]
    pub(crate) fn leave<const EXIT: u32>(self) -> Exit {
        // SAFETY: the state is as any handler expects it.
        unsafe { publish::<EXIT>(self.ip, self.frame, self.top, self.thread, self.heap_base) }
    }

    /// Leaves the instruction to the driver.
    #[inline(always)]
    pub(crate) fn slow(self) -> Exit {
        self.leave::<{ Exit::Slow as u32 }>()
    }
}

/// The handler that does nothing but return `EXIT`.
#[cold]
#[inline(never)]
pub(crate) unsafe extern "sysv64" fn publish<const EXIT: u32>(
    ip: *const Op,
    _: *mut u32,
    top: *mut Activation,
    thread: *const Thread,
    _: usize,
) -> Exit {
    let has_not_started = EXIT == Exit::Enter as u32 || EXIT == Exit::CalledLast as u32;
    // SAFETY: `top` is the newest record, and `EXIT` is always made from an `Exit`. Were the result a visible constant,
    // callers would use that after the call rather than jump here.
    unsafe {
        (*top).ip = if has_not_started { std::ptr::null() } else { ip.cast() };
        (*thread).set_top_activation(top);
        std::mem::transmute::<u32, Exit>(std::hint::black_box(EXIT))
    }
}

/// The usual case of one instruction.
pub(crate) trait Step {
    /// Does it and, if the instruction that follows it statically comes next, goes on with `Next`.
    fn run<Next: Chain>(registers: Registers) -> Exit;
}

/// What a handler does.
pub(crate) trait Chain {
    fn go(registers: Registers) -> Exit;
}

/// Jumps to the instruction's own handler.
pub(crate) struct Dispatch;

impl Chain for Dispatch {
    #[inline(always)]
    fn go(registers: Registers) -> Exit {
        if cfg!(tail_calls) { registers.call_handler() } else { registers.leave::<{ Exit::Stepped as u32 }>() }
    }
}

/// One step, and then a chain with no dispatch between them.
pub(crate) struct Then<First, Rest = Dispatch>(PhantomData<(First, Rest)>);

impl<First: Step, Rest: Chain> Chain for Then<First, Rest> {
    #[inline(always)]
    fn go(registers: Registers) -> Exit {
        First::run::<Rest>(registers)
    }
}

pub(crate) unsafe extern "sysv64" fn handler<C: Chain>(
    ip: *const Op,
    frame: *mut u32,
    top: *mut Activation,
    thread: *const Thread,
    heap_base: usize,
) -> Exit {
    C::go(Registers { ip, frame, top, thread, heap_base })
}
