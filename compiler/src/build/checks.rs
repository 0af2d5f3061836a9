//! Checks, exits and exceptions.

use merapi_bytecode::{Cond, Kind};

use super::{Builder, Ended, Step};
use crate::Share;
use crate::ir::{Callee, Fault, Op, Reason, Stamp, StateId, Test, Value};

impl Builder<'_> {
    fn state_for(&mut self, reason: Reason) -> StateId {
        match reason {
            Reason::Fault(_) | Reason::Throw | Reason::Unwind => self.throw_state(),
            _ => self.state(),
        }
    }

    pub(super) fn exit(&mut self, reason: Reason, args: &[Value]) -> Ended {
        let state = self.state_for(reason);
        self.append_with(Op::Exit(reason), args, None, state);
        self.unit.graph[self.block].is_cold = true;
        Ended
    }

    /// Unwraps something that running the instruction would have resolved, or leaves it to the interpreter.
    pub(super) fn resolved<T>(&mut self, found: Option<T>) -> Step<T> {
        found.ok_or_else(|| self.exit(Reason::Unreached, &[]))
    }

    pub(super) fn was_surprised(&self) -> bool {
        self.scope().site.was_surprised
    }

    /// Goes on only if a test gives `expected`.
    pub(super) fn guard(&mut self, test: Test, expected: bool, args: &[Value], reason: Reason) -> Step {
        match (self.unit.graph.decide(test, args), reason) {
            (Some(answer), _) if answer == expected => return Ok(()),
            (_, Reason::Fault(fault)) if self.has_compiled_handlers() && self.was_surprised() => {
                let sides = self.split(test, args);
                if let Some(failed) = sides[usize::from(!expected)] {
                    self.on_own_path(failed, |this| {
                        this.unit.graph[failed].is_cold = true;
                        let state = this.state();
                        let made = this.append_with(Op::Call(Callee::NewFault(fault)), args, Some(Kind::Ref), state);
                        // Knowing the class picks the handler, and if that ignores the exception it is never made.
                        let class = this.thread.vm().registry.boot.find(fault.class_name().as_bytes());
                        this.stamped(made, class.map_or_else(Stamp::default, Stamp::exactly));
                        this.dispatch(made)
                    });
                }
                self.block = sides[usize::from(expected)].ok_or(Ended)?;
            }
            (Some(_), _) => return Err(self.exit(reason, args)),
            (None, _) => {
                let state = self.state_for(reason);
                self.append_with(Op::Guard(test, expected, reason), args, None, state);
            }
        }
        self.learn(test, args, expected);
        Ok(())
    }

    /// Makes sure that an object, which is not null, has the one class that this site has met. Gives it, refined.
    pub(super) fn assume_usual_class(&mut self, object: Value) -> Step<Value> {
        let site = &self.scope().site;
        match site.classes[..] {
            [(class, _)] if site.other_classes == Share::Never && !site.was_surprised && self.is_optimizing() => {
                if self.stamp(object).is_exact || self.stamp(object).class.is_some_and(|it| !class.is_subtype_of(it)) {
                    return Ok(object);
                }
                self.mention(class);
                self.guard(Test::HasClass(class), true, &[object], Reason::Surprise)?;
                Ok(self.refine(object, Stamp::exactly(class)))
            }
            _ => Ok(object),
        }
    }

    /// Gives the object, known not to be null.
    pub(super) fn require_object(&mut self, object: Value, reason: Reason) -> Step<Value> {
        let null = self.null();
        self.guard(Test::Compare(Cond::Eq), false, &[object, null], reason)?;
        Ok(self.refine(object, Stamp { is_non_null: true, ..self.stamp(object) }))
    }

    pub(super) fn null_check(&mut self, object: Value) -> Step<Value> {
        self.require_object(object, Reason::Fault(Fault::Null))
    }

    /// Records in the frame what the answer to a test says about its first operand.
    pub(super) fn learn(&mut self, test: Test, args: &[Value], answer: bool) {
        let Some(&object) = args.first().filter(|&&first| self.unit.graph.kind(first) == Kind::Ref) else { return };
        let old = self.stamp(object);
        let narrowed = |class| {
            let is_better = old.class.is_none_or(|known| !old.is_exact && !known.is_subtype_of(class));
            if is_better { Stamp { is_non_null: old.is_non_null, ..Stamp::of(class) } } else { old }
        };
        let new = match (test, answer) {
            (Test::Compare(cond), _) if (cond == Cond::Ne) == answer && self.unit.graph.bits(args[1]).is_some() => {
                Stamp { is_non_null: true, ..old }
            }
            (Test::InstanceOf(class), true) => Stamp { is_non_null: true, ..narrowed(class) },
            (Test::CastsTo(class), true) => narrowed(class),
            (Test::HasClass(class), true) => Stamp::exactly(class),
            _ => return,
        };
        self.refine(object, new);
    }

    /// Gives `object` with a better stamp, and puts that wherever the frame holds it.
    pub(super) fn refine(&mut self, object: Value, stamp: Stamp) -> Value {
        if self.stamp(object) == stamp || self.unit.graph[object].op.is_constant() {
            return object;
        }
        let refined = self.unit.graph.new_node(Op::Refine, &[object], Some(Kind::Ref));
        self.scope_mut().frame.iter_mut().filter(|value| **value == object).for_each(|value| *value = refined);
        self.stamped(refined, stamp)
    }

    fn has_compiled_handlers(&self) -> bool {
        self.unit.facts.catches && self.scopes.iter().any(|scope| scope.code.handlers_at(scope.at).next().is_some())
    }

    pub(super) fn throw(&mut self, exception: Value) -> Ended {
        if self.has_compiled_handlers() { self.dispatch(exception) } else { self.exit(Reason::Throw, &[exception]) }
    }

    /// Sends what the call that was just appended throws to the handlers, if they are compiled.
    pub(super) fn catch_from_call(&mut self) {
        if self.has_compiled_handlers() {
            self.append(Op::Catch, &[], None);
            let (returned, threw) = (self.new_successor(), self.new_successor());
            self.block = threw;
            self.unit.graph[threw].is_cold = true;
            let exception = self.append(Op::Caught, &[], Some(Kind::Ref));
            self.stamped(exception, Stamp { is_non_null: true, ..Stamp::default() });
            self.dispatch(exception);
            self.block = returned;
        }
    }

    /// Tries the handlers of each scope, from the newest on.
    fn dispatch(&mut self, exception: Value) -> Ended {
        let (method, code, at) = (self.scope().method, self.scope().code, self.scope().at);
        for handler in code.handlers_at(at) {
            let [missed, caught] = match method.pool.resolved_class(handler.class) {
                _ if handler.class == 0 => [None, Some(self.block)],
                Some(class) => self.split(Test::InstanceOf(class), &[exception]),
                None => return self.exit(Reason::Throw, &[exception]),
            };
            if let Some(caught) = caught {
                self.on_own_path(caught, |this| {
                    this.set(handler.slot, exception);
                    this.go_to(handler.target)
                });
            }
            let Some(missed) = missed else { return Ended };
            self.block = missed;
        }
        if self.scopes.len() == 1 {
            return self.exit(Reason::Unwind, &[exception]);
        }
        let inner = self.scopes.pop();
        self.dispatch(exception);
        self.scopes.extend(inner);
        Ended
    }
}
