//! Calls from Java to foreign functions: `MethodHandle.linkToNative`.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use merapi_classfile::BasicType;
use merapi_classloader::MethodRef;
use merapi_runtime::parts::{DirectCall, Native};
use merapi_runtime::{Obj, Result, Root, Thread};

use super::Moves;
use crate::binding::KnownField;
use crate::frame_argument::FrameArgument;
use crate::jni::allow_direct_calls_if_blank;
use crate::x86_64::{Passing, Storage};

pub(crate) static DOWNCALL: Native = Native { full: call, leaf: None };

static PLAN: KnownField = KnownField::new("downcallStubAddress");

/// What `NativeEntryPoint.downcallStubAddress` points to.
struct Plan {
    moves: Moves,
    /// Made at the first call. Every call goes through a linker with the same basic types.
    sources: OnceLock<Sources>,
    /// A critical function runs outside a safe region, and so may be given addresses in the heap.
    is_critical: bool,
}

impl Plan {
    /// # Safety
    /// The object is a `NativeEntryPoint`, and stays reachable while the plan is used.
    #[inline(always)]
    unsafe fn of<'a>(entry_point: Obj<'_>) -> &'a Self {
        // SAFETY: as the caller's.
        unsafe { &*(entry_point.get::<i64>(&PLAN) as *const Self) }
    }
}

/// Describes a call that passes only numbers, in the registers where C would put their Java types.
pub(crate) fn direct_call(linker: MethodRef, entry_point: Obj<'_>) -> Option<DirectCall> {
    // SAFETY: only the library can call the linker, and it passes an entry point.
    let Moves { arguments: storages, results } = &unsafe { Plan::of(entry_point) }.moves;
    let register = |ty, [integers, floats]: [usize; 2]| match ty {
        BasicType::Reference | BasicType::Void => None,
        BasicType::Float | BasicType::Double => Some(Storage::Float(floats)),
        _ => Some(Storage::Integer(integers)),
    };
    let (mut target, mut arguments, mut used) = (None, Vec::new(), [0; 2]);
    for (position, (ty, &storage)) in linker.argument_types().zip(storages).enumerate() {
        match storage {
            Storage::Target => target = Some(position),
            Storage::Unused => {}
            _ if register(ty, used) == Some(storage) => {
                used[usize::from(matches!(storage, Storage::Float(_)))] += 1;
                arguments.push(position);
            }
            _ => return None,
        }
    }
    (results == register(linker.result, [0; 2]).as_slice())
        .then_some(DirectCall::Foreign { target: target?, arguments })
}

#[expect(clippy::too_many_arguments, reason = "the signature is the library's")]
pub(super) fn make(
    thread: &mut Thread,
    _type: &Root,
    _abi: &Root,
    arguments: &Root,
    results: &Root,
    _needs_buffer: bool,
    _captured_mask: i32,
    needs_transition: bool,
) -> Result<i64> {
    let moves = Moves::supported(Moves::read(Some(thread.get(arguments)), Some(thread.get(results))), thread)?;
    Ok(Box::into_raw(Box::new(Plan { moves, sources: OnceLock::new(), is_critical: !needs_transition })) as i64)
}

pub(super) fn free(_: &Thread, plan: i64) -> bool {
    // SAFETY: the library frees what `make` gave it once, when its entry point is unreachable.
    drop(unsafe { Box::from_raw(plan as *mut Plan) });
    true
}

/// Where a plan finds its values in the linker's frame.
struct Sources {
    passing: Passing<FrameArgument>,
    target: Option<FrameArgument>,
    buffer: Option<FrameArgument>,
    captured: Option<FrameArgument>,
}

impl Sources {
    fn new(moves: &Moves, linker: MethodRef) -> Self {
        let mut sources = Self { passing: Passing::after(0), target: None, buffer: None, captured: None };
        for ((argument, _), &storage) in FrameArgument::all_of(linker).zip(&moves.arguments) {
            match storage {
                Storage::Target => sources.target = Some(argument),
                Storage::ResultBuffer => sources.buffer = Some(argument),
                Storage::CapturedState => sources.captured = Some(argument),
                _ => sources.passing.put(storage, argument),
            }
        }
        sources
    }
}

/// The address in a heap segment, whose base is followed by an offset.
#[cold]
unsafe fn address_in_heap(thread: &Thread, base: FrameArgument, slots: *const u32) -> u64 {
    // SAFETY: the slots are the linker's. Only a critical function is given a base, so the thread is running.
    unsafe {
        let object = (base.read(slots) as *const u32).as_ref().and_then(|&bits| thread.wrap_bits(bits));
        object.map_or(0, |object| object.raw().address().0 as u64).wrapping_add(base.next_long().read(slots))
    }
}

unsafe fn call(thread: &mut Thread, linker: MethodRef, slots: *const u32) -> Result<u64> {
    // SAFETY: the last argument is a `NativeEntryPoint`, which keeps its plan for as long as the frame keeps it.
    let plan =
        unsafe { thread.wrap_bits(*slots.add(usize::from(linker.argument_slots) - 1)).map(|entry| Plan::of(entry)) };
    let plan = plan.ok_or_else(|| thread.throw_null_pointer())?;
    let sources = plan.sources.get_or_init(|| Sources::new(&plan.moves, linker));
    // This also makes the attachment, through which an upcall finds the thread.
    allow_direct_calls_if_blank(thread);
    // SAFETY: the slots hold the linker's arguments. The Java caller vouches for the function and its signature, and
    // the library for the two buffers. Only a critical function is given anything in the heap.
    let results = unsafe {
        let thread = &*thread;
        let read = move |argument: FrameArgument| {
            if argument.is_reference() { address_in_heap(thread, argument, slots) } else { argument.read(slots) }
        };
        if !plan.is_critical {
            thread.enter_safe_region();
        }
        let results = sources.passing.invoke(sources.target.map_or(0, read) as usize, &[], read);
        if let Some(captured) = sources.captured {
            (read(captured) as *mut i32).write_unaligned(*libc::__errno_location());
        }
        if let Some(buffer) = sources.buffer {
            for (storage, word) in plan.moves.buffered_results() {
                (read(buffer) as *mut u64).add(word).write_unaligned(results.at(storage));
            }
        }
        if !plan.is_critical {
            thread.leave_safe_region();
        }
        results
    };
    thread.check_fault().map(|()| plan.moves.results.first().map_or(0, |&storage| results.at(storage)))
}
