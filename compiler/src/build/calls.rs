//! Calls: finding the target.

use merapi_bytecode::{Instr, Kind, Operand, Slot, Type};
use merapi_classloader::{Annotation, Assumption, ClassRef, FieldRef, Linker, MethodRef};
use merapi_runtime::{CallTarget, peek_call};
use smallvec::smallvec;

use super::{Builder, Ended, Step};
use crate::ir::{Args, BlockId, Callee, Op, Reason, Stamp, Test, Value};
use crate::{Share, SiteFacts};

/// How many classes each tier tests a receiver against, before it looks the method up.
const QUICK_GUESSES: usize = 2;
const OPTIMIZING_GUESSES: usize = 5;

/// The paths on which a call returns, each with its result.
pub(super) type Returns = Vec<(BlockId, Option<Value>)>;

/// A likely class of a receiver, the method that it selects, and its share of the calls.
type Guess = (ClassRef, MethodRef, Share);

impl Builder<'_> {
    pub(super) fn invoke(&mut self, instr: Instr) -> Step<Option<Value>> {
        let Instr::Invoke { kind, index, args: first, arg_slots, site, signature, dst, .. } = instr else {
            unreachable!("{instr} is no call")
        };
        let (method, code, at) = (self.scope().method, self.scope().code, self.scope().at);
        let target = self.resolved(peek_call(method, kind, index, site).or_else(|| self.library_call(index)))?;
        let mut args: Args = code.argument_kinds(signature, arg_slots).map(|arg| self.get(first + arg.0)).collect();
        if !matches!(kind, merapi_bytecode::InvokeKind::Static | merapi_bytecode::InvokeKind::Dynamic) {
            args[0] = self.null_check(args[0])?;
        }
        let returns = match target {
            CallTarget::Static(callee) => {
                self.initialize(callee.class)?;
                self.call_exactly(callee, &args)
            }
            CallTarget::Direct(callee) => self.call_exactly(callee, &args),
            CallTarget::Virtual(callee) => self.call_dispatched(callee, callee.class, &mut args)?,
            CallTarget::Interface { method, named } => self.call_dispatched(method, named, &mut args)?,
            CallTarget::Checked { method, required } => {
                self.guard(Test::CastsTo(required), true, &args[..1], Reason::Rare)?;
                self.call_exactly(method, &args)
            }
            CallTarget::Linked(linked) => {
                args.extend(linked.appendix.map(|cell| self.rooted(cell)));
                self.call_exactly(linked.method, &args)
            }
        };
        // Reading a test of the result once for each path lets it fold where the result is a constant.
        let tests_result = match code.instrs()[usize::from(at) + 1] {
            Instr::Branch { a, b: Operand::Imm(_), .. } => a == dst,
            Instr::Return { kind: Kind::Int, value } => value == Operand::Slot(dst) && self.scopes.len() > 1,
            _ => false,
        };
        if returns.len() < 2 || !tests_result || self.current_run().end == at + 1 {
            return self.merge_results(&returns);
        }
        for (block, result) in returns {
            let Err(Ended) = self.on_own_path(block, |this| {
                result.into_iter().for_each(|result| this.set(dst, result));
                this.read_instr(at + 1)
            }) else {
                unreachable!("a branch or return ends its block")
            };
        }
        Err(Ended)
    }

    /// What a call in unprofiled library code will resolve to, if that is plain to see.
    fn library_call(&self, index: u16) -> Option<CallTarget> {
        let (class, member) = self.library_member(index)?;
        let method =
            class.lookup_method(member.name, member.descriptor).filter(|method| method.is_statically_bound())?;
        let target = if method.is_static() { CallTarget::Static } else { CallTarget::Direct };
        class.polymorphic_method(member.name).is_none().then(|| target(method))
    }

    /// The first slot of the current call's arguments.
    pub(super) fn first_argument(&self) -> Slot {
        match self.scope().code.instrs()[usize::from(self.scope().at)] {
            Instr::Invoke { args, .. } => args,
            other => unreachable!("{other} is no call"),
        }
    }

    /// The method that a call of `resolved` runs on an instance of `class`, if it does run one.
    fn selected(&mut self, resolved: MethodRef, named: ClassRef, class: ClassRef) -> Option<MethodRef> {
        let selected = if !class.is_subtype_of(named) {
            None
        } else if resolved.class.is_interface() {
            // Only a call that has happened has had its access and loading constraints checked.
            class
                .dispatch
                .implementation(resolved)
                .inspect(|_| self.profile.trace(|trace| trace.selection(resolved, class)))
        } else {
            class.select(resolved).ok()
        };
        self.mention(class);
        selected.filter(|method| !method.is_abstract())
    }

    fn call_dispatched(&mut self, resolved: MethodRef, named: ClassRef, args: &mut [Value]) -> Step<Returns> {
        let stamp = self.stamp(args[0]);
        if let Some(callee) = stamp.exact_class().and_then(|class| self.selected(resolved, named, class)) {
            return Ok(self.call_exactly(callee, args));
        }
        let bound = stamp.class.filter(|class| !class.is_interface() && class.is_subtype_of(named)).unwrap_or(named);
        if !bound.is_interface() && !bound.is_array() && !resolved.class.is_interface() {
            if let Some(callee) =
                self.selected(resolved, named, bound).filter(|&m| Assumption::NotOverridden(m).holds())
            {
                self.assume(Assumption::NotOverridden(callee));
                return Ok(self.call_exactly(callee, args));
            }
            if let Some(class) = bound.only_concrete_subtype()
                && let Some(callee) = self.selected(resolved, named, class)
            {
                self.assume(Assumption::OneConcreteSubtype(bound));
                args[0] = self.refine(args[0], Stamp::exactly(class));
                return Ok(self.call_exactly(callee, args));
            }
        }
        let (guesses, is_complete) = self.guess_receivers(resolved, named, bound);
        let frequency = self.unit.graph[self.block].frequency;
        let returns = self.call_guessed(&guesses, is_complete, resolved, named, args);
        self.share_frequency(&returns, frequency);
        Ok(returns)
    }

    /// Tests the receiver against each guess in turn. If they are complete, there is no other case.
    fn call_guessed(
        &mut self,
        guesses: &[Guess],
        is_complete: bool,
        resolved: MethodRef,
        named: ClassRef,
        args: &[Value],
    ) -> Returns {
        let Some((&(class, callee, share), other_guesses)) = guesses.split_first() else {
            // The search for an interface's method checks the receiver against that interface only.
            let needs_check = named.is_interface() && named != resolved.class;
            if needs_check && self.guard(Test::CastsTo(named), true, &args[..1], Reason::Rare).is_err() {
                return Vec::new();
            }
            let callee = if resolved.class.is_interface() { Callee::Interface } else { Callee::Virtual };
            let result = self.emit_call(callee(resolved), resolved, args);
            return vec![(self.block, result)];
        };
        let call = |this: &mut Self| {
            let mut args = Args::from_slice(args);
            args[0] = this.refine(args[0], Stamp::exactly(class));
            this.call_exactly(callee, &args)
        };
        if other_guesses.is_empty() && is_complete {
            let guarded = self.guard(Test::HasClass(class), true, &args[..1], Reason::Surprise);
            return guarded.map_or_else(|Ended| Vec::new(), |()| call(self));
        }
        let [other, matched] = self.split(Test::HasClass(class), &args[..1]);
        if let Some((other, matched)) = other.zip(matched) {
            let unguessed = if is_complete { Share::Never } else { self.scope().site.other_classes.max(Share::Small) };
            let rest = other_guesses.iter().map(|guess| guess.2.fraction()).sum::<f32>() + unguessed.fraction();
            self.unit.graph[matched].frequency *= share.fraction() / (share.fraction() + rest);
            self.unit.graph[other].frequency *= rest / (share.fraction() + rest);
        }
        let mut returns = matched.map(|block| self.on_own_path(block, call)).unwrap_or_default();
        if let Some(other) = other {
            returns.extend(
                self.on_own_path(other, |this| this.call_guessed(other_guesses, is_complete, resolved, named, args)),
            );
        }
        returns
    }

    /// The classes of receiver that are worth a test, and whether no other is expected.
    fn guess_receivers(&mut self, resolved: MethodRef, named: ClassRef, bound: ClassRef) -> (Vec<Guess>, bool) {
        let SiteFacts { mut classes, mut other_classes, was_surprised, .. } = self.scope().site.clone();
        if let Some(only) = bound.only_concrete_subtype() {
            (classes, other_classes) = (smallvec![(only, Share::Most)], Share::Never);
        }
        classes.retain(|(class, _)| class.is_subtype_of(bound));
        let mut guesses: Vec<Guess> = Vec::new();
        for &(class, share) in &classes {
            guesses.extend(self.selected(resolved, named, class).map(|callee| (class, callee, share)));
        }
        if other_classes != Share::Never || guesses.len() > QUICK_GUESSES {
            // Among many classes, a test pays only if it usually holds, or if few fail and the method is inlined.
            let is_cheap = |callee| self.is_optimizing() && other_classes <= Share::Small && self.is_small(callee);
            guesses.retain(|&(_, callee, share)| share == Share::Most || (share > Share::Rare && is_cheap(callee)));
        }
        guesses.truncate(if self.is_optimizing() { OPTIMIZING_GUESSES } else { QUICK_GUESSES });
        let is_complete = other_classes == Share::Never && guesses.len() == classes.len() && !was_surprised;
        (guesses, is_complete)
    }

    /// Appends a real call, whose result is that of `declared`.
    pub(super) fn emit_call(&mut self, callee: Callee, declared: MethodRef, args: &[Value]) -> Option<Value> {
        self.mention(declared.class);
        let result = declared.descriptor().result();
        let (kind, state) = (Type::of_descriptor(result.0).map(Type::kind), self.state_below(self.first_argument()));
        let call = self.append_with(Op::Call(callee), args, kind, state);
        self.stamped(call, self.declared_stamp(declared.class, result));
        self.catch_from_call();
        kind.map(|_| call)
    }

    fn call_exactly(&mut self, callee: MethodRef, args: &[Value]) -> Returns {
        if let Some(returns) = callee.linker.and_then(|linker| self.call_through(linker, args)) {
            return returns;
        }
        if let Some(returns) = self.call_privileged(callee, args) {
            return returns;
        }
        if let Some(target) = callee.linker.and_then(|linker| self.load_target(linker, args)) {
            let passed = &args[..args.len() - usize::from(callee.is_static())];
            let result = self.emit_call(Callee::Indirect(callee), callee, &[passed, &[target]].concat());
            return vec![(self.block, result)];
        }
        let result = match self.intrinsic(callee, args) {
            Some(result) => result,
            None => {
                let shortcut = self.shortcut_for(callee);
                // Such a short cut's result may differ from its bytecode's, and every tier has to give the same.
                let is_replaced = shortcut.is_some() && callee.has(Annotation::IntrinsicCandidate);
                let is_unprofiled = shortcut.is_some() || self.scope().is_unprofiled;
                if !is_replaced && let Some(code) = self.inlinable(callee, is_unprofiled) {
                    return self.inline(callee, code, args, is_unprofiled);
                }
                match shortcut {
                    Some(shortcut) => self.take_shortcut(shortcut, callee, args),
                    None => self
                        .call_c(callee, args)
                        .unwrap_or_else(|| Ok(self.emit_call(Callee::Direct(callee), callee, args))),
                }
            }
        };
        result.map(|result| (self.block, result)).into_iter().collect()
    }

    /// Runs the action of a `doPrivileged` that takes no context. A stack walk needs only that method's frame.
    fn call_privileged(&mut self, callee: MethodRef, args: &[Value]) -> Option<Returns> {
        let (caller, loader) = (self.scope().method, callee.class.loader);
        if (callee.class.name, callee.name()) != (b"java/security/AccessController", b"executePrivileged")
            || (caller.name(), caller.argument_slots) != (b"doPrivileged", 1)
        {
            return None;
        }
        let interface = loader.find(callee.descriptor().parameters().next()?.class_name()?)?;
        let run = interface.methods().first()?;
        let action = self.require_object(args[0], Reason::Rare);
        Some(action.and_then(|action| self.call_dispatched(run, interface, &mut [action])).unwrap_or_default())
    }

    /// Calls what a constant method handle or member name stands for.
    fn call_through(&mut self, linker: Linker, args: &[Value]) -> Option<Returns> {
        if linker == Linker::InvokeBasic {
            let target = self.thread.handle_target(self.object_of(args[0])?)?;
            return target.class.is_initialized().then(|| self.call_exactly(target, args));
        }
        let (&member, args) = args.split_last().filter(|_| linker != Linker::ToNative)?;
        let target = self.thread.member_target(self.object_of(member)?)?;
        if linker == Linker::ToStatic {
            return target.class.is_initialized().then(|| self.call_exactly(target, args));
        }
        let mut args = Args::from_slice(args);
        let returns = self.require_object(args[0], Reason::Rare).and_then(|receiver| {
            args[0] = receiver;
            if linker == Linker::ToSpecial || target.is_statically_bound() {
                Ok(self.call_exactly(target, &args))
            } else {
                self.call_dispatched(target, target.class, &mut args)
            }
        });
        Some(returns.unwrap_or_default())
    }

    /// Loads the address of the method that a linker goes on to, where that takes no dispatch and no check.
    fn load_target(&mut self, linker: Linker, args: &[Value]) -> Option<Value> {
        let fields = self.thread.vm().loaded_invoke_fields()?;
        let path = [fields.handle_form, fields.form_entry, fields.member_method];
        let (start, path) = match linker {
            Linker::InvokeBasic => (args[0], &path[..]),
            Linker::ToStatic => (*args.last()?, &path[2..]),
            Linker::ToSpecial if self.stamp(args[0]).is_non_null => (*args.last()?, &path[2..]),
            _ => return None,
        };
        let mut follow = |object, field: FieldRef, ty| self.load_plainly(object, field, ty);
        let resolved = path.iter().fold(start, |object, field| follow(object, field, Type::Ref));
        Some(follow(resolved, fields.resolved_target, Type::Long))
    }
}
