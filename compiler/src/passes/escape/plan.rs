//! Finds the objects that can be replaced by their fields, and where each must be made after all.

use std::cell::OnceCell;

use crate::ir::{Access, BlockId, Graph, Liveness, Op, Place, Structure, Value};
use crate::passes::effects::is_tracked;

/// The longest array that is replaced by its elements.
const MAX_LENGTH: i64 = 16;
/// An allocation is moved only if it then runs at most this much as often.
const MOST_ESCAPES: f32 = 0.7;

/// A field, an element at a constant index, or the depth of the object's lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Field {
    pub access: Access,
    pub index: Option<Value>,
}

impl Field {
    pub fn is_lock(&self) -> bool {
        self.access == Access::LOCK_DEPTH
    }
}

/// An allocation, or a phi of objects that are all alike.
pub(super) struct Object {
    pub value: Value,
    pub home: BlockId,
    /// An allocation of such an object.
    pub model: Value,
    /// The same for all objects that are alike.
    pub fields: Vec<Field>,
    /// The blocks, each with a checkpoint, from which on it is a real object.
    pub escapes: Vec<BlockId>,
    /// The blocks in which it is used as an object; and, with the phi, those from which it goes to one.
    uses: Vec<(BlockId, Option<Value>)>,
    is_locked: bool,
    is_replaced: bool,
}

/// The field that a node uses of its first operand, which is an object like `model`.
pub(super) fn field_of(graph: &Graph, node: Value, model: Value) -> Option<Field> {
    match (graph[node].op, graph[model].op) {
        (Op::Load(access), Op::Box(_, held)) if access == held => Some(Field { access, index: None }),
        (_, Op::Box(..)) => None,
        (Op::Load(access) | Op::Store(access), Op::NewArray(_)) if is_tracked(access) => {
            let index = *graph[node].args.get(1).filter(|_| access.place == Place::Element)?;
            let is_inside = (0..graph.bits(graph[model].args[0])?).contains(&graph.bits(index)?);
            is_inside.then_some(Field { access, index: Some(index) })
        }
        // After a cast that is bound to fail, the field may be one of another class.
        (Op::Load(access) | Op::Store(access), Op::New(class)) if is_tracked(access) => {
            class.superclasses().any(|owner| owner.id.0 == access.owner).then_some(Field { access, index: None })
        }
        (Op::Lock | Op::Unlock, _) => Some(Field { access: Access::LOCK_DEPTH, index: None }),
        _ => None,
    }
}

fn is_allocation(graph: &Graph, value: Value) -> bool {
    match graph[value].op {
        Op::New(class) => !class.has_finalizer(),
        Op::NewArray(_) => graph.bits(graph[value].args[0]).is_some_and(|length| (0..=MAX_LENGTH).contains(&length)),
        op => matches!(op, Op::Box(..)),
    }
}

fn are_alike(graph: &Graph, a: Value, b: Value) -> bool {
    graph[a].op == graph[b].op && (!matches!(graph[a].op, Op::NewArray(_)) || graph[a].args == graph[b].args)
}

struct Planner<'a> {
    graph: &'a Graph,
    structure: &'a Structure,
    liveness: OnceCell<Liveness>,
    objects: Vec<Object>,
    /// For each value, its position among the objects.
    positions: Vec<Option<usize>>,
}

pub(super) fn find_objects(graph: &Graph, structure: &Structure) -> Vec<Object> {
    let positions = vec![None; graph.nodes.len()];
    let mut planner = Planner { graph, structure, liveness: OnceCell::new(), objects: Vec::new(), positions };
    planner.find_candidates();
    if !planner.objects.is_empty() {
        planner.find_uses();
        while (0..planner.objects.len()).filter(|&position| planner.gives_up_on(position)).count() > 0 {}
    }
    let mut objects: Vec<Object> = planner.objects.into_iter().filter(|object| object.is_replaced).collect();
    for position in 0..objects.len() {
        let model = objects[position].model;
        let mut fields: Vec<Field> = Vec::new();
        for field in objects.iter().filter(|other| are_alike(graph, other.model, model)).flat_map(|it| &it.fields) {
            fields.extend((!fields.contains(field)).then_some(*field));
        }
        objects[position].fields = fields;
    }
    objects
}

impl Planner<'_> {
    fn find_candidates(&mut self) {
        let graph = self.graph;
        for &home in &self.structure.order {
            for &value in graph[home].phis.iter().chain(&graph[home].body) {
                let model = match graph[value].op {
                    Op::Phi => self.replaced(graph[value].args[0]).map(|first| first.model),
                    _ => is_allocation(graph, value).then_some(value),
                };
                let Some(model) = model else { continue };
                let fields = match graph[model].op {
                    Op::Box(_, access) => vec![Field { access, index: None }],
                    _ => Vec::new(),
                };
                let (escapes, uses) = Default::default();
                self.positions[value.index()] = Some(self.objects.len());
                self.objects.push(Object {
                    value,
                    home,
                    model,
                    fields,
                    escapes,
                    uses,
                    is_locked: false,
                    is_replaced: true,
                });
            }
        }
    }

    fn replaced(&self, value: Value) -> Option<&Object> {
        Some(&self.objects[self.positions[value.index()]?]).filter(|object| object.is_replaced)
    }

    fn find_uses(&mut self) {
        let graph = self.graph;
        for &block in &self.structure.order {
            for &node in graph[block].phis.iter().chain(&graph[block].body) {
                for (position, arg) in graph[node].args.iter().enumerate() {
                    let Some(object) = self.positions[arg.index()].map(|at| &mut self.objects[at]) else { continue };
                    match field_of(graph, node, object.model).filter(|_| position == 0) {
                        Some(field) => {
                            object.is_locked |= field.is_lock();
                            object.fields.push(field);
                        }
                        None if graph[node].op == Op::Phi => {
                            object.uses.push((graph[block].predecessors[position], Some(node)));
                        }
                        None => object.uses.push((block, None)),
                    }
                }
            }
        }
    }

    fn is_live_at(&self, block: BlockId, value: Value) -> bool {
        self.liveness.get_or_init(|| Liveness::new(self.graph, self.structure)).on_entry(block).contains(value)
    }

    /// Looks at an object again, and says whether that has shown it, or a phi that it goes to, to be needed.
    fn gives_up_on(&mut self, position: usize) -> bool {
        let object = &self.objects[position];
        if !object.is_replaced {
            return false;
        }
        let Some(escapes) = self.place_escapes(object).filter(|_| self.has_own_identity(object)) else {
            self.objects[position].is_replaced = false;
            return true;
        };
        let is_real_in = |block| escapes.iter().any(|&start| self.structure.dominates(start, block));
        let gets_real_object = object.uses.iter().filter(|it| is_real_in(it.0)).find_map(|it| self.replaced(it.1?));
        let phi = gets_real_object.and_then(|phi| self.positions[phi.value.index()]);
        self.objects[position].escapes = escapes;
        phi.inspect(|&phi| self.objects[phi].is_replaced = false).is_some()
    }

    /// Whether a phi is, from its block on, the only name of each object that it merges.
    fn has_own_identity(&self, object: &Object) -> bool {
        let (graph, block) = (self.graph, &self.graph[object.home]);
        let is_handed_over = |(position, &source): (usize, &Value)| {
            self.replaced(source).is_some_and(|it| are_alike(graph, it.model, object.model) && !it.is_locked)
                && block.phis.iter().filter(|&&phi| graph[phi].args[position] == source).count() == 1
                && !self.is_live_at(object.home, source)
        };
        let node = &graph[object.value];
        node.op != Op::Phi || (!object.is_locked && node.args.iter().enumerate().all(is_handed_over))
    }

    /// Where to make an object so that each use that needs it has it, if that is rarer than where it is made now.
    fn place_escapes(&self, object: &Object) -> Option<Vec<BlockId>> {
        let (graph, structure) = (self.graph, self.structure);
        let most = graph[object.home].frequency * MOST_ESCAPES;
        let mut starts: Vec<BlockId> = Vec::new();
        for &(block, _) in object.uses.iter().filter(|it| it.1.is_none_or(|phi| self.replaced(phi).is_none())) {
            if !starts.iter().any(|&start| structure.dominates(start, block)) {
                let mut above = structure.dominators(block).take_while(|&above| above != object.home);
                let start = above.find(|&start| graph[start].frequency <= most && self.can_make_at(object, start))?;
                starts.retain(|&other| !structure.dominates(start, other));
                starts.push(start);
            }
        }
        (starts.iter().map(|&start| graph[start].frequency).sum::<f32>() <= most).then_some(starts)
    }

    /// Whether no path from `start` meets one on which the object is still needed and has not been made.
    fn can_make_at(&self, object: &Object, start: BlockId) -> bool {
        let graph = self.graph;
        let stays_inside =
            |&next: &BlockId| self.structure.dominates(start, next) || !self.is_live_at(next, object.value);
        !object.is_locked
            && graph[graph[start].body[0]].op == Op::Checkpoint
            && self.structure.dominated_by(start).iter().flat_map(|&block| &graph[block].successors).all(stays_inside)
    }
}
