//! Leaving compiled code: rebuilding a frame's interpreted frames, and finishing them in the interpreter.
//!
//! The `extern` functions require what their stubs supply, as those of [`crate::calls`] do.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use merapi_bytecode::{Index, Kind, Type};
use merapi_classfile::BasicType;
use merapi_classloader::{ClassRef, MethodRef};
use merapi_compiler::ir::{Access, Op, Place, Reason};
use merapi_memory::Ref;
use merapi_runtime::parts::{RebuiltFrame, Resumption};
use merapi_runtime::{Activation, Arg, Handle, Result, Thread};

use crate::cache::Installed;
use crate::calls::{compiled_result, operand, throw_fault};
use crate::code::{CompiledFrame, Location, part};
use crate::unwind::{publish, throw};
use crate::x86_64::{self, HANDOVER_WORD, Link, NEAR_CALL_BYTES, Next, Saved};

/// Interpreted frames, oldest first, that are ready to run. Their references last until the next safepoint.
struct Rebuilt {
    frames: Vec<(MethodRef, Index, Vec<u32>)>,
    resumption: Resumption,
}

impl Rebuilt {
    /// # Safety
    /// No safepoint has passed since the frames were read.
    unsafe fn run(&self, thread: &mut Thread) -> Result<u64> {
        let frames =
            self.frames.iter().map(|&(method, instruction, ref slots)| RebuiltFrame { method, instruction, slots });
        // SAFETY: the frame states gave every live slot, and the locks are on the lock stack.
        unsafe { thread.vm().parts.engine.resume(thread, &frames.collect::<Vec<_>>(), self.resumption) }
    }
}

/// Lets a running loop go back and forth between the tiers without nesting deeper each time.
pub(crate) struct Handover {
    anchor: *mut Activation,
    to_interpreter: Option<Rebuilt>,
    /// The code to go on in, and the frame's first two slots, which the interpreter's return overwrites.
    to_code: Option<(usize, u64)>,
}

/// Finishes the interpreted `frame` in the code at `entry`.
///
/// # Safety
/// As for [`CodeCache::enter_loop`](merapi_runtime::parts::CodeCache::enter_loop).
pub(crate) unsafe fn run_loop(thread: &mut Thread, mut entry: usize, frame: *mut u32) -> Result<u64> {
    let (anchor, outer) = (thread.top_activation(), thread.scratch[HANDOVER_WORD].get() as *mut Handover);
    // SAFETY: a handover is in the thread only while its owner, further down this stack, runs. Nothing collects between
    // the return of one tier and the start of the other.
    unsafe {
        // The frame is the oldest that the outer call resumed if only the interpreter's anchor lies between them.
        if !outer.is_null()
            && (*outer).anchor == anchor.add(2)
            && (*anchor.add(1)).method.is_none()
            && (*anchor.add(2)).compiled_frame == 0
        {
            (*outer).to_code = Some((entry, frame.cast::<u64>().read_unaligned()));
            return Ok(0);
        }
        let mut handover = Handover { anchor, to_interpreter: None, to_code: None };
        let handover = &raw mut handover;
        thread.scratch[HANDOVER_WORD].set(handover as u64);
        let outcome = loop {
            let outcome = run_code(thread, entry, frame.addr(), frame, 0);
            (*anchor).compiled_frame = 0;
            let Some(rebuilt) = (*handover).to_interpreter.take() else { break outcome };
            let outcome = rebuilt.run(thread);
            let Some((next, first_slots)) = (*handover).to_code.take() else { break outcome };
            frame.cast::<u64>().write_unaligned(first_slots);
            entry = next;
        };
        thread.scratch[HANDOVER_WORD].set(outer as u64);
        outcome
    }
}

/// # Safety
/// The newest record is a fresh anchor, and the words are what `code` takes.
#[inline]
pub(crate) unsafe fn run_code(
    thread: &mut Thread,
    code: usize,
    first: usize,
    slots: *const u32,
    count: usize,
) -> Result<u64> {
    // SAFETY: as the caller's.
    let entered = unsafe { x86_64::enter(std::ptr::from_mut(thread).cast(), code, first, slots, count) };
    if entered.threw == 0 { Ok(entered.value) } else { thread.check_exception().map(|()| 0) }
}

/// Boxes a number as the library does, so that a small one is the cached object.
fn value_of(thread: &mut Thread, class: ClassRef, ty: Type, bits: u64) -> Result<Handle> {
    let (descriptor, number) = match ty {
        Type::Long => ("(J)Ljava/lang/Long;", Arg::Long(bits as i64)),
        _ => ("(I)Ljava/lang/Integer;", Arg::Int(bits as i32)),
    };
    let method = thread.library_method(class, "valueOf", descriptor)?;
    Ok(thread.call(method, &[number])?.object().expect("a box is not null"))
}

/// Reads the values of a frame state.
struct Reader {
    frame: CompiledFrame,
    /// The objects that had to be made, by name.
    made: Vec<(u32, Handle)>,
}

impl Reader {
    /// # Safety
    /// The frame is on the thread's stack.
    unsafe fn read(&self, thread: &Thread, location: Location, kind: Kind) -> u64 {
        let code = self.frame.code;
        // SAFETY: the site's values are in their homes, and the code keeps its roots.
        unsafe {
            match location {
                Location::Home(offset) if kind.slots() == 2 => (self.frame.home(offset) as *const u64).read_unaligned(),
                Location::Home(offset) => (*(self.frame.home(offset) as *const u32)).into(),
                Location::Constant(index) => code.tables.constants[index as usize] as u64,
                Location::Object(index) => (*(code.objects[index as usize].address() as *const u32)).into(),
                Location::Virtual(name) => {
                    let made = self.made.iter().find(|made| made.0 == name);
                    Ref::to_bits(made.map(|made| thread.get(&made.1).reference())).into()
                }
            }
        }
    }

    /// Allocates, fills and locks the objects that escape analysis removed.
    ///
    /// # Safety
    /// The frame is the thread's newest, and is published.
    unsafe fn make_objects(&mut self, thread: &mut Thread) -> Result<()> {
        let virtuals = part(&self.frame.code.tables.virtuals, &self.frame.site.virtuals);
        for object in virtuals {
            let made = match object.op {
                Op::New(class) => thread.allocate(class),
                Op::NewArray(class) => thread.new_array(class, object.length),
                Op::Box(class, _) => {
                    let (Access { ty, .. }, location) = object.fields[0];
                    // SAFETY: the frame is on the stack.
                    value_of(thread, class, ty, unsafe { self.read(thread, location, ty.kind()) })
                }
                other => unreachable!("{other:?} makes no object"),
            };
            self.made.push((object.name, made?));
        }
        for (object, (_, handle)) in
            virtuals.iter().zip(&self.made).filter(|(object, _)| !matches!(object.op, Op::Box(..)))
        {
            for &(access, location) in &object.fields {
                // SAFETY: the frame is on the stack, and the field is one of the object's class.
                unsafe {
                    let (bits, raw) = (self.read(thread, location, access.ty.kind()), thread.get(handle).raw());
                    let Place::Field(offset) = access.place else { unreachable!("a removed object has only fields") };
                    let place = (raw.address() + offset as usize).as_ptr::<u8>();
                    match access.ty {
                        _ if access == Access::LOCK_DEPTH => (0..bits as i32).for_each(|_| thread.lock(handle)),
                        Type::Ref => {
                            thread.mutator().store(raw, raw.slot(offset as usize), Ref::from_bits(bits as u32))
                        }
                        ty => place.copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), ty.size().into()),
                    }
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// The frame is on the thread's stack.
    unsafe fn frames(&self, thread: &Thread) -> Vec<(MethodRef, Index, Vec<u32>)> {
        let rebuild = |info: &crate::code::FrameInfo| {
            let mut slots = vec![0; info.method.frame_bytes() / size_of::<u32>()];
            for &(slot, kind, location) in part(&self.frame.code.tables.slots, &info.slots) {
                // SAFETY: as the caller's.
                let bits = unsafe { self.read(thread, location, kind) };
                let halves = [bits as u32, (bits >> 32) as u32];
                slots[slot.into()..][..kind.slots().into()].copy_from_slice(&halves[..kind.slots().into()]);
            }
            (info.method, info.at, slots)
        };
        let mut frames: Vec<_> = self.frame.frames().map(rebuild).collect();
        frames.reverse();
        frames
    }
}

/// Finishes a frame in the interpreter, and passes the outcome to its caller.
///
/// # Safety
/// The frame is the thread's newest, and is published.
unsafe fn deoptimize(thread: &mut Thread, frame: CompiledFrame, mut resumption: Resumption) -> Next {
    let mut reader = Reader { frame, made: Vec::new() };
    // SAFETY: the frame stays on the stack, below this call. Its result is rooted while objects are made, and nothing
    // collects between reading the frames and running them.
    unsafe {
        let result = match (resumption, frame.site.op) {
            (Resumption::Completed(bits), Op::Call(callee))
                if callee.declared().is_some_and(|method| method.result == BasicType::Reference) =>
            {
                thread.wrap_bits(bits as u32).map(|object| object.handle())
            }
            _ => None,
        };
        let exception = thread.take_exception();
        if reader.make_objects(thread).is_err() {
            resumption = Resumption::Threw;
        } else if let Some(exception) = exception {
            let _pending = thread.throw_object(thread.get(&exception));
        } else if let Some(result) = result {
            resumption = Resumption::Completed(thread.get(&result).reference().bits().into());
        }
        let (rebuilt, caller, task) =
            (Rebuilt { frames: reader.frames(thread), resumption }, frame.caller(), frame.code.task);
        drop(reader);
        if task.loop_header.is_some() {
            (*(thread.scratch[HANDOVER_WORD].get() as *mut Handover)).to_interpreter = Some(rebuilt);
            return Next::finish_call(thread, caller, caller.return_address, 0);
        }
        publish(thread, caller);
        match rebuilt.run(thread) {
            Ok(bits) => Next::finish_call(thread, caller, caller.return_address, compiled_result(task.method, bits)),
            Err(_) => throw(thread, caller),
        }
    }
}

/// Publishes the frame that left `link`, and gives it.
unsafe fn calling_frame(thread: &Thread, link: &Link) -> CompiledFrame {
    // SAFETY: the stubs are called from the newest compiled frame.
    unsafe { publish(thread, link) };
    Installed::of(thread).frame(link).expect("compiled code called")
}

fn report(thread: &Thread, frame: CompiledFrame, reason: Reason) {
    let count = frame.code.exits.fetch_add(1, Relaxed).saturating_add(1);
    Installed::of(thread).broker().left_code(frame.code.task, reason, frame.position(), count);
}

pub(crate) unsafe extern "C" fn exit(thread: &mut Thread, saved: *mut Saved) -> Next {
    // SAFETY: the thread has the operands of the exit or guard, which are used before anything can collect.
    unsafe {
        let (frame, words) = (calling_frame(thread, &(*saved).link), [0, 1].map(|index| operand(thread, index)));
        let (Op::Exit(reason) | Op::Guard(.., reason)) = frame.site.op else { unreachable!("only they exit") };
        let _pending = match reason {
            Reason::Fault(fault) => throw_fault(thread, fault, words),
            Reason::Throw | Reason::Unwind => {
                thread.throw_object(thread.wrap_bits(words[0] as u32).expect("the exception was checked"))
            }
            Reason::Entry if thread.native_stack_is_full() => {
                // The method has not begun, so none of its handlers applies.
                let _pending = thread.throw_stack_overflow();
                if frame.code.task.loop_header.is_none() {
                    return throw(thread, frame.caller());
                }
                return deoptimize(thread, frame, Resumption::Threw);
            }
            _ => {
                thread.poll();
                match reason {
                    Reason::Entry | Reason::Rare => {}
                    Reason::ManyRounds => {
                        thread.rounds.set(0);
                        Installed::of(thread).broker().sampled_loop(frame.code.task.method);
                    }
                    _ => report(thread, frame, reason),
                }
                return deoptimize(thread, frame, Resumption::Execute);
            }
        };
        if reason == Reason::Unwind || !frame.has_handlers() {
            return throw(thread, frame.caller());
        }
        report(thread, frame, reason);
        deoptimize(thread, frame, Resumption::Threw)
    }
}

pub(crate) unsafe extern "C" fn handle_exception(thread: &mut Thread, saved: *mut Saved) -> Next {
    // SAFETY: unwinding has made the frame the newest.
    unsafe {
        let frame = calling_frame(thread, &(*saved).link);
        report(thread, frame, Reason::Throw);
        deoptimize(thread, frame, Resumption::Threw)
    }
}

pub(crate) unsafe extern "C" fn returned_to_invalid_code(thread: &mut Thread, saved: *mut Saved) -> Next {
    // SAFETY: the patch that called the stub starts at a site's return address, and the first word is the call's result.
    unsafe {
        (*saved).link.return_address -= NEAR_CALL_BYTES;
        let frame = calling_frame(thread, &(*saved).link);
        let resumption = match frame.site.op {
            Op::Call(callee) if callee.declared().is_some() => Resumption::Completed(Saved::word(saved, 0)),
            Op::Lock => Resumption::Completed(0),
            _ => Resumption::Execute,
        };
        deoptimize(thread, frame, resumption)
    }
}
