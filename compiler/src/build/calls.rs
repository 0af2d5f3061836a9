//! Calls: finding the target, and inlining it.

use merapi_bytecode::{Code, Instr, Kind, Operand, Slot, Type};
use merapi_classloader::{Annotation, Assumption, ClassRef, FieldRef, Linker, MethodRef};
use merapi_runtime::parts::SiteProfile;
use merapi_runtime::{CallTarget, peek_call};

use super::{Builder, Ended, Step};
use crate::Record;
use crate::ir::{Args, BlockId, Callee, Op, Order, Place, Reason, Stamp, Test, Value};

/// Sizes in instructions: of a method that is no larger than a call, and of the largest that each tier inlines.
const TRIVIAL: usize = 6;
const SMALL: usize = 16;
const HOT: usize = 60;
const HOT_IN_LOOP: usize = 130;
/// How many nodes a graph may have before each tier stops inlining all but trivial methods.
const QUICK_BUDGET: usize = 600;
const OPTIMIZING_BUDGET: usize = 1500;
const FORCED_BUDGET: usize = 12_000;
const MAX_DEPTH: usize = 12;
const MAX_FORCED_DEPTH: usize = 40;

/// The paths on which a call returns, each with its result.
type Returns = Vec<(BlockId, Option<Value>)>;

/// A likely class of a receiver, and the method that it selects.
type Guess = (ClassRef, MethodRef);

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

    fn current_run(&self) -> &super::flow::Run {
        &self.scope().flow.runs[self.scope().run.unwrap_or(0)]
    }

    /// The first slot of the current call's arguments.
    fn first_argument(&self) -> Slot {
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
            class.dispatch.implementation(resolved)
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
        let guesses = self.guess_receivers(resolved, named, bound);
        Ok(self.call_guessed(&guesses, resolved, named, args))
    }

    /// Tests the receiver against each guess in turn. Unless a guess has failed before, there is no other case.
    fn call_guessed(&mut self, guesses: &[Guess], resolved: MethodRef, named: ClassRef, args: &[Value]) -> Returns {
        let Some((&(class, callee), other_guesses)) = guesses.split_first() else {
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
        if other_guesses.is_empty() && !self.was_surprised() {
            let guarded = self.guard(Test::HasClass(class), true, &args[..1], Reason::Surprise);
            return guarded.map_or_else(|Ended| Vec::new(), |()| call(self));
        }
        let [other, matched] = self.split(Test::HasClass(class), &args[..1]);
        let mut returns = matched.map(|block| self.on_own_path(block, call)).unwrap_or_default();
        if let Some(other) = other {
            returns.extend(self.on_own_path(other, |this| this.call_guessed(other_guesses, resolved, named, args)));
        }
        returns
    }

    /// The likely classes of the receiver, each with its method.
    fn guess_receivers(&mut self, resolved: MethodRef, named: ClassRef, bound: ClassRef) -> Vec<Guess> {
        let registry = &self.thread.vm().registry;
        let classes = match self.profile() {
            SiteProfile::Receivers(first, second) => [Some(first), second].map(|id| registry.class(id?)),
            _ => [bound.only_concrete_subtype(), None],
        };
        let possible = classes.into_iter().flatten().filter(|class| class.is_subtype_of(bound));
        possible.filter_map(|class| Some((class, self.selected(resolved, named, class)?))).collect()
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
                    let returns = self.inline(callee, code, args, is_unprofiled);
                    return self.mark_if_boxed(callee, args, returns);
                }
                match shortcut {
                    Some(shortcut) => self.take_shortcut(shortcut, callee, args),
                    None => Ok(self.emit_call(Callee::Direct(callee), callee, args)),
                }
            }
        };
        result.map(|result| (self.block, result)).into_iter().collect()
    }

    /// Lets escape analysis see what a box holds, though it may come from the library's cache.
    fn mark_if_boxed(&mut self, callee: MethodRef, args: &[Value], returns: Returns) -> Returns {
        let is_boxing = matches!(
            (callee.class.name, callee.descriptor().0),
            (b"java/lang/Integer", b"(I)Ljava/lang/Integer;") | (b"java/lang/Long", b"(J)Ljava/lang/Long;")
        );
        if !is_boxing || callee.name() != b"valueOf" || !self.is_optimizing() {
            return returns;
        }
        let Ok(Some(object)) = self.merge_results(&returns) else { return Vec::new() };
        let boxed = self.append(Op::Boxed(callee.class), &[object, args[0]], Some(Kind::Ref));
        vec![(self.block, Some(self.stamped(boxed, Stamp::exactly(callee.class))))]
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
        let mut follow =
            |object, field: FieldRef, ty| self.load(Place::Field(field.offset), ty, Order::Plain, &[object]);
        let resolved = path.iter().fold(start, |object, field| follow(object, field, Type::Ref));
        Some(follow(resolved, fields.resolved_target, Type::Long))
    }

    /// The code of `callee`, if it should be inlined here.
    fn inlinable(&mut self, callee: MethodRef, is_unprofiled: bool) -> Option<&'static Code> {
        if callee.is_native() || callee.replacement().is_some() {
            return None;
        }
        let is_forced = callee.has(Annotation::ForceInline) || callee.has(Annotation::CompiledForm);
        let code = if is_forced || is_unprofiled { callee.code().ok() } else { callee.translated() }?;
        let size = code.instrs().len();
        let is_wanted = is_forced || (is_unprofiled && size <= SMALL && !self.unit.graph[self.block].is_cold);
        let objection = self.objection_to_inlining(callee, size, is_wanted);
        if self.options.print_inlining {
            let indent = 2 * self.scopes.len();
            merapi_runtime::log_line!(
                "{:indent$}@{} {callee}: {}",
                "",
                self.scope().at,
                objection.unwrap_or("inlined")
            );
        }
        objection.is_none().then_some(code)
    }

    fn objection_to_inlining(&self, callee: MethodRef, size: usize, is_forced: bool) -> Option<&'static str> {
        let (nodes, depth) = (self.unit.graph.nodes.len(), self.scopes.len());
        let recursion = self.scopes.iter().filter(|scope| scope.method == callee).count();
        if !self.options.inline || callee.has(Annotation::DontInline) || callee.has(Annotation::ChangesCurrentThread) {
            return Some("not allowed");
        }
        if depth >= MAX_FORCED_DEPTH || nodes >= FORCED_BUDGET {
            return Some("the caller is full");
        }
        if (is_forced && (recursion == 0 || callee.is_hidden())) || (size <= TRIVIAL && recursion == 0) {
            return None;
        }
        let is_in_loop = self.scopes.iter().any(|scope| scope.flow.runs[scope.run.unwrap_or(0)].is_in_loop);
        let is_hot = Record::calls_of(callee) >= self.options.compile_threshold;
        let (limit, budget) = match (self.is_optimizing() && is_hot, is_in_loop) {
            (true, true) => (HOT_IN_LOOP, 2 * OPTIMIZING_BUDGET),
            (true, false) => (HOT, OPTIMIZING_BUDGET),
            (false, _) => (SMALL, if self.is_optimizing() { OPTIMIZING_BUDGET } else { QUICK_BUDGET }),
        };
        let own_depth = self.scopes.iter().filter(|scope| !scope.method.is_hidden()).count();
        if self.unit.graph[self.block].is_cold || Record::calls_of(callee) == 0 {
            Some("rarely called")
        } else if size > limit {
            Some("too large")
        } else if nodes > budget || own_depth >= MAX_DEPTH {
            Some("the caller is full")
        } else {
            (recursion > usize::from(self.is_optimizing())).then_some("recursive")
        }
    }

    fn inline(&mut self, callee: MethodRef, code: &'static Code, args: &[Value], is_unprofiled: bool) -> Returns {
        let caller = (self.state_below(self.first_argument()), self.throw_state());
        self.open_scope(callee, code, Some(caller));
        self.scope_mut().is_unprofiled = is_unprofiled && callee.class.loader.is_boot();
        let mut slot = 0;
        for &arg in args {
            self.set(slot, arg);
            slot += self.unit.graph.kind(arg).slots();
        }
        self.read_scope(0);
        self.scopes.pop().map(|scope| scope.returns).unwrap_or_default()
    }
}
