//! What the runtime asks of the parts above it. The launcher wires them in.
//!
//! A result travels as `u64`: an `int`, a `float`'s bits or a compressed reference in the low half, with the high half
//! undefined; a `long` or a `double`'s bits in all of it. Values narrower than `int` are extended to 32 bits.
#![allow(unsafe_code)]

use std::ops::ControlFlow;
use std::sync::atomic::AtomicUsize;

use merapi_bytecode::Index;
use merapi_classloader::{Arena, MethodRef};
use merapi_memory::{RootVisitor, ShapeId};

use crate::{Activation, ClassOrigin, CodeId, Counts, Frame, Obj, Result, Stopped, Thread, Vm};

/// An interpreted frame to rebuild from a compiled one.
pub struct RebuiltFrame<'a> {
    /// A translated method.
    pub method: MethodRef,
    /// The instruction under way. In all frames but the newest it is the call of the next one.
    pub instruction: Index,
    /// The frame's first slots. Only the live ones matter, and of a call under way not its arguments.
    pub slots: &'a [u32],
}

/// How the newest rebuilt frame goes on.
#[derive(Clone, Copy, Debug)]
pub enum Resumption {
    /// It runs its instruction from the start.
    Execute,
    /// Its instruction has finished, with this result if it has one.
    Completed(u64),
    /// Its instruction has thrown the pending exception.
    Threw,
}

/// What the interpreter has seen at one instruction. It is only a hint: compiled code checks whatever it relies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteProfile {
    /// Nothing useful, or more than two classes of receiver.
    Unknown,
    /// The instruction has never run.
    Unreached,
    /// A virtual or interface call has had receivers of only these classes.
    Receivers(ShapeId, Option<ShapeId>),
}

/// The interpreter.
///
/// # Safety
/// Whenever it calls the runtime, the control stack describes its frames as [`Activation`] says.
pub unsafe trait Engine: Send + Sync {
    /// The first value of every method's `interpreter_entry`.
    fn initial_entry(&self) -> usize;

    /// Runs any method: interpreted, compiled, native, abstract or a linker. It initialises no class.
    ///
    /// # Safety
    /// The arguments are in the slots from [`Thread::free_slots`] on, and match the method's descriptor.
    unsafe fn call(&self, thread: &mut Thread, method: MethodRef) -> Result<u64>;

    /// Runs `frames`, oldest first, until the oldest returns. It copies their slots before anything can collect.
    ///
    /// # Safety
    /// Every live slot holds a value of its kind, and the frames' locks are on the thread's lock stack.
    unsafe fn resume(&self, thread: &mut Thread, frames: &[RebuiltFrame<'_>], resumption: Resumption) -> Result<u64>;

    /// Sends the interpreter's calls of a translated method to [`CodeCache::call`], or stops doing so.
    fn set_compiled(&self, method: MethodRef, compiled: bool);

    /// Makes real calls again of those in `method` that the interpreter has replaced with the callee's body.
    fn undo_inlining(&self, stopped: &Stopped<'_>, method: MethodRef);

    /// What the interpreter has seen at instruction `at` of a translated method. Any thread may ask.
    fn profile(&self, _method: MethodRef, _at: Index) -> SiteProfile {
        SiteProfile::Unknown
    }

    /// Starts to count in a method that has run, if it does not yet.
    fn start_counting(&self, _thread: &Thread, _method: MethodRef) {}

    /// What has been counted since [`Engine::start_counting`]. Any thread may ask.
    fn counts(&self, _method: MethodRef) -> Option<&'static Counts> {
        None
    }

    /// Which instruction the `ip` of an interpreted frame stands for.
    fn instruction_at(&self, method: MethodRef, ip: *const ()) -> Index;
}

/// The compiler and its code.
///
/// While compiled code runs, the newest record of the control stack is its anchor. The interpreter pushes it, with
/// `compiled_frame` 0; compiled code fills in `compiled_frame` and `ip` whenever it calls out.
///
/// # Safety
/// Its walks report every frame, and every reference in them exactly once.
pub unsafe trait CodeCache: Send + Sync {
    /// The first value of every method's `compiled_entry`.
    fn initial_entry(&self) -> usize;

    /// Called once, before any Java code runs.
    fn start(&self, vm: &'static Vm);

    /// Called when the interpreter has translated `method` and is about to enter it for the first time.
    fn first_call(&self, thread: &mut Thread, method: MethodRef);

    /// Called whenever the interpreter has raised one of the counters of `method`: on entry, or on a backward branch
    /// to `loop_header`. For a loop it may give an entry for [`CodeCache::enter_loop`], which is then used at once.
    fn counted(&self, thread: &mut Thread, method: MethodRef, loop_header: Option<Index>) -> Option<usize>;

    /// Gives the start-up cache what later runs can use. The program is ending, and `thread` does not poll meanwhile.
    fn store(&self, thread: &Thread);

    /// How long all compilations so far have taken together.
    fn time_spent(&self) -> std::time::Duration;

    /// Runs `method` through its `compiled_entry`.
    ///
    /// # Safety
    /// The newest record is a fresh anchor. `arguments` is its `frame`, and is no root: read it before any safepoint.
    unsafe fn call(&self, thread: &mut Thread, method: MethodRef, arguments: *mut u32) -> Result<u64>;

    /// Finishes an interpreted frame in compiled code.
    ///
    /// # Safety
    /// As for [`CodeCache::call`], with the anchor in place of the frame's record, and `entry` from
    /// [`CodeCache::counted`] with no safepoint since.
    unsafe fn enter_loop(&self, thread: &mut Thread, entry: usize, frame: *mut u32) -> Result<u64>;

    /// Visits the frames of an anchor, newest first, inlined ones included.
    ///
    /// # Safety
    /// The anchor has compiled frames, and its thread is the caller or is stopped.
    unsafe fn walk(&self, anchor: &Activation, visit: &mut dyn FnMut(Frame) -> ControlFlow<()>) -> ControlFlow<()>;

    /// Visits the references in the frames of an anchor.
    ///
    /// # Safety
    /// As for [`CodeCache::walk`].
    unsafe fn visit_roots(&self, anchor: &Activation, visit: &mut RootVisitor<'_>);

    /// Makes sure that no thread goes on in `code`, one of whose assumptions or watches has ended. The frames of code
    /// with a watch keep its constants alive from now on.
    fn invalidate(&self, thread: &mut Thread, code: &[CodeId]);

    /// Makes sure that no thread goes on in any code that exists now.
    fn invalidate_all(&self, stopped: &Stopped<'_>);

    /// Makes the frames of an anchor go on in the interpreter.
    ///
    /// # Safety
    /// The anchor has compiled frames, and belongs to one of the stopped threads.
    unsafe fn deoptimize(&self, stopped: &Stopped<'_>, anchor: &Activation);

    /// Drops every mention of the classes in arenas that are about to be freed.
    fn unload(&self, stopped: &Stopped<'_>, is_dead: &dyn Fn(&Arena) -> bool);
}

/// A native method's implementation. Its frame is the newest record, so the references among `arguments` are roots
/// until it returns: see [`Root::from_slot`](crate::Root::from_slot).
pub type NativeFn = unsafe fn(thread: &mut Thread, method: MethodRef, arguments: *const u32) -> Result<u64>;

/// A short cut that runs with no frame, and so cannot collect, block, throw or walk the stack. It gives `None`, having
/// changed nothing, where the full implementation is needed.
pub type LeafFn = unsafe fn(thread: &Thread, arguments: *const u32) -> Option<u64>;

/// What a native method is linked to.
#[derive(Clone, Copy)]
pub struct Native {
    /// Handles every call.
    pub full: NativeFn,
    /// Handles the usual call faster. Engines remember it, so a method that has one is never linked anew.
    pub leaf: Option<LeafFn>,
}

/// How compiled code may call a C function itself, while [`Thread::allow_direct_calls`] holds. All arguments fit in
/// registers, and the result is not a reference.
pub enum DirectCall {
    /// The function in this word, unless that is 0. It takes the `JNIEnv`, the receiver or class, and the parameters.
    Jni(&'static AtomicUsize),
    /// A function that a linker is given. Both fields are positions among the linker's arguments.
    Foreign {
        /// The function.
        target: usize,
        /// Its arguments, each for the next register of its kind.
        arguments: Vec<usize>,
    },
}

/// The native methods.
pub trait Natives: Send + Sync {
    /// Called once, on the main thread, when the first classes have mirrors and before any Java code runs.
    fn start(&self, thread: &mut Thread) -> Result<()>;

    /// Finds the implementation of a native method, or throws `UnsatisfiedLinkError`.
    fn link(&self, thread: &mut Thread, method: MethodRef) -> Result<&'static Native>;

    /// How to call a native method directly, if that can be done. A linker's last argument is `entry_point`.
    fn direct_call(&self, _thread: &Thread, _method: MethodRef, _entry_point: Option<Obj<'_>>) -> Option<DirectCall> {
        None
    }

    /// Ends a direct call during which the VM was entered, an access faulted or the world stopped. `bits` is the result's register.
    fn finish_direct_call(&self, _thread: &mut Thread, _method: MethodRef, bits: u64) -> Result<u64> {
        Ok(bits)
    }

    /// Offers a class file to the Java agents before it is defined. `None` leaves it as it is.
    fn transform(&self, _thread: &mut Thread, _origin: &ClassOrigin<'_>, _bytes: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// A faster way to the result of a library method that has bytecode. Where it gives `None`, the bytecode runs.
    fn shortcut(&self, _thread: &Thread, _method: MethodRef) -> Option<LeafFn> {
        None
    }
}
