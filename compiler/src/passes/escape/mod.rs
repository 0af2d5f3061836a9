//! Partial escape analysis: an object becomes one value for each field, and is made only on the paths where it escapes.
//!
//! Frame states do not count as uses. They get the fields instead, and the object is made if the interpreter takes
//! over. A phi of such objects is one too, so an object that a loop replaces on each round is never made either.

mod plan;

use merapi_bytecode::{BinaryOp, Conversion, Kind, Type};
use merapi_memory::layout::ARRAY_DATA_OFFSET;
use plan::{Field, Object, field_of};

use super::cleanup::replace;
use crate::ir::{Access, Args, BlockId, Graph, Op, Place, Renaming, Structure, Value};

/// The value of each field of an object.
type Contents = Vec<Value>;

/// Says whether it replaced any object.
pub(super) fn run(graph: &mut Graph) -> bool {
    let structure = Structure::new(graph);
    let objects = plan::find_objects(graph, &structure);
    for object in &objects {
        object.escapes.iter().for_each(|&block| materialize(graph, &structure, object, block));
    }
    // A merge gives its phis their first contents, and each predecessor's are known only later.
    let merged: Vec<&Object> = objects.iter().filter(|object| graph[object.value].op == Op::Phi).collect();
    let mut contents_after: Vec<(Value, Vec<Contents>)> = Vec::new();
    let mut field_phis = Vec::new();
    for object in &objects {
        let first = first_contents(graph, object);
        if graph[object.value].op == Op::Phi {
            field_phis.push(first.clone());
        }
        contents_after.push((object.value, dissolve(graph, &structure, object, first)));
    }
    for (object, phis) in merged.into_iter().zip(field_phis) {
        for (&from, source) in graph[object.home].predecessors.clone().iter().zip(graph[object.value].args.clone()) {
            let known = contents_after.iter().find(|known| known.0 == source).expect("a phi merges only such objects");
            phis.iter().zip(&known.1[from.index()]).for_each(|(&phi, &value)| graph[phi].args.push(value));
        }
        // Frame states still name it, and learn from it what to make.
        graph[object.home].phis.retain(|&phi| phi != object.value);
        (graph[object.value].op, graph[object.value].args) = (graph[object.model].op, graph[object.model].args.clone());
    }
    !objects.is_empty()
}

/// Makes a real object at the start of `block`, and has all that follows use that.
fn materialize(graph: &mut Graph, structure: &Structure, object: &Object, block: BlockId) {
    let model = graph[object.model].clone();
    let made = graph.new_node(model.op, &model.args, model.kind);
    graph[made].stamp = model.stamp;
    graph[made].state = graph[graph[block].body[0]].state.map(|state| Renaming::default().state(graph, state));
    let rest = graph[block].body.split_off(1);
    let mut load = |field: &Field| {
        let args: Args = [object.value].into_iter().chain(field.index).collect();
        graph.append(block, Op::Load(field.access), &args, Some(field.access.ty.kind()))
    };
    let contents: Contents = object.fields.iter().filter(|field| !field.is_lock()).map(&mut load).collect();
    graph[block].body.push(made);
    if let Op::Box(..) = model.op {
        graph[made].args[0] = contents[0];
    } else {
        for (field, value) in object.fields.iter().filter(|field| !field.is_lock()).zip(contents) {
            let args: Args = [made].into_iter().chain(field.index).chain([value]).collect();
            graph.append(block, Op::Store(field.access), &args, None);
        }
    }
    let mut renaming: Renaming = [(object.value, made)].into_iter().collect();
    rest.iter().for_each(|&node| renaming.update(graph, node));
    graph[block].body.extend(rest);
    for inside in structure.dominated_by(block) {
        if inside != block {
            graph[inside].body.clone().into_iter().for_each(|node| renaming.update(graph, node));
        }
        for next in graph[inside].successors.clone() {
            let position = graph.edge_position(inside, next);
            for phi in graph[next].phis.clone() {
                graph[phi].args[position] = renaming.get(graph[phi].args[position]);
            }
        }
    }
}

fn new_phis(graph: &mut Graph, block: BlockId, fields: &[Field]) -> Contents {
    fields.iter().map(|field| graph.append(block, Op::Phi, &[], Some(field.access.ty.kind()))).collect()
}

fn first_contents(graph: &mut Graph, object: &Object) -> Contents {
    match graph[object.value].op {
        Op::Phi => new_phis(graph, object.home, &object.fields),
        Op::Box(..) => vec![graph[object.value].args[0]],
        _ => object.fields.iter().map(|field| graph.constant(field.access.ty.kind(), 0)).collect(),
    }
}

/// Replaces the uses of an object, and gives its contents at the end of each block.
fn dissolve(graph: &mut Graph, structure: &Structure, object: &Object, first: Contents) -> Vec<Contents> {
    let mut contents_after: Vec<Contents> = vec![Vec::new(); graph.blocks.len()];
    let mut merges = Vec::new();
    for block in structure.dominated_by(object.home) {
        let mut contents = match graph[block].predecessors[..] {
            _ if block == object.home => first.clone(),
            [only] => contents_after[only.index()].clone(),
            _ => {
                merges.push((block, new_phis(graph, block, &object.fields)));
                merges[merges.len() - 1].1.clone()
            }
        };
        for value in std::mem::take(&mut graph[block].body) {
            let is_own = graph[value].args.first() == Some(&object.value);
            let field = is_own.then(|| field_of(graph, value, object.model)).flatten();
            match field.and_then(|field| object.fields.iter().position(|&known| known == field)) {
                Some(index) => contents[index] = apply(graph, block, value, contents[index]),
                None if value == object.value => {}
                None => {
                    describe(graph, value, object, &contents);
                    graph[block].body.push(value);
                }
            }
        }
        contents_after[block.index()] = contents;
    }
    for (block, phis) in merges {
        for (index, phi) in phis.into_iter().enumerate() {
            graph[phi].args =
                graph[block].predecessors.iter().map(|from| contents_after[from.index()][index]).collect();
        }
    }
    contents_after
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
fn describe(graph: &mut Graph, node: Value, object: &Object, contents: &[Value]) {
    let mut is_needed = false;
    graph.for_each_state_value(node, |value| is_needed |= graph.unrefined(value) == object.value);
    if let Some(state) = graph[node].state.filter(|_| is_needed) {
        let located = |field: &Field| match field.index.and_then(|index| graph.bits(index)) {
            Some(index) => {
                let offset = ARRAY_DATA_OFFSET as u32 + index as u32 * u32::from(field.access.ty.size());
                Access { place: Place::Field(offset), ..field.access }
            }
            None => field.access,
        };
        let fields = object.fields.iter().map(located).zip(contents.iter().copied()).collect();
        graph[state].virtuals.push((object.value, fields));
    }
}
