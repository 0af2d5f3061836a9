//! Calls from foreign code to a method handle.
#![allow(unsafe_code)]

use std::collections::BTreeMap;

use merapi_runtime::{Arg, Global, Result, Root, Thread};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::Moves;
use crate::jni::{self, Env};
use crate::values::primitive_argument;
use crate::x86_64::{Callback, CallbackStub, Registers, Storage};

/// Two vector registers are the most that a result takes.
const BUFFER_WORDS: usize = 4;

static STUBS: Mutex<BTreeMap<usize, CallbackStub>> = Mutex::new(BTreeMap::new());

struct Upcall {
    target: Global,
    moves: Moves,
}

/// Gives 0 when there is no memory, for which the library throws.
pub(super) fn make(
    thread: &mut Thread,
    target: &Root,
    _abi: &Root,
    registers: &Root,
    _needs_buffer: bool,
    _size: i64,
) -> Result<i64> {
    let registers = thread.get(registers);
    let moves = Moves::supported(Moves::read(registers.get_ref("argRegs"), registers.get_ref("retRegs")), thread)?;
    let Some(stub) = CallbackStub::new(Box::new(Upcall { target: Global::new(thread.get(target)), moves })) else {
        return Ok(0);
    };
    let address = stub.address();
    STUBS.lock().insert(address, stub);
    Ok(address as i64)
}

pub(super) fn free(_: &Thread, address: i64) -> bool {
    STUBS.lock().remove(&(address as usize)).is_some()
}

impl Upcall {
    fn invoke(&self, thread: &mut Thread, mut read: impl FnMut(Storage) -> u64) -> Result<u64> {
        let entry = thread.handle_target(thread.get(&self.target)).ok_or_else(|| thread.throw_null_pointer())?;
        let mut arguments = SmallVec::<[Arg<'_>; 8]>::new();
        arguments.push(Arg::Ref(Some(&self.target)));
        for (&ty, &storage) in entry.argument_list()[1..].iter().zip(&self.moves.arguments) {
            arguments.push(primitive_argument(ty, read(storage)));
        }
        thread.call(entry, &arguments).map(|result| result.bits())
    }
}

impl Callback for Upcall {
    unsafe fn call(&self, registers: &mut Registers, stack: *const u8) {
        let mut buffer = [0u64; BUFFER_WORDS];
        let read = |storage| match storage {
            Storage::ResultBuffer => buffer.as_mut_ptr().expose_provenance() as u64,
            Storage::Stack { offset, size } => {
                let mut bytes = [0; 8];
                // SAFETY: the caller passed this argument, of at most 8 bytes.
                unsafe { stack.add(offset).copy_to(bytes.as_mut_ptr(), size) };
                u64::from_le_bytes(bytes)
            }
            register => registers.at(register).map_or(0, |register| *register),
        };
        let Some(env) = Env::current().or_else(jni::attach_daemon) else {
            jni::abort("cannot attach a thread for an upcall")
        };
        // Foreign frames cannot be unwound, so the API specifies that an exception ends the process.
        let outcome = env.enter(|thread| Ok(Some(self.invoke(thread, read).map_err(|_| thread.describe_exception()))));
        let result =
            outcome.unwrap_or(Ok(0)).unwrap_or_else(|exception| jni::abort(&format!("an upcall threw {exception}")));
        let is_buffered = self.moves.arguments.contains(&Storage::ResultBuffer);
        for (storage, word) in self.moves.buffered_results() {
            registers
                .at(storage)
                .into_iter()
                .for_each(|register| *register = if is_buffered { buffer[word] } else { result });
        }
    }
}
