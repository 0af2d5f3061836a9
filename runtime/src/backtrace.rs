//! The frames that an exception records.
//!
//! A backtrace is a `long[]` with a method's address and an instruction in each element. Where some of the methods
//! could be unloaded, it is an `Object[]` of that array and of the mirrors that keep them.

use merapi_classloader::{ClassRef, MethodRef};

use crate::{Frame, Obj, Result, Root, Thread};

const ADDRESS_BITS: u32 = 48;
/// Set in the first entry when a hidden frame above it made the exception.
const UNDER_HIDDEN_FRAME: i64 = 1;
const NO_INSTRUCTION: u16 = u16::MAX;

fn pack(frame: &Frame) -> i64 {
    let instruction = frame.instruction.unwrap_or(NO_INSTRUCTION);
    std::ptr::from_ref(frame.method) as i64 | i64::from(instruction) << ADDRESS_BITS
}

impl Thread {
    /// `Throwable.fillInStackTrace`.
    pub fn fill_in_stack_trace(&mut self, throwable: &Root) -> Result<()> {
        let (frames, top_is_hidden) = self.frames_for(self.get(throwable).class(), self.vm().options.max_trace_depth);
        let mut packed: Vec<i64> = frames.iter().map(pack).collect();
        if let Some(first) = packed.first_mut().filter(|_| top_is_hidden) {
            *first |= UNDER_HIDDEN_FRAME;
        }
        let mut backtrace = self.new_array_from(&packed)?;
        let mut mortal: Vec<ClassRef> =
            frames.iter().map(|frame| frame.method.class).filter(|class| !class.arena.is_permanent()).collect();
        mortal.dedup();
        if !mortal.is_empty() {
            let holder = self.new_array_of(self.known().object, 1 + mortal.len())?;
            let parts = [self.get(&backtrace)].into_iter().chain(mortal.iter().map(|class| self.mirror(class)));
            parts.enumerate().for_each(|(index, part)| self.get(&holder).set_element(index, part));
            backtrace = holder;
        }
        let throwable = self.get(throwable);
        throwable.set_ref(self.known().throwable_backtrace, self.get(&backtrace));
        throwable.set(self.known().throwable_depth, frames.len() as i32);
        Ok(())
    }

    /// Fills the array that `throwable` already has. With no room for mirrors, it keeps only permanent methods.
    pub(crate) fn fill_preallocated_trace(&self, throwable: Obj<'_>) {
        let Some(backtrace) = throwable.get_ref(self.known().throwable_backtrace) else { return };
        let (frames, _) = self.frames_for(throwable.class(), backtrace.length());
        let packed: Vec<i64> =
            frames.iter().filter(|frame| frame.method.class.arena.is_permanent()).map(pack).collect();
        backtrace.write_elements(0, &packed);
        throwable.set(self.known().throwable_depth, packed.len() as i32);
    }

    /// The visible frames, less those that are making an exception of `class`, and whether the newest was hidden.
    fn frames_for(&self, class: ClassRef, limit: usize) -> (Vec<Frame>, bool) {
        let mut top_is_hidden = None;
        let mut making: &[&[u8]] = &[b"fillInStackTrace", b"<init>"];
        let frames = self.frames(limit, |Frame { method, .. }| {
            while let [name, rest @ ..] = making {
                if method.name() == *name && class.is_subtype_of(method.class) {
                    return false;
                }
                making = rest;
            }
            top_is_hidden.get_or_insert_with(|| method.is_hidden());
            !method.is_hidden()
        });
        (frames, top_is_hidden == Some(true))
    }

    fn packed_frames<'t>(&self, backtrace: Obj<'t>) -> &'t [i64] {
        let holds_mirrors = backtrace.class().component == Some(self.known().object);
        if holds_mirrors { backtrace.element(0) } else { Some(backtrace) }.map_or(&[], Obj::elements)
    }

    /// Whether the first frame of a backtrace is the one that made the exception, rather than a hidden one's caller.
    pub fn backtrace_starts_at_thrower(&self, backtrace: Obj<'_>) -> bool {
        self.packed_frames(backtrace).first().is_some_and(|first| first & UNDER_HIDDEN_FRAME == 0)
    }

    /// The frames in the `backtrace` field of a `Throwable`. They are good for as long as that object is reachable.
    ///
    /// # Safety
    /// `backtrace` is what the VM put in such a field.
    #[allow(unsafe_code)]
    pub unsafe fn backtrace_frames(&self, backtrace: Obj<'_>) -> Vec<Frame> {
        let entries = self.packed_frames(backtrace).iter().take_while(|&&entry| entry != 0);
        entries
            .map(|&entry| {
                // SAFETY: `pack` made the entry, and the backtrace keeps the method's class loaded.
                let method: MethodRef =
                    unsafe { &*((entry & ((1 << ADDRESS_BITS) - 1) & !UNDER_HIDDEN_FRAME) as *const _) };
                Frame { method, instruction: Some((entry >> ADDRESS_BITS) as u16).filter(|&at| at != NO_INSTRUCTION) }
            })
            .collect()
    }
}
