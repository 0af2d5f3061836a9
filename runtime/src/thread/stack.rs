//! A thread's value and control stacks.
//!
//! They share one range of memory. The value stack grows up from its start, in 4-byte slots; a caller's arguments
//! become its callee's first slots. The control stack grows down from its end, and is the spine of every stack walk.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;
use std::ptr;

use merapi_classloader::MethodRef;

/// One record of the control stack: an interpreted frame, a native method's frame, or an anchor.
///
/// An anchor stands at each crossing from Rust to Java and from the interpreter to compiled code.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Activation {
    /// In an interpreted frame, the instruction under way, as of the last call or slow path; null before the first,
    /// when just the arguments are live. In an anchor of compiled frames, the return address into the newest.
    pub ip: *const (),
    /// The frame's slots. In an anchor, the first free slot. Older frames own only the slots below it.
    pub frame: *mut u32,
    /// `None` in an anchor.
    pub method: Option<MethodRef>,
    /// In an anchor, the frame pointer of the newest compiled frame as of its last call out, or 0 if there is none.
    pub compiled_frame: usize,
}

impl Activation {
    /// An anchor with no compiled frames.
    #[inline(always)]
    pub fn anchor(ip: *const (), frame: *mut u32) -> Activation {
        Activation { ip, frame, method: None, compiled_frame: 0 }
    }

    /// Whether this is an anchor, and compiled code has called out from it.
    #[inline]
    pub fn has_compiled_frames(&self) -> bool {
        self.method.is_none() && self.compiled_frame != 0
    }
}

/// The bytes that stay free between the two stacks, so that the arguments of one call, and its anchor and record, can
/// be pushed before the check.
pub const STACK_GAP: usize = 1280;

#[repr(C)]
pub(crate) struct JavaStack {
    /// The newest record, which the interpreter keeps in a register and publishes before each slow path.
    pub(crate) top: Cell<*mut Activation>,
    bottom: *mut Activation,
}

impl JavaStack {
    /// # Safety
    /// The memory must be the stack's alone for as long as it is used.
    pub(crate) unsafe fn new(memory: Range<usize>) -> JavaStack {
        let bottom = ((memory.end & !31) as *mut Activation).wrapping_sub(1);
        // SAFETY: the last record of the memory.
        unsafe { bottom.write(Activation::anchor(ptr::null(), memory.start as *mut u32)) };
        JavaStack { top: Cell::new(bottom), bottom }
    }

    /// The records, newest first.
    pub(crate) fn activations(&self) -> &[Activation] {
        let top = self.top.get();
        // SAFETY: engines keep every record from the top to the bottom filled in.
        unsafe { std::slice::from_raw_parts(top, self.bottom.offset_from_unsigned(top)) }
    }

    /// The first slot that no frame uses.
    #[inline(always)]
    pub(crate) fn free_slots(&self) -> *mut u32 {
        // SAFETY: there is always a record, if only the bottom anchor.
        let top = unsafe { &*self.top.get() };
        top.frame.wrapping_byte_add(top.method.map_or(0, |method| method.frame_bytes()))
    }
}
