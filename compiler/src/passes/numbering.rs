//! Value numbering: removes repeated computations, loads and checks, and branches whose answer is known.

use ahash::HashMap;
use merapi_bytecode::{BinaryOp, Cond, Kind, Type};
use smallvec::SmallVec;

use super::cleanup::{self, remove_if_trivial, replace};
use super::effects::{Effects, is_tracked};
use super::stamps;
use crate::ir::{Access, Args, BlockId, Graph, Op, Structure, Test, Value};

/// How many values in memory are remembered at a time.
const REMEMBERED: usize = 32;

/// A value that memory is known to hold: the access, its object and index, and the value.
type Remembered = (Access, [Value; 2], Value);

type Results = SmallVec<[(BlockId, Value); 1]>;

struct Numbering<'a> {
    graph: &'a mut Graph,
    structure: &'a Structure,
    block: BlockId,
    /// What each operation gave, and from which block on. Tests are entered as flags.
    known: HashMap<(Op, Args), Results>,
    memory: Vec<Remembered>,
}

pub(super) fn run(graph: &mut Graph) {
    let structure = Structure::new(graph);
    stamps::infer(graph, &structure);
    let mut memory_after: Vec<Option<Vec<Remembered>>> = vec![None; graph.blocks.len()];
    let mut pass =
        Numbering { graph, structure: &structure, block: Graph::ENTRY, known: HashMap::default(), memory: Vec::new() };
    pass.known.reserve(pass.graph.nodes.len() / 2);
    for &block in &structure.order {
        pass.block = block;
        if pass.enter(&memory_after) {
            let mut body = std::mem::take(&mut pass.graph[block].body);
            check_null_before_casts(pass.graph, &mut body);
            body.retain(|&value| pass.visit(value));
            pass.graph[block].body = body;
            memory_after[block.index()] = Some(std::mem::take(&mut pass.memory));
        } else {
            pass.graph[block].successors.clone().into_iter().for_each(|next| pass.graph.disconnect(block, next));
        }
    }
    cleanup::simplify(graph);
}

/// Null passes a cast, so a null check that follows one may go first, and spare the cast its own test for null.
fn check_null_before_casts(graph: &Graph, body: &mut [Value]) {
    for position in 1..body.len() {
        let (cast, check) = (&graph[body[position - 1]], &graph[body[position]]);
        if let (Op::Guard(Test::CastsTo(_), true, _), Op::Guard(Test::Compare(cond), expected, _)) = (cast.op, check.op)
            && (cond == Cond::Ne) == expected
            && cast.args[0] == check.args[0]
            && graph.bits(check.args[1]).is_some()
        {
            body.swap(position - 1, position);
        }
    }
}

impl Numbering<'_> {
    /// Works out what is known on entry to the block, and says whether it can still be reached.
    fn enter(&mut self, memory_after: &[Option<Vec<Remembered>>]) -> bool {
        let predecessors = self.graph[self.block].predecessors.clone();
        let found = self.structure.loop_at(self.block);
        let mut visited = predecessors.iter().filter_map(|block| memory_after[block.index()].as_ref());
        let Some(first) = visited.next() else {
            return self.block == Graph::ENTRY || found.is_some_and(|found| !found.is_reducible);
        };
        self.memory.clone_from(first);
        visited.for_each(|other| self.memory.retain(|entry| other.contains(entry)));
        match found {
            Some(found) if found.is_reducible => self.forget(&Effects::of_blocks(self.graph, &found.blocks)),
            Some(_) => self.memory.clear(),
            None => {
                self.graph[self.block].phis.clone().into_iter().for_each(|phi| _ = remove_if_trivial(self.graph, phi))
            }
        }
        if let [from] = predecessors[..] {
            let branch = self.graph[self.graph.terminator(from)].clone();
            if let Op::Branch(test) = branch.op {
                self.learn(test, &branch.args, self.graph[from].successors[0] == self.block);
            }
        }
        true
    }

    fn forget(&mut self, effects: &Effects) {
        if !effects.is_empty() {
            self.memory.retain(|entry| !effects.affects(entry.0));
        }
    }

    /// Says whether the node stays.
    fn visit(&mut self, value: Value) -> bool {
        cleanup::resolve_args(self.graph, value);
        self.normalize(value);
        let (op, args) = (self.graph[value].op, self.graph[value].args.clone());
        if !matches!(op, Op::Store(access) if is_tracked(access)) {
            self.forget(&Effects::of_node(self.graph, value));
        }
        let same = match op {
            Op::Guard(Test::HasFaulted, ..) => None,
            Op::Guard(test, expected, _) => {
                let is_needed = self.answer(test, &args) != Some(expected);
                if is_needed {
                    self.learn(test, &args, expected);
                }
                return is_needed;
            }
            Op::Branch(test) => {
                if let Some(answer) = self.answer(test, &args) {
                    self.graph.disconnect(self.block, self.graph[self.block].successors[usize::from(answer)]);
                    self.graph[value].op = Op::Jump;
                    self.graph[value].args.clear();
                }
                None
            }
            Op::Select(test) if let Some(answer) = self.answer(test, &args[..2]) => Some(args[3 - usize::from(answer)]),
            Op::Flag(test) => self.answer(test, &args).map(|answer| self.graph.constant(Kind::Int, answer.into())),
            Op::Load(access) if matches!(self.graph[args[0]].op, Op::Box(_, held) if held == access) => {
                Some(self.graph[args[0]].args[0])
            }
            Op::Load(access) if is_tracked(access) => {
                let place = [args[0], args[args.len() - 1]];
                let found = self.memory.iter().find(|entry| entry.0 == access && entry.1 == place).map(|entry| entry.2);
                found.or_else(|| self.remember((access, place, value)))
            }
            Op::Store(access) if is_tracked(access) => return self.store(access, &args),
            _ if op.is_pure() => self.graph.fold(op, &args, self.graph.kind(value)).or_else(|| {
                let key = (op, args);
                self.look_up(&key).or_else(|| {
                    self.known.entry(key).or_default().push((self.block, value));
                    None
                })
            }),
            _ => None,
        };
        same.inspect(|&same| replace(self.graph, value, same)).is_none()
    }

    /// Rewrites a node as a cheaper or more usual one with the same result.
    fn normalize(&mut self, value: Value) {
        let (op, args) = (self.graph[value].op, self.graph[value].args.clone());
        match (op, &args[..]) {
            (Op::Binary(op), &[a, b]) if op.commutes() && !self.graph.kind(a).is_floating() => {
                let (a, b) = if self.graph.bits(a).is_some() { (b, a) } else { (a, b) };
                let (inner, kind) = (self.graph[a].clone(), self.graph.kind(a));
                let is_chain = inner.op == Op::Binary(op) && self.graph.bits(inner.args[1]).is_some();
                let joined = (is_chain && self.graph.bits(b).is_some())
                    .then(|| self.graph.fold(inner.op, &[inner.args[1], b], kind))
                    .flatten();
                self.graph[value].args = Args::from_slice(&joined.map_or([a, b], |both| [inner.args[0], both]));
            }
            (Op::Binary(BinaryOp::Sub), &[_, b]) if !self.graph.kind(b).is_floating() => {
                if let Some(negated) = self.graph.fold(Op::Negate, &[b], self.graph.kind(b)) {
                    (self.graph[value].op, self.graph[value].args[1]) = (Op::Binary(BinaryOp::Add), negated);
                    self.normalize(value);
                }
            }
            (Op::Guard(test, expected, reason), _) => {
                self.graph[value].op = Op::Guard(self.without_null_test(test, &args), expected, reason);
            }
            (Op::Branch(test), _) => self.graph[value].op = Op::Branch(self.without_null_test(test, &args)),
            _ => {}
        }
    }

    fn without_null_test(&mut self, test: Test, args: &[Value]) -> Test {
        let (Test::CastsTo(class) | Test::InstanceOf(class)) = test else { return test };
        let null = self.graph.constant(Kind::Ref, 0);
        let is_object = self.answer(Test::Compare(Cond::Eq), &[args[0], null]) == Some(false);
        if is_object && self.answer(test, args).is_none() { Test::Extends(class) } else { test }
    }

    /// Notes a store, and says whether it is needed.
    fn store(&mut self, access: Access, args: &[Value]) -> bool {
        let (graph, place) = (&*self.graph, [args[0], args[args.len() - 2]]);
        let entry = (access, place, args[args.len() - 1]);
        let is_elsewhere = |[object, index]: [Value; 2]| {
            let indices = graph.bits(index).zip(graph.bits(place[1]));
            graph.are_same(object, place[0]) == Some(false) || indices.is_some_and(|(a, b)| a != b)
        };
        if self.memory.contains(&entry) {
            return false;
        }
        self.memory.retain(|known| known.0 != access || is_elsewhere(known.1));
        if access.ty == Type::from(access.ty.kind()) {
            self.remember(entry);
        }
        true
    }

    fn remember(&mut self, entry: Remembered) -> Option<Value> {
        if self.memory.len() == REMEMBERED {
            self.memory.remove(0);
        }
        self.memory.push(entry);
        None
    }

    fn look_up(&self, key: &(Op, Args)) -> Option<Value> {
        let mut places = self.known.get(key)?.iter().rev();
        places.find(|place| self.structure.dominates(place.0, self.block)).map(|place| place.1)
    }

    /// The one way of writing a test, and whether that turns its answer round.
    fn canonical(&self, test: Test, args: &[Value]) -> ((Op, Args), bool) {
        let (test, args, is_negated) = match (test, args) {
            (Test::Compare(cond), &[a, b]) if !self.graph.kind(a).is_floating() => {
                let (plain, pair) = match cond {
                    Cond::Eq | Cond::Ne => (Cond::Eq, [a.min(b), a.max(b)]),
                    Cond::Lt | Cond::Ge => (Cond::Lt, [a, b]),
                    _ => (Cond::Lt, [b, a]),
                };
                (Test::Compare(plain), Args::from_slice(&pair), matches!(cond, Cond::Ne | Cond::Ge | Cond::Le))
            }
            (Test::Extends(class), _) => (Test::InstanceOf(class), Args::from_slice(args), false),
            _ => (test, Args::from_slice(args), false),
        };
        ((Op::Flag(test), args), is_negated)
    }

    fn answer(&self, test: Test, args: &[Value]) -> Option<bool> {
        self.graph.decide(test, args).or_else(|| {
            let (key, is_negated) = self.canonical(test, args);
            Some((self.graph.bits(self.look_up(&key)?)? != 0) != is_negated)
        })
    }

    fn learn(&mut self, test: Test, args: &[Value], answer: bool) {
        let (key, is_negated) = self.canonical(test, args);
        let flag = self.graph.constant(Kind::Int, (answer != is_negated).into());
        self.known.entry(key).or_default().push((self.block, flag));
        match (test, answer) {
            (Test::InstanceOf(class) | Test::Extends(class), true) => {
                let null = self.graph.constant(Kind::Ref, 0);
                self.learn(Test::CastsTo(class), args, true);
                self.learn(Test::Compare(Cond::Eq), &[args[0], null], false);
            }
            (Test::Compare(cond @ (Cond::Lt | Cond::Ge)), _) if answer == (cond == Cond::Lt) => {
                let kind = self.graph.kind(args[0]);
                let zero = self.graph.constant(kind, 0);
                if kind == Kind::Int && self.answer(Test::Compare(Cond::Lt), &[args[0], zero]) == Some(false) {
                    self.learn(Test::Below, args, true);
                }
            }
            _ => {}
        }
    }
}
