//! Compiles every method of every loaded class, to test the compiler on code that no program makes hot.

use std::sync::atomic::Ordering::Relaxed;

use merapi_bytecode::{Instr, Kind};
use merapi_classloader::{ClassRef, MethodRef};
use merapi_runtime::{Result, Thread, log_line};

use super::{Broker, Outcome, Task};
use crate::profile::MOST_GUESSING_COMPILATIONS;
use crate::{Record, Tier};

/// Resolves what an instruction names, as running it would, so that the builder does not leave it out.
fn resolve(thread: &mut Thread, method: MethodRef, instr: Instr) -> Result<()> {
    match instr {
        Instr::Invoke { kind, index, site, .. } => thread.resolve_call(method, kind, index, site).map(drop),
        Instr::LoadConstant { kind: Kind::Ref, index, .. } => thread.constant_object(method.pool, index).map(drop),
        Instr::NewObjectArray { class, .. } => {
            let element = thread.resolve_class(method.pool, class)?;
            thread.array_class(element).map(drop)
        }
        _ => {
            instr.pool_index().into_iter().for_each(|index| _ = thread.resolve_early(method.pool, index));
            Ok(())
        }
    }
}

/// Has all of a method compiled, with its handlers. What cannot be resolved becomes an exit.
fn prepare(thread: &mut Thread, method: MethodRef) {
    let Some(code) = thread.link(method.class).ok().and_then(|()| method.code().ok()) else {
        return drop(thread.take_exception());
    };
    for &instr in code.instrs() {
        resolve(thread, method, instr).unwrap_or_else(|_| drop(thread.take_exception()));
    }
    code.handlers().iter().for_each(|handler| _ = thread.resolve_early(method.pool, handler.class));
    Record::of(method).catches.store(true, Relaxed);
    Record::of(method).compilations.fetch_max(MOST_GUESSING_COMPILATIONS, Relaxed);
}

impl Broker {
    /// Prints each method that is not compiled, and how many are.
    pub(super) fn compile_all(&self, thread: &mut Thread) {
        let classes: Vec<ClassRef> =
            self.vm.registry.classes().into_iter().filter(|it| it.arena.is_permanent()).collect();
        let has_code = |method: &MethodRef| !method.is_native() && !method.is_abstract() && self.is_selected(method);
        let methods: Vec<MethodRef> = classes.iter().flat_map(|class| class.methods()).filter(has_code).collect();
        methods.iter().for_each(|method| prepare(thread, method));
        for tier in [Tier::Quick, Tier::Optimizing] {
            let mut compiled = 0;
            for &method in &methods {
                match self.run_pipeline(thread, Task { method, loop_header: None, tier }, None) {
                    Ok(Outcome::Installed(_)) => compiled += 1,
                    Ok(other) => log_line!("Tier {} has no code for {method}: {other:?}", tier as u8),
                    Err(refusal) => log_line!("Tier {} has no code for {method}: {refusal}", tier as u8),
                }
            }
            log_line!("Tier {} compiled {compiled} of {} methods", tier as u8, methods.len());
        }
    }
}
