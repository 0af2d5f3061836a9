//! Operating-system threads, and the memory for their Java stacks.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

/// Addresses that belong to one thread for as long as it runs.
pub(crate) struct StackMemory {
    /// Room for the value and control stacks.
    pub(crate) java: Range<usize>,
    /// The lowest address that the native stack may reach.
    pub(crate) native_end: usize,
}

struct Start {
    body: Box<dyn FnOnce(StackMemory) + Send>,
    java_bytes: usize,
    native_bytes: usize,
}

/// What the C library keeps at the top of a stack, thread-local storage included.
const LIBC_RESERVE: usize = 64 << 10;

/// Starts a detached thread whose Java stacks lie above its native stack, in the same mapping.
pub(crate) fn spawn(
    java_bytes: usize,
    native_bytes: usize,
    body: Box<dyn FnOnce(StackMemory) + Send>,
) -> io::Result<()> {
    let java_bytes = java_bytes.next_multiple_of(4096);
    let start = Box::into_raw(Box::new(Start { body, java_bytes, native_bytes }));
    let mut attributes = MaybeUninit::uninit();
    let mut id = MaybeUninit::uninit();
    // SAFETY: the attributes are initialised before use, and `start` passes to the new thread or comes back here.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setdetachstate(attributes.as_mut_ptr(), libc::PTHREAD_CREATE_DETACHED);
        let mut error =
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), java_bytes + native_bytes + LIBC_RESERVE);
        if error == 0 {
            error = libc::pthread_create(id.as_mut_ptr(), attributes.as_ptr(), thread_entry, start.cast());
        }
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        if error != 0 {
            drop(Box::from_raw(start));
            return Err(io::Error::from_raw_os_error(error));
        }
    }
    Ok(())
}

extern "C" fn thread_entry(start: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` gave this thread the box, and a stack with room for the gap.
    unsafe { call_below_gap(start.cast(), (*start.cast::<Start>()).java_bytes) };
    ptr::null_mut()
}

/// Lowers the stack pointer by `gap` bytes, touching none of them, and calls [`run`].
#[unsafe(naked)]
unsafe extern "sysv64" fn call_below_gap(start: *mut Start, gap: usize) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "sub rsp, rsi",
        "mov rsi, rsp",
        "call {run}",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        run = sym run,
    )
}

unsafe extern "sysv64" fn run(start: *mut Start, gap: usize) {
    // SAFETY: the box that `spawn` made, which nothing else holds.
    let start = unsafe { Box::from_raw(start) };
    (start.body)(StackMemory { java: gap..gap + start.java_bytes, native_end: gap - start.native_bytes });
}

/// The lowest usable address of the calling thread's native stack.
pub(crate) fn native_stack_end() -> usize {
    let mut attributes = MaybeUninit::uninit();
    let (mut start, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are read only after the C library has filled them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start as usize
}

/// The kernel's number for the calling thread.
pub(crate) fn current_id() -> i32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::gettid() }
}

/// The calling thread's native stack pointer.
#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer: usize;
    // SAFETY: only reads a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}
