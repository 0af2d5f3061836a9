//! The arguments in a native method's frame, as C is given them.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use merapi_classfile::BasicType;
use merapi_classloader::MethodRef;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Narrow,
    Wide,
    Reference,
}

/// Where one argument is among a frame's slots.
#[derive(Clone, Copy)]
pub(crate) struct FrameArgument {
    slot: u16,
    form: Form,
}

impl FrameArgument {
    /// Each argument of `method`, the receiver included, with its type.
    pub(crate) fn all_of(method: MethodRef) -> impl Iterator<Item = (Self, BasicType)> {
        method.argument_types().scan(0, |next, ty| {
            let form = match ty {
                BasicType::Reference => Form::Reference,
                _ if ty.slots() == 2 => Form::Wide,
                _ => Form::Narrow,
            };
            Some((Self { slot: std::mem::replace(next, *next + ty.slots()), form }, ty))
        })
    }

    /// The argument that follows a reference, if that is a `long`.
    pub(crate) fn next_long(self) -> Self {
        Self { slot: self.slot + 1, form: Form::Wide }
    }

    pub(crate) fn is_reference(self) -> bool {
        self.form == Form::Reference
    }

    /// A primitive's bits, extended. For an object it is the address of its slot, which is a root and so serves as a
    /// local reference; for null it is 0.
    ///
    /// # Safety
    /// `slots` is a frame of the method that this is an argument of. Its thread may be in a safe region: a collector
    /// changes only references, atomically, and never from or to null.
    #[inline(always)]
    pub(crate) unsafe fn read(self, slots: *const u32) -> u64 {
        let place = slots.wrapping_add(self.slot.into());
        // SAFETY: as the caller's. Each slot was stored by itself, and a load that took in two would stall.
        let load = |index| unsafe { AtomicU32::from_ptr(place.add(index).cast_mut()) }.load(Relaxed);
        match (self.form, load(0)) {
            (Form::Narrow, bits) => bits as i32 as u64,
            (Form::Wide, low) => u64::from(low) | u64::from(load(1)) << 32,
            (Form::Reference, 0) => 0,
            (Form::Reference, _) => place as u64,
        }
    }
}
