//! Tests, as branches, flags and guards.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use merapi_bytecode::Cond;
use merapi_classloader::{Class, ClassRef, ClassState, Dispatch, SubtypeCheck, Supertype};
use merapi_compiler::ir::{Fault, Op, Reason, Test, Value};
use merapi_memory::layout::{SHAPE_WORD_OFFSET, SHAPE_WORD_SHIFT};
use merapi_runtime::Thread;
use smallvec::SmallVec;

use super::sites::EXIT;
use super::{FLAGS, Lowering};
use crate::x86_64::Stub;

fn integer_condition(cond: Cond) -> IntCC {
    match cond {
        Cond::Eq => IntCC::Equal,
        Cond::Ne => IntCC::NotEqual,
        Cond::Lt | Cond::NotGe => IntCC::SignedLessThan,
        Cond::Ge | Cond::NotLt => IntCC::SignedGreaterThanOrEqual,
        Cond::Gt | Cond::NotLe => IntCC::SignedGreaterThan,
        Cond::Le | Cond::NotGt => IntCC::SignedLessThanOrEqual,
    }
}

fn float_condition(cond: Cond) -> FloatCC {
    match cond {
        Cond::Eq => FloatCC::Equal,
        Cond::Ne => FloatCC::NotEqual,
        Cond::Lt => FloatCC::LessThan,
        Cond::Ge => FloatCC::GreaterThanOrEqual,
        Cond::Gt => FloatCC::GreaterThan,
        Cond::Le => FloatCC::LessThanOrEqual,
        Cond::NotLt => FloatCC::UnorderedOrGreaterThanOrEqual,
        Cond::NotGe => FloatCC::UnorderedOrLessThan,
        Cond::NotGt => FloatCC::UnorderedOrLessThanOrEqual,
        Cond::NotLe => FloatCC::UnorderedOrGreaterThan,
    }
}

impl Lowering<'_> {
    /// The shape id of the object at an address, as a word.
    pub(super) fn shape_at(&mut self, address: clif::Value) -> clif::Value {
        let word = self.ins().uload32(FLAGS, address, SHAPE_WORD_OFFSET as i32);
        self.ins().ushr_imm_u(word, i64::from(SHAPE_WORD_SHIFT))
    }

    pub(super) fn dispatch_for(&mut self, id: clif::Value) -> clif::Value {
        let table = self.load_from_thread(types::I64, Thread::DISPATCH_TABLE_OFFSET);
        let offset = self.ins().ishl_imm_u(id, i64::from(Dispatch::SHIFT));
        self.ins().iadd(table, offset)
    }

    pub(super) fn dispatch_of(&mut self, object: Value) -> clif::Value {
        let address = self.address_of(object);
        let id = self.shape_at(address);
        self.dispatch_for(id)
    }

    pub(super) fn class_of(&mut self, object: Value) -> clif::Value {
        let dispatch = self.dispatch_of(object);
        self.load(types::I64, dispatch, Dispatch::CLASS_OFFSET)
    }

    fn id_word(&mut self, class: ClassRef) -> clif::Value {
        let id = self.shape_id(class);
        self.ins().iconst(types::I64, i64::from(id.0))
    }

    fn is_id_of(&mut self, id: clif::Value, class: ClassRef) -> clif::Value {
        let wanted = self.shape_id(class);
        self.ins().icmp_imm_u(IntCC::Equal, id, i64::from(wanted.0))
    }

    /// Searches a class's hashed supertypes, and gives the entry; or goes to `missing`.
    pub(super) fn find_supertype(
        &mut self,
        dispatch: clif::Value,
        sought: ClassRef,
        missing: clif::Block,
    ) -> clif::Value {
        let table = self.load(types::I64, dispatch, Dispatch::SUPERTYPES_OFFSET);
        let mask = self.ins().uload16(types::I64, FLAGS, dispatch, Dispatch::MASK_OFFSET as i32);
        let (probe, found) = (self.new_block(false), self.new_block(false));
        let first = self.id_word(sought);
        self.jump(probe, &[first]);
        self.switch_to(probe);
        let position = self.add_parameter(probe, types::I64);
        let index = self.ins().band(position, mask);
        let offset = self.ins().ishl_imm_u(index, i64::from(size_of::<Supertype>().ilog2()));
        let entry = self.ins().iadd(table, offset);
        let id = self.load(types::I32, entry, offset_of!(Supertype, id));
        let matches = self.is_id_of(id, sought);
        self.leave_if(matches, found);
        let next = self.ins().iadd_imm_u(position, 1);
        self.ins().brif(id, probe, &[next.into()], missing, &[]);
        self.switch_to(found);
        entry
    }

    fn may_proceed(&mut self) -> clif::Value {
        let pointer = self.ins().get_stack_pointer(types::I64);
        let limit = self.load_from_thread(types::I64, Thread::STACK_LIMIT_OFFSET);
        self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, pointer, limit)
    }

    /// The answer to a test that needs no branch of its own.
    fn condition(&mut self, test: Test, args: &[Value]) -> Option<clif::Value> {
        Some(match test {
            Test::Compare(cond) => {
                let (a, b) = (self.operand(args[0]), self.operand(args[1]));
                match self.type_of(a).is_float() {
                    true => self.ins().fcmp(float_condition(cond), a, b),
                    false => self.ins().icmp(integer_condition(cond), a, b),
                }
            }
            Test::Below => {
                let (a, b) = (self.operand(args[0]), self.operand(args[1]));
                self.ins().icmp(IntCC::UnsignedLessThan, a, b)
            }
            Test::HasClass(class) => {
                let address = self.address_of(args[0]);
                let id = self.shape_at(address);
                self.is_id_of(id, class)
            }
            Test::HasFinalizer => {
                let class = self.class_of(args[0]);
                self.load(types::I8, class, Class::HAS_FINALIZER_OFFSET)
            }
            Test::IsInitialized(class) => {
                let class = self.symbol(std::ptr::from_ref(class) as usize);
                let state = self.load(types::I8, class, Class::STATE_OFFSET);
                self.ins().icmp_imm_u(IntCC::Equal, state, ClassState::Initialized as i64)
            }
            Test::HasFaulted => self.load_from_thread(types::I8, Thread::HAS_FAULTED_OFFSET),
            Test::MayProceed => self.may_proceed(),
            Test::InstanceOf(_) | Test::CastsTo(_) | Test::Extends(_) | Test::CanHold => return None,
        })
    }

    /// Ends the current block with a test. Whatever it leaves in registers is valid on both sides. The side
    /// for the `likely` answer comes next in the code.
    pub(super) fn branch_on(&mut self, test: Test, args: &[Value], [yes, no]: [clif::Block; 2], likely: bool) {
        let holds = self.condition(test, args).unwrap_or_else(|| {
            let object = args[args.len() - 1];
            let (reference, first, address) = (self.operand(object), self.address_of(args[0]), self.address_of(object));
            if !self.graph[object].stamp.is_non_null && !matches!(test, Test::Extends(_)) {
                let is_null = self.ins().icmp_imm_u(IntCC::Equal, reference, 0);
                self.leave_if(is_null, if matches!(test, Test::InstanceOf(_)) { no } else { yes });
            }
            let id = self.shape_at(address);
            match test {
                Test::InstanceOf(class) | Test::CastsTo(class) | Test::Extends(class) => {
                    self.is_subtype(id, class, yes, no)
                }
                _ => self.is_component(id, first, yes),
            }
        });
        // Cranelift lays out a branch's second target first.
        let (jump, fall) = if likely && self.negate(holds) { (no, yes) } else { (yes, no) };
        self.ins().brif(holds, jump, &[], fall, &[]);
    }

    /// Turns a comparison that nothing uses yet into its opposite, and says whether `condition` was one.
    fn negate(&mut self, condition: clif::Value) -> bool {
        let dfg = &mut self.cursor.func.dfg;
        match dfg.value_def(condition).inst().map(|inst| &mut dfg.insts[inst]) {
            Some(clif::InstructionData::IntCompare { cond, .. }) => *cond = cond.complement(),
            Some(clif::InstructionData::FloatCompare { cond, .. }) => *cond = cond.complement(),
            _ => return false,
        }
        true
    }

    /// Gives the answer, unless it has gone to `yes` or `no` already.
    fn is_subtype(&mut self, id: clif::Value, class: ClassRef, yes: clif::Block, no: clif::Block) -> clif::Value {
        if class.element().is_final() {
            return self.is_id_of(id, class);
        }
        let dispatch = self.dispatch_for(id);
        match class.dispatch.check() {
            SubtypeCheck::Display(depth) => {
                let ancestor = self.load(types::I32, dispatch, Dispatch::DISPLAY_OFFSET + 4 * depth);
                self.is_id_of(ancestor, class)
            }
            SubtypeCheck::Hashed => {
                self.find_supertype(dispatch, class, no);
                self.ins().iconst(types::I8, 1)
            }
            SubtypeCheck::ByComponent => {
                let is_same = self.is_id_of(id, class);
                self.leave_if(is_same, yes);
                let component = self.ins().uload32(FLAGS, dispatch, Dispatch::COMPONENT_OFFSET as i32);
                let is_no_array = self.ins().icmp_imm_u(IntCC::Equal, component, 0);
                self.leave_if(is_no_array, no);
                let target = self.id_word(class);
                self.call_stub(Stub::IsSubtype, &[id, target]);
                self.stub_result()
            }
        }
    }

    /// Whether the array at an address can hold an object of shape `id`, unless that has gone to `yes` already.
    fn is_component(&mut self, id: clif::Value, array: clif::Value, yes: clif::Block) -> clif::Value {
        let array_id = self.shape_at(array);
        let array_dispatch = self.dispatch_for(array_id);
        let component = self.ins().uload32(FLAGS, array_dispatch, Dispatch::COMPONENT_OFFSET as i32);
        let (wanted, own) = (self.dispatch_for(component), self.dispatch_for(id));
        let depth = self.ins().uload16(types::I64, FLAGS, wanted, Dispatch::CHECK_OFFSET as i32);
        let deepest = self.ins().iconst(types::I64, Dispatch::OWN_ID_DEPTH as i64);
        let depth = self.ins().umin(depth, deepest);
        let offset = self.ins().ishl_imm_u(depth, 2);
        let place = self.ins().iadd(own, offset);
        let ancestor = self.ins().uload32(FLAGS, place, Dispatch::DISPLAY_OFFSET as i32);
        let (matches, search) = (self.ins().icmp(IntCC::Equal, ancestor, component), self.new_block(true));
        self.ins().brif(matches, yes, &[], search, &[]);
        self.switch_to(search);
        self.call_stub(Stub::IsSubtype, &[id, component]);
        self.stub_result()
    }

    pub(super) fn flag(&mut self, test: Test, args: &[Value]) -> clif::Value {
        if let Some(holds) = self.condition(test, args) {
            return self.ins().uextend(types::I32, holds);
        }
        let [no, yes, join] = [(); 3].map(|()| self.new_block(false));
        self.branch_on(test, args, [yes, no], true);
        for (answer, block) in (0..).zip([no, yes]) {
            self.switch_to(block);
            let answer = self.ins().iconst(types::I32, answer);
            self.jump(join, &[answer]);
        }
        self.switch_to(join);
        self.add_parameter(join, types::I32)
    }

    pub(super) fn select(&mut self, test: Test, args: &[Value]) -> clif::Value {
        let (if_true, if_false) = (self.operand(args[2]), self.operand(args[3]));
        let holds = self.condition(test, args).expect("a choice has a simple test");
        self.ins().select(holds, if_true, if_false)
    }

    pub(super) fn guard(&mut self, node: Value, test: Test, expected: bool) -> Option<clif::Value> {
        let args = &self.graph[node].args;
        let reports_operands =
            matches!(self.graph[node].op, Op::Guard(.., Reason::Fault(Fault::Bounds | Fault::Cast(_) | Fault::Store)));
        // With nothing to store or pass, the guard needs no block, and blocks are what makes compiling slow.
        let needed = self.needed_at(node);
        if !reports_operands
            && needed.iter().all(|&value| self.places.get(value).is_none_or(|held| held.is_at_home))
            && let Some(holds) = self.condition(test, args)
        {
            let trap = if expected { self.ins().trapz(holds, EXIT) } else { self.ins().trapnz(holds, EXIT) };
            self.record_site(node, &needed, trap);
            return None;
        }
        let (failed, passed) = (self.new_block(true), self.new_block(false));
        let (yes, no) = if expected { (passed, failed) } else { (failed, passed) };
        self.branch_on(test, args, [yes, no], expected);
        self.switch_to(failed);
        // The test has loaded them all, so this leaves nothing new in registers.
        let words: SmallVec<[_; 2]> = args.iter().filter(|_| reports_operands).map(|&arg| self.operand(arg)).collect();
        self.exit(node, &words);
        self.switch_to(passed);
        None
    }
}
