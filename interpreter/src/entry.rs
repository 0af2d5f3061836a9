//! Where a call of a method goes: its threaded code, or one of a few shared instructions.

use std::ptr::from_ref;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use merapi_classfile::BasicType;
use merapi_classloader::{Linker, MethodRef};
use merapi_runtime::{Result, Thread};

use crate::op::{Exit, Handler, Op, Operands, Then, handler, publish};
use crate::steps::calls::{FollowLinker, SMALL_FRAME_BYTES};
use crate::threading::Threaded;

const fn lone(handler: Handler) -> Op {
    Op::new(handler, Operands { a: 0, b: 0, c: 0, wide: 0 })
}

/// For methods that the driver has to enter: new, native and abstract ones, and those with large frames.
pub(crate) static BY_DRIVER: Op = lone(publish::<{ Exit::Enter as u32 }>);
/// For methods with compiled code. Only its address tells it from [`BY_DRIVER`].
pub(crate) static COMPILED: Op = lone(publish::<{ Exit::Enter as u32 }>);
static LINKER: Op = lone(handler::<Then<FollowLinker>>);
/// What an anchor seems to be running: a call whose result goes to its first slot, and then the way out.
pub(crate) static ANCHOR_CALL: [Op; 2] = [const { lone(publish::<{ Exit::Finished as u32 }>) }; 2];

pub(crate) fn of(method: MethodRef) -> *const Op {
    method.interpreter_entry.load(Acquire).cast()
}

fn interpreted(method: MethodRef) -> *const Op {
    let threaded =
        Threaded::of(method).filter(|_| method.frame_bytes() <= SMALL_FRAME_BYTES && method.replacement().is_none());
    threaded.map_or(&BY_DRIVER, |threaded| threaded.ops.as_ptr())
}

pub(crate) fn set_compiled(method: MethodRef, compiled: bool) {
    let entry = if compiled { &COMPILED } else { interpreted(method) };
    method.interpreter_entry.store(entry.cast_mut().cast(), Release);
}

/// Changes the entry of a method that has never run, unless the compiler has got there first.
fn open(method: MethodRef, entry: *const Op) {
    let unused = from_ref(&BY_DRIVER).cast_mut().cast();
    let _ = method.interpreter_entry.compare_exchange(unused, entry.cast_mut().cast(), AcqRel, Acquire);
}

/// Whether the VM sends calls of `method` on to another. `linkToNative` is an ordinary native method.
pub(crate) fn open_if_linker(method: MethodRef) -> bool {
    let is_linker = method.linker.is_some_and(|linker| linker != Linker::ToNative);
    if is_linker {
        open(method, &LINKER);
    }
    is_linker
}

/// The threaded code of a method that has bytecode, which is made on first use.
pub(crate) fn threaded(thread: &mut Thread, method: MethodRef) -> Result<&'static Threaded> {
    if let Some(threaded) = Threaded::of(method) {
        return Ok(threaded);
    }
    thread.link(method.class)?;
    let code = method.code().map_err(|error| thread.raise(error))?;
    let boolean_array = thread.array_class(thread.known().of_type(BasicType::Boolean))?;
    Ok(thread_now(method, code, boolean_array.id))
}

/// As [`threaded`], for a method that compiled code has been running: nothing is left to load or to throw.
pub(crate) fn threaded_at_once(thread: &Thread, method: MethodRef) -> &'static Threaded {
    Threaded::of(method).unwrap_or_else(|| {
        let boolean_array = thread.known().of_type(BasicType::Boolean).array_class();
        let parts = method.translated().zip(boolean_array);
        let (code, boolean_array) =
            parts.expect("a compiled method is translated, and something was interpreted before");
        thread_now(method, code, boolean_array.id)
    })
}

fn thread_now(
    method: MethodRef,
    code: &'static merapi_bytecode::Code,
    boolean_array: merapi_memory::ShapeId,
) -> &'static Threaded {
    let kept = method.state().interpreter.get_or_init(|| Box::new(Threaded::new(code, boolean_array)));
    open(method, interpreted(method));
    kept.downcast_ref().expect("only the interpreter fills this cell")
}
