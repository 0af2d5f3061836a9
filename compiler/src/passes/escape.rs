//! Escape analysis: an object that only its own loads, stores and locks use becomes one value for each field.
//!
//! Frame states do not count as uses. They get the fields instead, and the object is made if the interpreter takes
//! over. As code that has never run is such an exit, an object that escapes only there is never allocated elsewhere.

use merapi_bytecode::{BinaryOp, Conversion, Kind, Type};
use merapi_memory::layout::ARRAY_DATA_OFFSET;

use super::cleanup::{self, replace};
use super::effects::is_tracked;
use crate::ir::{Access, BlockId, Graph, Op, Place, Structure, Value};

/// The longest array that is replaced by its elements.
const MAX_LENGTH: i64 = 16;

/// Says whether it replaced any object.
pub(super) fn run(graph: &mut Graph) -> bool {
    let structure = Structure::new(graph);
    let mut escapes = vec![false; graph.nodes.len()];
    let mut objects = Vec::new();
    for &block in &structure.order {
        for &value in graph[block].phis.iter().chain(&graph[block].body) {
            let harmless = usize::from(
                field_of(graph, value).is_some() && !matches!(graph[graph[value].args[0]].op, Op::Boxed(_)),
            );
            graph[value].args[harmless..].iter().for_each(|arg| escapes[arg.index()] = true);
            if is_candidate(graph, value) {
                objects.push((block, value));
            }
        }
    }
    objects.retain(|object| !escapes[object.1.index()]);
    for &(block, object) in &objects {
        dissolve(graph, &structure, block, object);
    }
    if !objects.is_empty() {
        cleanup::simplify(graph);
    }
    !objects.is_empty()
}

fn is_candidate(graph: &Graph, value: Value) -> bool {
    match graph[value].op {
        Op::New(class) => !class.has_finalizer(),
        Op::NewArray(_) => graph.bits(graph[value].args[0]).is_some_and(|length| (0..=MAX_LENGTH).contains(&length)),
        op => matches!(op, Op::Boxed(_)),
    }
}

/// The field of its first operand that a node uses. An element at a constant index counts as one.
fn field_of(graph: &Graph, value: Value) -> Option<Access> {
    match graph[value].op {
        Op::Load(access) | Op::Store(access) if is_tracked(access) && access.place == Place::Element => {
            let index = graph.bits(graph[value].args[1]).filter(|index| (0..MAX_LENGTH).contains(index))?;
            let offset = ARRAY_DATA_OFFSET as u32 + index as u32 * u32::from(access.ty.size());
            Some(Access { place: Place::Field(offset), ..access })
        }
        Op::Load(access) | Op::Store(access) if is_tracked(access) => Some(access),
        Op::Lock | Op::Unlock => Some(Access::LOCK_DEPTH),
        _ => None,
    }
}

fn dissolve(graph: &mut Graph, structure: &Structure, home: BlockId, object: Value) {
    let region: Vec<BlockId> = structure.order.iter().copied().filter(|&b| structure.dominates(home, b)).collect();
    let mut fields: Vec<Access> = Vec::new();
    for &value in region.iter().flat_map(|&block| &graph[block].body) {
        let used = field_of(graph, value).filter(|field| graph[value].args[0] == object && !fields.contains(field));
        fields.extend(used);
    }
    if let Op::Boxed(_) = graph[object].op {
        fields.push(Access { ty: graph.kind(graph[object].args[1]).into(), ..Access::LOCK_DEPTH });
    }
    let mut values_after: Vec<Vec<Value>> = vec![Vec::new(); graph.blocks.len()];
    let mut merges = Vec::new();
    for &block in &region {
        let mut values: Vec<Value> = match graph[block].predecessors[..] {
            _ if block == home && matches!(graph[object].op, Op::Boxed(_)) => vec![graph[object].args[1]],
            _ if block == home => fields.iter().map(|field| graph.constant(field.ty.kind(), 0)).collect(),
            [only] => values_after[only.index()].clone(),
            _ => {
                let phis = fields.iter().map(|field| graph.append(block, Op::Phi, &[], Some(field.ty.kind())));
                merges.push((block, phis.collect::<Vec<_>>()));
                merges[merges.len() - 1].1.clone()
            }
        };
        for value in std::mem::take(&mut graph[block].body) {
            let field = field_of(graph, value).filter(|_| graph[value].args[0] == object);
            match field.and_then(|field| fields.iter().position(|&known| known == field)) {
                Some(index) => values[index] = apply(graph, block, value, values[index]),
                None if value == object => {}
                None => {
                    describe(graph, value, object, &fields, &values);
                    graph[block].body.push(value);
                }
            }
        }
        values_after[block.index()] = values;
    }
    for (block, phis) in merges {
        for (index, phi) in phis.into_iter().enumerate() {
            graph[phi].args = graph[block].predecessors.iter().map(|from| values_after[from.index()][index]).collect();
        }
    }
}

/// Carries out an access to a field that holds `old`, and gives what it holds afterwards.
fn apply(graph: &mut Graph, block: BlockId, access: Value, old: Value) -> Value {
    let (op, args) = match graph[access].op {
        Op::Load(_) => {
            replace(graph, access, old);
            return old;
        }
        Op::Store(store) => match (store.ty, graph[access].args[graph[access].args.len() - 1]) {
            (Type::Byte, new) => (Op::Convert(Conversion::I2B), vec![new]),
            (Type::Char, new) => (Op::Convert(Conversion::I2C), vec![new]),
            (Type::Short, new) => (Op::Convert(Conversion::I2S), vec![new]),
            (_, new) => return new,
        },
        op => (Op::Binary(BinaryOp::Add), vec![old, graph.constant(Kind::Int, if op == Op::Lock { 1 } else { -1 })]),
    };
    graph.append(block, op, &args, Some(Kind::Int))
}

/// Gives the state of `node` the object's fields, if it needs the object.
fn describe(graph: &mut Graph, node: Value, object: Value, fields: &[Access], values: &[Value]) {
    let mut is_needed = false;
    graph.for_each_state_value(node, |value| is_needed |= graph.unrefined(value) == object);
    if let Some(state) = graph[node].state.filter(|_| is_needed) {
        graph[state].virtuals.push((object, fields.iter().copied().zip(values.iter().copied()).collect()));
    }
}
