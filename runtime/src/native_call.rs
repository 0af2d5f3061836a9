//! Linking and calling native methods.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Release};

use merapi_classloader::MethodRef;

use crate::parts::Native;
use crate::{Activation, Result, STACK_GAP, Thread, Vm};

impl Vm {
    /// What a native method is linked to, if it has been.
    #[inline]
    pub fn linked_native(&self, method: MethodRef) -> Option<&'static Native> {
        // SAFETY: only `bind_native` writes the word, with 0 or the address of a `&'static Native`.
        unsafe { (method.state_if_used()?.native.load(Acquire) as *const Native).as_ref() }
    }

    /// Links a native method, or has it linked anew at its next call.
    pub fn bind_native(&self, method: MethodRef, native: Option<&'static Native>) {
        method.state().native.store(native.map_or(0, |native| std::ptr::from_ref(native) as usize), Release);
    }
}

impl Thread {
    /// What a native method is linked to, linking it if need be.
    #[inline(always)]
    pub fn link_native(&mut self, method: MethodRef) -> Result<&'static Native> {
        self.vm().linked_native(method).map_or_else(|| self.link_native_anew(method), Ok)
    }

    #[cold]
    fn link_native_anew(&mut self, method: MethodRef) -> Result<&'static Native> {
        let vm = self.vm();
        vm.parts.natives.link(self, method).inspect(|&native| vm.bind_native(method, Some(native)))
    }

    /// Lets compiled code make [`DirectCall`](crate::parts::DirectCall)s, with this `JNIEnv`, unless a critical section
    /// is open. The natives have nothing to put aside before such a call, until they forbid them again.
    #[inline(always)]
    pub fn allow_direct_calls(&self, env: usize) {
        self.direct_env.set(if self.critical_sections.get() == 0 { env } else { 0 });
    }

    /// Makes a direct call that is under way end in [`Natives::finish_direct_call`](crate::parts::Natives), and later
    /// calls go through [`Native::full`].
    #[inline(always)]
    pub fn forbid_direct_calls(&self) {
        self.direct_env.set(0);
    }

    /// Gives a native method a frame, and runs it.
    ///
    /// # Safety
    /// Its arguments are in the slots from [`Thread::free_slots`] on.
    #[inline(always)]
    pub unsafe fn enter_native(&mut self, method: MethodRef) -> Result<u64> {
        let (frame, caller) = (self.free_slots(), self.top_activation());
        if self.native_stack_is_full() || frame.addr() + method.frame_bytes() + STACK_GAP > caller.addr() {
            return Err(self.throw_stack_overflow());
        }
        // SAFETY: there is room for the record, which is the newest during the call.
        unsafe {
            caller.sub(1).write(Activation { method: Some(method), ..Activation::anchor(std::ptr::null(), frame) });
            self.set_top_activation(caller.sub(1));
            let result = self.call_native(method, frame);
            self.set_top_activation(caller);
            result
        }
    }

    /// Runs a native method, under its lock if it is synchronized.
    ///
    /// # Safety
    /// The newest record of the control stack is the method's, with a null `ip` and `arguments` as its frame.
    #[inline(always)]
    pub unsafe fn call_native(&mut self, method: MethodRef, arguments: *const u32) -> Result<u64> {
        self.poll();
        let native = self.link_native(method)?;
        if !method.is_synchronized() {
            // SAFETY: the caller has pushed the frame that the native expects.
            let result = unsafe { (native.full)(self, method, arguments) };
            return self.check_stop().and(result);
        }
        // SAFETY: as above.
        unsafe { self.call_locked(native, method, arguments) }
    }

    #[cold]
    unsafe fn call_locked(&mut self, native: &Native, method: MethodRef, arguments: *const u32) -> Result<u64> {
        // SAFETY: an instance method's first argument is a reference, and the frame keeps it current.
        let receiver = if method.is_static() { None } else { unsafe { self.wrap_bits(*arguments) } };
        let locked = receiver.unwrap_or_else(|| self.mirror(method.class)).handle();
        self.lock(&locked);
        // SAFETY: the caller has pushed the frame that the native expects.
        let result = unsafe { (native.full)(self, method, arguments) };
        self.unlock(&locked).and(result)
    }
}
