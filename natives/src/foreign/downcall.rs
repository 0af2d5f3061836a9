//! Calls from Java to foreign functions: `MethodHandle.linkToNative`.
#![allow(unsafe_code)]

use merapi_classfile::BasicType;
use merapi_classloader::MethodRef;
use merapi_runtime::parts::Native;
use merapi_runtime::{Result, Root, Thread};

use super::Moves;
use crate::binding::KnownField;
use crate::jni::attachment;
use crate::values::take_argument;
use crate::x86_64::{Call, Storage};

pub(crate) static DOWNCALL: Native = Native { full: call, leaf: None };

static PLAN: KnownField = KnownField::new("downcallStubAddress");

/// What `NativeEntryPoint.downcallStubAddress` points to.
struct Plan {
    moves: Moves,
    /// A critical function runs outside a safe region, and so may be given addresses in the heap.
    is_critical: bool,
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
    Ok(Box::into_raw(Box::new(Plan { moves, is_critical: !needs_transition })) as i64)
}

pub(super) fn free(_: &Thread, plan: i64) -> bool {
    // SAFETY: the library frees what `make` gave it once, when its entry point is unreachable.
    drop(unsafe { Box::from_raw(plan as *mut Plan) });
    true
}

unsafe fn call(thread: &mut Thread, linker: MethodRef, mut slots: *const u32) -> Result<u64> {
    // SAFETY: the last argument is a `NativeEntryPoint`, which keeps its plan for as long as the frame keeps it.
    let plan = unsafe {
        let entry_point = thread.wrap_bits(*slots.add(usize::from(linker.argument_slots) - 1));
        entry_point.map(|entry_point| &*(entry_point.get::<i64>(&PLAN) as *const Plan))
    };
    let plan = plan.ok_or_else(|| thread.throw_null_pointer())?;
    let (mut target, mut buffer, mut captured) = (0, 0, 0);
    let mut call = Call::default();
    let mut arguments = linker.argument_list().iter().zip(&plan.moves.arguments);
    while let Some((&ty, &storage)) = arguments.next() {
        // SAFETY: the slots hold the linker's arguments, and a heap base is followed by its offset.
        let bits = unsafe {
            let bits = take_argument(&mut slots, ty);
            if ty == BasicType::Reference {
                arguments.next();
                let base = thread.wrap_bits(bits as u32).map_or(0, |base| base.raw().address().0 as u64);
                base.wrapping_add(take_argument(&mut slots, BasicType::Long))
            } else {
                bits
            }
        };
        match storage {
            Storage::Target => target = bits as usize,
            Storage::ResultBuffer => buffer = bits,
            Storage::CapturedState => captured = bits,
            _ => call.put(storage, bits),
        }
    }
    // An upcall finds the thread through its attachment.
    attachment(thread);
    // SAFETY: the Java caller vouches for the function and its signature, and the library for the two buffers. Only a
    // critical function is given anything in the heap.
    unsafe {
        if !plan.is_critical {
            thread.enter_safe_region();
        }
        let registers = call.invoke(target);
        if captured != 0 {
            (captured as *mut i32).write_unaligned(*libc::__errno_location());
        }
        let mut value_of = |storage| registers.at(storage).map_or(0, |register| *register);
        if buffer != 0 {
            for (storage, word) in plan.moves.buffered_results() {
                (buffer as *mut u64).add(word).write_unaligned(value_of(storage));
            }
        }
        if !plan.is_critical {
            thread.leave_safe_region();
        }
        Ok(plan.moves.results.first().map_or(0, |&storage| value_of(storage)))
    }
}
