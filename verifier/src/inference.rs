//! Verification by type inference (JVMS 4.10.2), for classes older than stack maps: a data-flow analysis.
//!
//! Each state lists the subroutines that are active on every path to it, with the locals that each has written. A
//! `ret` takes those locals from the subroutine and the others from each caller.

use std::collections::{BTreeMap, BTreeSet};

use crate::Verdict;
use crate::error::ensure;
use crate::frame::Frame;
use crate::method::{Handler, Method, forget_locals};
use crate::transfer::{self, Flow};
use crate::types::Type;

#[derive(Clone, PartialEq)]
struct Active {
    entry: usize,
    written: BTreeSet<usize>,
}

#[derive(Clone, PartialEq)]
struct State<'a> {
    frame: Frame<'a>,
    /// Outermost first.
    subroutines: Vec<Active>,
}

/// The states at a subroutine's `jsr` and `ret` instructions, by their offsets.
#[derive(Default)]
struct Subroutine<'a> {
    calls: BTreeMap<usize, State<'a>>,
    returns: BTreeMap<usize, State<'a>>,
}

struct Inference<'m, 'a, 'c, 'h> {
    method: &'m mut Method<'a, 'c, 'h>,
    /// The state on entry to each instruction that is jumped to.
    states: BTreeMap<usize, State<'a>>,
    changed: BTreeSet<usize>,
    subroutines: BTreeMap<usize, Subroutine<'a>>,
}

pub(crate) fn infer(method: &mut Method<'_, '_, '_>) -> Verdict {
    let mut handlers = method.handlers()?;
    let entry = State { frame: method.entry_frame(), subroutines: Vec::new() };
    let mut inference =
        Inference { method, states: BTreeMap::new(), changed: BTreeSet::new(), subroutines: BTreeMap::new() };
    inference.flow_to(0, &entry)?;
    while let Some(start) = inference.changed.pop_first() {
        inference.run_from(start, &mut handlers)?;
    }
    Ok(())
}

impl<'a> Inference<'_, 'a, '_, '_> {
    /// Follows the code from `start` until it jumps away or meets another stored state.
    fn run_from(&mut self, start: usize, handlers: &mut [Handler<'a>]) -> Verdict {
        let mut state = self.states[&start].clone();
        self.method.offset = start;
        forget_locals(handlers);
        loop {
            for handler in handlers.iter_mut() {
                if handler.take_new_locals(self.method.offset) {
                    let stack = std::mem::replace(&mut state.frame.stack, vec![handler.caught]);
                    self.flow_to(handler.target, &state)?;
                    state.frame.stack = stack;
                }
            }
            let effect = transfer::apply(self.method, &mut state.frame)?;
            if effect.changes_locals() {
                forget_locals(handlers);
                state.subroutines.iter_mut().for_each(|active| active.written.extend(effect.written.clone()));
            }
            match effect.flow {
                Flow::Subroutine(entry) => return self.call(entry, state),
                Flow::Return(entry) => return self.leave(entry, state),
                _ => effect.flow.targets().try_for_each(|target| self.flow_to(target, &state))?,
            }
            if !effect.flow.falls_through() {
                return Ok(());
            }
            let next = self.method.after(self.method.offset);
            if next == self.method.code.bytes.len() || self.states.contains_key(&next) {
                return self.flow_to(next, &state);
            }
            self.method.offset = next;
        }
    }

    fn flow_to(&mut self, target: usize, incoming: &State<'a>) -> Verdict {
        ensure!(target != self.method.code.bytes.len(), "Falling off the end of the code");
        ensure!(self.method.is_instruction(target), "Illegal target of jump or branch");
        let changed = match self.states.get_mut(&target) {
            Some(state) => merge(self.method, state, incoming)?,
            None => {
                self.method.store(&incoming.frame)?;
                self.states.insert(target, incoming.clone());
                true
            }
        };
        if changed {
            self.changed.insert(target);
        }
        Ok(())
    }

    /// Keeps the merge of all states seen at the current `jsr` or `ret`, and returns it.
    fn record(
        method: &mut Method<'a, '_, '_>,
        states: &mut BTreeMap<usize, State<'a>>,
        state: State<'a>,
    ) -> Verdict<State<'a>> {
        if !states.contains_key(&method.offset) {
            method.store(&state.frame)?;
        }
        let known = states.entry(method.offset).or_insert_with(|| state.clone());
        merge(method, known, &state)?;
        Ok(known.clone())
    }

    fn call(&mut self, entry: usize, mut state: State<'a>) -> Verdict {
        ensure!(state.subroutines.iter().all(|active| active.entry != entry), "Recursive call to jsr entry");
        let subroutine = self.subroutines.entry(entry).or_default();
        // The stack after the call is the subroutine's affair.
        let at_call =
            State { frame: Frame { stack: Vec::new(), ..state.frame.clone() }, subroutines: state.subroutines.clone() };
        let caller = Self::record(self.method, &mut subroutine.calls, at_call)?;
        let resumed: Vec<_> = subroutine.returns.values().map(|callee| resume(&caller, callee, entry)).collect();
        state.subroutines.push(Active { entry, written: BTreeSet::new() });
        self.flow_to(entry, &state)?;
        let after = self.method.after(self.method.offset);
        resumed.into_iter().try_for_each(|state| self.flow_to(after, &state?))
    }

    fn leave(&mut self, entry: usize, state: State<'a>) -> Verdict {
        let subroutine = self.subroutines.entry(entry).or_default();
        let callee = Self::record(self.method, &mut subroutine.returns, state)?;
        let resumed: Vec<_> =
            subroutine.calls.iter().map(|(&call, caller)| (call, resume(caller, &callee, entry))).collect();
        resumed.into_iter().try_for_each(|(call, state)| self.flow_to(self.method.after(call), &state?))
    }
}

/// The state after a `jsr`, given the states at it and at a `ret` of the subroutine at `entry`.
fn resume<'a>(caller: &State<'a>, callee: &State<'a>, entry: usize) -> Verdict<State<'a>> {
    let Some(Active { written, .. }) = callee.subroutines.iter().find(|active| active.entry == entry) else {
        return Err(crate::Fault::new("Illegal return from subroutine"));
    };
    let mut state = State { frame: callee.frame.clone(), subroutines: caller.subroutines.clone() };
    state.frame.locals.resize(callee.frame.locals.len().max(caller.frame.locals.len()), Type::Top);
    for (index, slot) in state.frame.locals.iter_mut().enumerate() {
        let kept = caller.frame.local(index);
        // The subroutine may have initialised an object, or overwritten the second half of a wide value.
        let is_stale = kept.is_uninitialized() || kept.is_wide() && written.contains(&(index + 1));
        if !written.contains(&index) && !is_stale {
            *slot = kept;
        }
    }
    // A return address is good for one return.
    state.frame.replace(Type::ReturnAddress(entry as u16), Type::Top);
    state.subroutines.iter_mut().for_each(|active| active.written.extend(written));
    Ok(state)
}

/// Widens `state` to admit `incoming`, and says whether that changed it.
fn merge<'a>(method: &mut Method<'a, '_, '_>, state: &mut State<'a>, incoming: &State<'a>) -> Verdict<bool> {
    if state == incoming {
        return Ok(false);
    }
    let before = state.clone();
    let (frame, other) = (&mut state.frame, &incoming.frame);
    ensure!(
        frame.stack.len() == other.stack.len(),
        "Inconsistent stack height {} != {}",
        frame.stack.len(),
        other.stack.len()
    );
    for (slot, &value) in frame.stack.iter_mut().zip(&other.stack) {
        let merged = method.subtyping.merge(*slot, value)?;
        ensure!(merged != Type::Top || *slot == value, "Mismatched stack types {slot} and {value}");
        *slot = merged;
    }
    for (index, slot) in frame.locals.iter_mut().enumerate() {
        *slot = method.subtyping.merge(*slot, other.local(index))?;
    }
    frame.this_uninitialized |= other.this_uninitialized;
    state.subroutines.retain_mut(|active| {
        let also_active = incoming.subroutines.iter().find(|other| other.entry == active.entry);
        also_active.inspect(|other| active.written.extend(&other.written)).is_some()
    });
    Ok(*state != before)
}
