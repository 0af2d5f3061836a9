//! A thread that can run Java.
#![allow(unsafe_code)]

mod event;
mod faults;
mod lifecycle;
mod peer;
mod stack;
mod stopping;
mod waiting;

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::marker::PhantomPinned;
use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use merapi_classloader::Dispatch;
use merapi_memory::{Mutator, ShapeId, Slot};

pub use lifecycle::AttachedThread;
pub use peer::ThreadCounts;
pub(crate) use peer::{Census, Peer};
pub use stack::{Activation, STACK_GAP};
pub(crate) use waiting::Deadline;
pub use waiting::ThreadStatus;

use crate::linux::threads::{self, StackMemory};
use crate::lock::LockStack;
use crate::roots::HandleArea;
use crate::{Obj, Vm, safepoint};

/// The native stack below the limit, for the runtime, a collection and native methods, none of which check it.
const NATIVE_RESERVE: usize = 384 << 10;

/// A thread's state. `&mut Thread` is the right to collect, block and run Java code.
///
/// Its own thread uses it, and so does one that has stopped the world: hence the cells.
#[repr(C)]
pub struct Thread {
    mutator: Mutator,
    pub(crate) stack_limit: AtomicUsize,
    pub(crate) stack: stack::JavaStack,
    dispatch_table: *const Dispatch,
    pub(crate) locks: LockStack,
    pub(crate) exception: Slot,
    /// What `Thread.currentThread` gives.
    pub(crate) current: Slot,
    pub(crate) scoped_value_cache: Slot,
    /// What `Thread.stop` has asked this thread to throw.
    pub(crate) stop_exception: Slot,
    pub(crate) state: safepoint::Participant,
    /// How many more calls and backward branches the interpreter makes before it polls and counts.
    pub fuel: Cell<u32>,
    /// How much fuel it was last given, which is what the next sample stands for.
    pub fuel_given: Cell<u32>,
    /// How many rounds of loops compiled code has counted since its last sample.
    pub rounds: Cell<u32>,
    /// Words in which an engine passes values to and from its own stubs.
    pub scratch: [Cell<u64>; 4],
    vm: &'static Vm,
    pub(crate) handles: HandleArea,
    pub(crate) peer: &'static Peer,
    pub(crate) native_limit: usize,
    pub(crate) critical_sections: Cell<u32>,
    has_faulted: AtomicBool,
    hash_seed: Cell<u32>,
    os_id: i32,
    /// How many exceptions this thread is in the middle of making.
    pub(crate) throw_depth: Cell<u32>,
    /// What the natives keep for this thread, such as its JNI environment.
    pub attachment: OnceCell<Box<dyn Any>>,
    /// See [`Thread::allow_direct_calls`].
    pub(crate) direct_env: Cell<usize>,
    /// Other threads hold pointers to this one, so `&mut Thread` must not promise the optimiser exclusive access.
    _shared: PhantomPinned,
}

impl Thread {
    /// The offset of the [`Mutator`].
    pub const MUTATOR_OFFSET: usize = offset_of!(Thread, mutator);
    /// The offset of the word that the stack pointer must not be below. A pending stop makes it all ones.
    pub const STACK_LIMIT_OFFSET: usize = offset_of!(Thread, stack_limit);
    /// The offset of the address of the table of [`Dispatch`] entries.
    pub const DISPATCH_TABLE_OFFSET: usize = offset_of!(Thread, dispatch_table);
    /// The offset of the pointer to the first free [`LockEntry`](crate::LockEntry). The entry below it can always be
    /// read: under an empty stack lies one that holds null.
    pub const LOCKS_TOP_OFFSET: usize = offset_of!(Thread, locks.top);
    /// The offset of the pointer that the top of the lock stack has reached when the stack is full.
    pub const LOCKS_END_OFFSET: usize = offset_of!(Thread, locks.end);
    /// The offset of the pending exception, a compressed reference or null.
    pub const EXCEPTION_OFFSET: usize = offset_of!(Thread, exception);
    /// The offset of what `Thread.currentThread` gives, a compressed reference.
    pub const CURRENT_THREAD_OFFSET: usize = offset_of!(Thread, current);
    /// The offset of the byte that [`Thread::has_faulted`] reads.
    pub const HAS_FAULTED_OFFSET: usize = offset_of!(Thread, has_faulted);
    /// The offset of [`Thread::top_activation`].
    pub const TOP_ACTIVATION_OFFSET: usize = offset_of!(Thread, stack.top);
    /// The offset of what [`Thread::allow_direct_calls`] was given, or of 0 while they are not allowed.
    pub const DIRECT_ENV_OFFSET: usize = offset_of!(Thread, direct_env);
    /// The offset of 32 bits. Storing [`Thread::ABSENT`] there starts a safe region. Atomically exchanging that for
    /// [`Thread::PRESENT`] ends it; if it is no longer there, [`Thread::leave_safe_region`] must.
    pub const PRESENCE_OFFSET: usize = offset_of!(Thread, state) + safepoint::PRESENCE_OFFSET;
    /// See [`Thread::PRESENCE_OFFSET`].
    pub const ABSENT: u32 = safepoint::ABSENT;
    /// See [`Thread::PRESENCE_OFFSET`].
    pub const PRESENT: u32 = safepoint::PRESENT;
    /// The offset of [`Thread::rounds`].
    pub const ROUNDS_OFFSET: usize = offset_of!(Thread, rounds);
    /// The offset of [`Thread::scratch`].
    pub const SCRATCH_OFFSET: usize = offset_of!(Thread, scratch);

    /// Makes the state of the calling thread, in a safe region.
    ///
    /// # Safety
    /// `memory` is this thread's alone for as long as the result is used.
    unsafe fn new(vm: &'static Vm, peer: &'static Peer, memory: StackMemory) -> Thread {
        let room = threads::stack_pointer().saturating_sub(memory.native_end);
        let native_limit = memory.native_end + NATIVE_RESERVE.min(room / 4 * 3);
        Thread {
            mutator: vm.heap().new_mutator(),
            stack_limit: AtomicUsize::new(native_limit),
            // SAFETY: the caller vouches for the memory.
            stack: unsafe { stack::JavaStack::new(memory.java) },
            dispatch_table: vm.registry.table().as_ptr(),
            locks: LockStack::new(),
            exception: Slot::default(),
            current: Slot::default(),
            scoped_value_cache: Slot::default(),
            stop_exception: Slot::default(),
            state: safepoint::Participant::new(),
            fuel: Cell::new(1),
            fuel_given: Cell::new(1),
            rounds: Cell::new(0),
            scratch: Default::default(),
            vm,
            handles: HandleArea::default(),
            peer,
            native_limit,
            critical_sections: Cell::new(0),
            has_faulted: AtomicBool::new(false),
            hash_seed: Cell::new(vm.census.next_seed()),
            os_id: threads::current_id(),
            throw_depth: Cell::new(0),
            attachment: OnceCell::new(),
            direct_env: Cell::new(0),
            _shared: PhantomPinned,
        }
    }

    /// The thread's VM.
    #[inline(always)]
    pub fn vm(&self) -> &'static Vm {
        self.vm
    }

    /// The thread's share of the heap.
    #[inline(always)]
    pub fn mutator(&self) -> &Mutator {
        &self.mutator
    }

    /// The kernel's number for the thread.
    pub fn os_id(&self) -> i32 {
        self.os_id
    }

    /// The dispatch entry of a class.
    ///
    /// # Safety
    /// `id` is a loaded class's, as that of every live object is.
    #[inline(always)]
    pub unsafe fn dispatch(&self, id: ShapeId) -> &'static Dispatch {
        // SAFETY: the table has an entry for every id.
        unsafe { &*self.dispatch_table.add(id.0 as usize) }
    }

    /// The newest record of the control stack.
    #[inline(always)]
    pub fn top_activation(&self) -> *mut Activation {
        self.stack.top.get()
    }

    /// Publishes the newest record of the control stack.
    ///
    /// # Safety
    /// It and all older ones are filled in, and [`STACK_GAP`] bytes are free between it and its frame's end.
    #[inline(always)]
    pub unsafe fn set_top_activation(&self, top: *mut Activation) {
        self.stack.top.set(top);
    }

    /// The first slot of the value stack that no frame uses. The arguments of one call fit there.
    #[inline(always)]
    pub fn free_slots(&self) -> *mut u32 {
        self.stack.free_slots()
    }

    /// Whether the native stack has reached its limit.
    #[inline(always)]
    pub fn native_stack_is_full(&self) -> bool {
        threads::stack_pointer() < self.native_limit
    }

    /// What `Thread.currentThread` gives. A thread that the VM runs for itself may have none.
    #[inline]
    pub fn current_thread(&self) -> Option<Obj<'_>> {
        // SAFETY: the slot is one of the thread's roots.
        unsafe { self.read_root(&self.current) }
    }

    /// The platform thread's own `java.lang.Thread`. Another thread's can be read only while that one is stopped.
    pub fn carrier_thread(&self) -> Option<Obj<'_>> {
        // SAFETY: the slot is one of the thread's roots.
        unsafe { self.read_root(&self.peer.object) }
    }

    /// Changes what `Thread.currentThread` gives.
    pub fn set_current_thread(&self, object: Obj<'_>) {
        self.current.set(Some(object.reference()));
    }

    /// The array in which the library caches scoped values.
    pub fn scoped_value_cache(&self) -> Option<Obj<'_>> {
        // SAFETY: the slot is one of the thread's roots.
        unsafe { self.read_root(&self.scoped_value_cache) }
    }

    /// Replaces [`Thread::scoped_value_cache`].
    pub fn set_scoped_value_cache(&self, cache: Option<Obj<'_>>) {
        self.scoped_value_cache.set(cache.map(Obj::reference));
    }

    /// The next number of the thread's xorshift sequence, which is never 0.
    #[inline]
    pub fn next_random(&self) -> u32 {
        let mut seed = self.hash_seed.get();
        seed ^= seed << 13;
        seed ^= seed >> 17;
        seed ^= seed << 5;
        self.hash_seed.set(seed);
        seed
    }
}
