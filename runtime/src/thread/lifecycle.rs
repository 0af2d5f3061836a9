//! Starting, attaching and ending threads.
#![allow(unsafe_code)]

use std::io;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use merapi_memory::{Mapping, PAGE_BYTES};

use super::{NATIVE_RESERVE, Peer, ThreadStatus};
use crate::linux::threads::{self, StackMemory};
use crate::safepoint::Listed;
use crate::{Global, Handle, Result, Root, Thread, Vm, args};

const SMALLEST_STACK: usize = 96 << 10;
/// Compiled frames, and the crossings between tiers, take more room than interpreted frames do.
const NATIVE_PER_JAVA_BYTE: usize = 2;
const NORMAL_PRIORITY: i32 = 5;

/// A thread that the VM did not start. It is in a safe region except inside [`AttachedThread::run`], and leaves the
/// VM when this is dropped.
pub struct AttachedThread {
    thread: NonNull<Thread>,
    _stacks: Mapping,
}

impl AttachedThread {
    /// Uses the thread.
    pub fn run<R>(&mut self, action: impl FnOnce(&mut Thread) -> R) -> R {
        // SAFETY: the thread is this value's own, is not `Send`, and rests in a safe region between calls.
        unsafe {
            let thread = self.thread.as_mut();
            thread.leave_safe_region();
            let result = action(thread);
            thread.enter_safe_region();
            result
        }
    }
}

impl Drop for AttachedThread {
    fn drop(&mut self) {
        // SAFETY: `attach` leaked this box, and the thread rests in a safe region.
        unsafe {
            let mut thread = Box::from_raw(self.thread.as_ptr());
            thread.leave_safe_region();
            thread.retire();
        }
    }
}

impl Vm {
    /// Runs `body` on a new thread, which has no `java.lang.Thread` unless it makes one with
    /// [`Thread::become_java_thread`]. `stack_bytes` is 0 for the default.
    pub fn spawn(&'static self, stack_bytes: usize, body: impl FnOnce(&mut Thread) + Send + 'static) -> io::Result<()> {
        self.spawn_with_peer(self.census.take_peer(), stack_bytes, Box::new(body))
    }

    fn spawn_with_peer(
        &'static self,
        peer: &'static Peer,
        stack_bytes: usize,
        body: Box<dyn FnOnce(&mut Thread) + Send>,
    ) -> io::Result<()> {
        let java_bytes = self.stack_bytes(stack_bytes);
        let run = move |memory| {
            // SAFETY: the memory is part of this thread's own stack, and the thread stays here until it retires.
            unsafe {
                let mut thread = Thread::new(self, peer, memory);
                thread.enlist();
                thread.leave_safe_region();
                body(&mut thread);
                thread.retire();
            }
        };
        crate::linux::futex::make_room_for(self.thread_counts().live);
        threads::spawn(java_bytes, java_bytes * NATIVE_PER_JAVA_BYTE + NATIVE_RESERVE, Box::new(run))
            .inspect_err(|_| self.census.return_peer(peer))
    }

    /// Lets the calling thread use the VM.
    pub fn attach(&'static self) -> io::Result<AttachedThread> {
        let stacks = Mapping::reserve(self.stack_bytes(0), PAGE_BYTES).map_err(io::Error::other)?;
        let span = stacks.span();
        let memory = StackMemory { java: span.start.0..span.end.0, native_end: threads::native_stack_end() };
        // SAFETY: the result keeps the mapping, and the box, until the thread has retired.
        unsafe {
            let thread = Box::leak(Box::new(Thread::new(self, self.census.take_peer(), memory)));
            thread.enlist();
            Ok(AttachedThread { thread: thread.into(), _stacks: stacks })
        }
    }

    fn stack_bytes(&self, asked: usize) -> usize {
        const LARGEST_STACK: usize = 1 << 30;
        if asked == 0 { self.options.stack_bytes } else { asked }.clamp(SMALLEST_STACK, LARGEST_STACK)
    }
}

impl Thread {
    /// # Safety
    /// The thread is in a safe region, and stays where it is until it retires.
    unsafe fn enlist(&self) {
        // SAFETY: the thread stays where it is until it retires.
        unsafe { Thread::direct_faults_to(Some(self)) };
        let mut roster = self.vm().safepoints.roster.lock();
        self.vm().heap().attach(self.mutator());
        roster.threads.push(Listed(self.into()));
    }

    /// # Safety
    /// The thread is running, and is not used again.
    unsafe fn retire(&mut self) {
        self.end_java_thread();
        self.attachment.take();
        // SAFETY: nothing is named.
        unsafe { Thread::direct_faults_to(None) };
        let vm = self.vm();
        self.become_safe();
        let mut roster = vm.safepoints.roster.lock();
        vm.heap().detach(self.mutator());
        let own = NonNull::from(&*self);
        if let Some(position) = roster.threads.iter().rposition(|listed| listed.0 == own) {
            roster.threads.remove(position);
        }
        vm.census.return_peer(self.peer);
    }

    /// `Thread.start0`: runs the `java.lang.Thread` `object` on a new thread.
    pub fn start_thread(&mut self, object: &Root) -> Result<()> {
        let (vm, known) = (self.vm(), self.known());
        let java_thread = self.get(object);
        if java_thread.get::<i64>(known.thread_peer) != 0 {
            return Err(self.throw_bare("java/lang/IllegalThreadStateException"));
        }
        let stack_bytes = self.thread_fields(java_thread).get::<i64>("stackSize").max(0) as usize;
        let (peer, birth) = (vm.census.take_peer(), vm.census.count_birth());
        let is_daemon = self.mark_alive(object, peer);
        let passed = Global::new(self.get(object));
        let body = move |thread: &mut Thread| {
            thread.adopt(&passed);
            vm.census.count_listing(birth);
            let object = thread.get(&passed).handle();
            drop(passed);
            if thread.call_method(&object, "run", "()V", args![]).is_err() {
                thread.dispatch_uncaught_exception();
            }
        };
        if vm.spawn_with_peer(peer, stack_bytes, Box::new(body)).is_ok() {
            return Ok(());
        }
        self.get(object).set(known.thread_peer, 0i64);
        self.set_status_of(self.get(object), ThreadStatus::New);
        vm.census.count_end(is_daemon);
        vm.census.count_listing(birth);
        let message = "unable to create native thread: possibly out of memory or process/resource limits reached";
        Err(self.throw("java/lang/OutOfMemoryError", message))
    }

    /// Gives this thread a `java.lang.Thread` in `group`, as the main thread, the VM's own and attached ones need.
    pub fn become_java_thread(&mut self, name: Option<&str>, group: &Root, is_daemon: bool) -> Result<Handle> {
        let class = self.known().thread;
        self.initialize(class)?;
        let object = self.allocate(class)?;
        // The constructor copies from the current thread, which is to be this very object.
        self.adopt(&object);
        if self.known().thread_holder.is_none() {
            self.get(&object).set("priority", NORMAL_PRIORITY);
        }
        let constructed = match name {
            Some(name) => self.new_string(name).and_then(|name| {
                self.run_constructor(&object, "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", args![group, &name])
            }),
            None => self.run_constructor(&object, "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V", args![group, None]),
        };
        if let Err(thrown) = constructed {
            self.peer.object.set(None);
            self.current.set(None);
            return Err(thrown);
        }
        self.thread_fields(self.get(&object)).set("daemon", is_daemon);
        // Where groups list their threads, `Thread.start` would have added it. The library adds the first thread itself.
        let add = self.get(group).class().lookup_method(b"add", b"(Ljava/lang/Thread;)V");
        if let Some(add) = add.filter(|_| self.vm().thread_counts().started > 0) {
            self.call(add, args![group, &object])?;
        }
        self.mark_alive(&object, self.peer);
        Ok(object)
    }

    fn adopt(&self, object: &Root) {
        self.peer.object.set(Some(object.reference()));
        self.current.set(Some(object.reference()));
    }

    /// Returns whether the thread is a daemon.
    fn mark_alive(&self, object: &Root, peer: &'static Peer) -> bool {
        let java_thread = self.get(object);
        let is_daemon = self.thread_fields(java_thread).get("daemon");
        peer.is_daemon.store(is_daemon, Relaxed);
        java_thread.set(self.known().thread_peer, std::ptr::from_ref(peer) as i64);
        self.set_status_of(java_thread, ThreadStatus::Runnable);
        self.vm().census.count_start(is_daemon);
        is_daemon
    }

    /// Hands the pending exception, if there is one, to the thread's handler for uncaught ones.
    pub fn dispatch_uncaught_exception(&mut self) {
        let (Some(exception), Some(object)) = (self.take_exception(), self.carrier_thread().map(|own| own.handle()))
        else {
            return;
        };
        let descriptor = "(Ljava/lang/Throwable;)V";
        if self
            .call_library(&object, self.known().thread, "dispatchUncaughtException", descriptor, args![&exception])
            .is_err()
            && let Some(second) = self.take_exception()
        {
            let name = self.get(&object).get_ref("name").map(|name| name.to_rust_string()).unwrap_or_default();
            let class = self.get(&second).class();
            eprintln!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\"");
        }
    }

    /// Ends the thread's `java.lang.Thread`, if it has one, and wakes those that join it.
    pub fn end_java_thread(&mut self) {
        let Some(known) = self.vm().known.get() else { return };
        let is_alive = |own: &crate::Obj<'_>| own.get::<i64>(known.thread_peer) != 0;
        let Some(object) = self.carrier_thread().filter(is_alive).map(|own| own.handle()) else {
            self.peer.object.set(None);
            return;
        };
        self.dispatch_uncaught_exception();
        self.stop_exception.set(None);
        // As in HotSpot, a thread ends even if the library's clean-up throws.
        if self.call_library(&object, known.thread, "exit", "()V", args![]).is_err() {
            self.take_exception();
        }
        self.unlock_all();
        self.lock(&object);
        self.set_status_of(self.get(&object), ThreadStatus::Terminated);
        self.get(&object).set(known.thread_peer, 0i64);
        self.vm().census.count_end(self.peer.is_daemon.load(Relaxed));
        self.notify_owned(self.get(&object), true);
        self.unlock_all();
        self.peer.object.set(None);
        self.current.set(None);
    }

    /// The `java.lang.Thread` of every live thread.
    pub fn all_java_threads(&mut self) -> Vec<Handle> {
        let vm = self.vm();
        self.blocking(|| vm.census.await_newborn());
        // No collection can start while the roster is locked, so the other threads' slots hold still.
        let roster = self.blocking(|| vm.safepoints.roster.lock());
        // SAFETY: a listed thread is alive, its peer never changes, and the slot is one of its roots.
        let objects =
            roster.threads.iter().filter_map(|listed| unsafe { self.read_root(&listed.0.as_ref().peer.object) });
        objects
            .filter(|object| object.get::<i64>(self.known().thread_peer) != 0)
            .map(|object| object.handle())
            .collect()
    }
}
