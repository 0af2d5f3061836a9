//! What the stubs do when compiled code calls out.
//!
//! Each function here requires what its stub supplies: the running thread, and the words and link of a call that
//! compiled code has just made.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Acquire;

use merapi_classfile::BasicType;
use merapi_classloader::{Linker, Method, MethodRef};
use merapi_compiler::ir::{Callee, Fault, Op};
use merapi_memory::{Address, Object, Ref, ShapeId, Slot};
use merapi_runtime::{Handle, Result, Thread, Thrown};

use crate::cache::Installed;
use crate::unwind::{publish, throw};
use crate::x86_64::{Next, RESULT_WORD, Saved};

/// A result as compiled code expects it: a reference has no bits in the high half.
pub(crate) fn compiled_result(method: MethodRef, bits: u64) -> u64 {
    if method.result == BasicType::Reference { (bits as u32).into() } else { bits }
}

/// An operand of a preserving stub or an exit. One that has 32 bits has anything above them.
pub(crate) fn operand(thread: &Thread, index: usize) -> u64 {
    thread.scratch[index].get()
}

/// Copies a call's arguments to the value stack, and gives its method and their place.
#[inline(always)]
unsafe fn take_call(thread: &Thread, saved: *const Saved) -> (MethodRef, *mut u32) {
    // SAFETY: a call passes its method and a word for each slot, and the free slots have room for them.
    unsafe {
        let (method, slots) = (&*(Saved::word(saved, 0) as *const Method), thread.free_slots());
        (0..method.argument_slots.into()).for_each(|slot| *slots.add(slot) = Saved::word(saved, slot + 1) as u32);
        (method, slots)
    }
}

/// Passes the call on to `target`, whose arguments are the first of the same ones.
unsafe fn pass_on(thread: &Thread, saved: *mut Saved, target: MethodRef) -> Next {
    // SAFETY: the stub has saved the words.
    let saved = unsafe { &mut *saved };
    saved.registers[0] = std::ptr::from_ref(target) as u64;
    Next::redirect_call(thread, &saved.link, target.compiled_entry.load(Acquire).addr())
}

/// Returns a result from the stub, or throws.
#[inline(always)]
unsafe fn finish(thread: &Thread, saved: *const Saved, outcome: Result<u64>) -> Next {
    // SAFETY: the link is on this thread's stack.
    outcome.map_or_else(|_| unsafe { throw(thread, &(*saved).link) }, Next::give)
}

pub(crate) unsafe extern "C" fn interpret(thread: &mut Thread, saved: *mut Saved) -> Next {
    // SAFETY: the arguments are in the free slots, and the caller's frame is published before anything can collect.
    unsafe {
        let ((method, arguments), vm) = (take_call(thread, saved), thread.vm());
        let is_linker = method.linker.is_some_and(|linker| linker != Linker::ToNative);
        if is_linker && let Some(target) = thread.quick_linker_target(method, arguments) {
            return pass_on(thread, saved, target);
        }
        let native = vm.linked_native(method).filter(|_| !is_linker);
        if let Some(result) = native.and_then(|native| native.leaf?(thread, arguments)) {
            return Next::give(compiled_result(method, result));
        }
        publish(thread, &(*saved).link);
        let outcome = match native {
            Some(_) if method.replacement().is_none() => thread.enter_native(method),
            _ => vm.parts.engine.call(thread, method),
        };
        finish(thread, saved, outcome.map(|bits| compiled_result(method, bits)))
    }
}

pub(crate) unsafe extern "C" fn wake(thread: &mut Thread, saved: *mut Saved) -> Next {
    // SAFETY: a call passes its method first.
    unsafe {
        let method = &*(Saved::word(saved, 0) as *const Method);
        Installed::of(thread).wake(method);
        pass_on(thread, saved, method)
    }
}

pub(crate) unsafe extern "C" fn select(thread: &mut Thread, saved: *mut Saved) -> Next {
    // SAFETY: the receiver is current, and selection collects only when it throws, which drops the arguments.
    unsafe {
        let resolved = &*(Saved::word(saved, 0) as *const Method);
        let receiver = thread.wrap_bits(Saved::word(saved, 1) as u32).expect("the receiver was checked").class();
        publish(thread, &(*saved).link);
        match thread.select_method(resolved, receiver) {
            Ok(selected) => pass_on(thread, saved, selected),
            Err(thrown) => finish(thread, saved, Err(thrown)),
        }
    }
}

/// Throws the exception for a failed test whose operands were `words`.
pub(crate) unsafe fn throw_fault(thread: &mut Thread, fault: Fault, words: [u64; 2]) -> Thrown {
    // SAFETY: where a fault is about an object, that is the word, and it is not null.
    let class_of = |word: u64| unsafe { thread.wrap_bits(word as u32) }.expect("null passes a type test").class();
    match fault {
        Fault::Null => thread.throw_null_pointer(),
        Fault::Bounds => thread.throw_out_of_bounds(words[0] as i32, words[1] as u32 as usize),
        Fault::Cast(expected) => thread.throw_class_cast(class_of(words[0]), expected),
        Fault::Store => thread.throw_array_store(class_of(words[1])),
        Fault::DivisionByZero => thread.throw_division_by_zero(),
    }
}

fn bits_of(thread: &Thread, object: &Handle) -> u64 {
    thread.get(object).reference().bits().into()
}

/// Publishes the calling frame, and gives the operation that called.
unsafe fn enter_runtime(thread: &Thread, saved: *const Saved) -> Op {
    // SAFETY: the link is that of the newest compiled frame.
    let link = unsafe { &(*saved).link };
    // SAFETY: as above.
    unsafe { publish(thread, link) };
    Installed::of(thread).frame(link).expect("compiled code called").site.op
}

pub(crate) unsafe extern "C" fn service(thread: &mut Thread, saved: *mut Saved) -> Next {
    // SAFETY: each service is passed the number of its operands, and then those.
    unsafe {
        let word = |index| Saved::word(saved, index);
        let outcome = match enter_runtime(thread, saved) {
            Op::Call(Callee::Initialize(class)) => thread.initialize(class).map(|()| 0),
            Op::Call(Callee::NewMultiArray(class)) => {
                let lengths: Vec<i32> = (1..=word(0) as usize).map(|index| word(index) as i32).collect();
                thread.new_multi_array(class, &lengths).map(|array| bits_of(thread, &array))
            }
            Op::Call(Callee::NewFault(fault)) => {
                let thrown = throw_fault(thread, fault, [word(1), word(2)]);
                // Making it may have failed with an error, which the code does not expect.
                let made = thread.pending_is(fault.class_name()).then(|| thread.take_exception()).flatten();
                made.map(|made| bits_of(thread, &made)).ok_or(thrown)
            }
            other => unreachable!("{other:?} asks for no service"),
        };
        finish(thread, saved, outcome)
    }
}

pub(crate) unsafe extern "C" fn finish_c_call(thread: &mut Thread, saved: *mut Saved) -> Next {
    // SAFETY: the thread is in the call's safe region, and the first word is the function's result.
    unsafe {
        thread.leave_safe_region();
        let Op::Call(Callee::C(method)) = enter_runtime(thread, saved) else {
            unreachable!("only a call of C ends so")
        };
        let result = thread.vm().parts.natives.finish_direct_call(thread, method, Saved::word(saved, 0));
        finish(thread, saved, thread.check_stop().and(result))
    }
}

pub(crate) unsafe extern "C" fn slow_path(thread: &mut Thread, saved: *mut Saved) -> Next {
    // SAFETY: the first word is the operation's operand, if it has one; a locked object is not null.
    unsafe {
        let operand = operand(thread, 0) as u32;
        let locked = || Ref::from_bits(operand).expect("the object was checked");
        let outcome = match enter_runtime(thread, saved) {
            Op::New(class) => thread.allocate(class).map(|object| bits_of(thread, &object)),
            Op::NewArray(class) => thread.new_array(class, operand as i32).map(|array| bits_of(thread, &array)),
            Op::Unlock if thread.try_unlock(thread.wrap(locked())) => Ok(0),
            Op::Unlock => Err(thread.throw_not_owner()),
            Op::Lock => {
                if !thread.try_lock(thread.wrap(locked())) {
                    thread.lock(&thread.wrap(locked()).handle());
                }
                Ok(0)
            }
            _ => {
                thread.poll();
                Ok(0)
            }
        };
        finish(thread, saved, outcome.inspect(|&result| thread.scratch[RESULT_WORD].set(result)))
    }
}

pub(crate) unsafe extern "C" fn store(thread: &mut Thread, _: *mut Saved) -> Next {
    // SAFETY: the words are the addresses of an object and of a slot in it, and a reference.
    unsafe {
        let [object, slot, value] = [0, 1, 2].map(|index| operand(thread, index) as usize);
        let (object, slot) = (Object::at(Address(object)), Slot::at(Address(slot)));
        merapi_memory::store_slow(thread.mutator(), object, slot, Ref::from_bits(value as u32));
    }
    Next::give(0)
}

pub(crate) unsafe extern "C" fn keep_alive(thread: &mut Thread, _: *mut Saved) -> Next {
    merapi_memory::log_old_value_slow(thread.mutator(), Ref::from_bits(operand(thread, 0) as u32));
    Next::give(0)
}

pub(crate) unsafe extern "C" fn is_subtype(thread: &mut Thread, _: *mut Saved) -> Next {
    // SAFETY: both words are the ids of loaded classes.
    let [sub, target] = [0, 1].map(|index| unsafe { thread.dispatch(ShapeId(operand(thread, index) as u32)) });
    thread.scratch[RESULT_WORD].set(sub.is_subtype_of(target).into());
    Next::give(0)
}
