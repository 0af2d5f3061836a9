//! The SSA form: a graph of blocks, each a list of nodes that ends in a terminator.
//!
//! No edge is critical: a block with several predecessors is reached only by [`Op::Jump`]. Checks are guards, which do
//! not end their block. Whatever can leave compiled code, or stop in it, has a [`FrameState`].

mod edit;
mod fold;
mod listing;
mod liveness;
mod op;
mod order;

use std::ops::{Index, IndexMut};

use ahash::HashMap;
pub(crate) use edit::Renaming;
pub use liveness::{Liveness, ValueSet};
use merapi_bytecode::{Kind, Slot, Type};
use merapi_classloader::{ClassRef, MethodRef};
pub use op::{Access, Callee, Fault, Hoisting, Math, Op, Order, Place, Reason, Routine, Test, Update};
pub use order::{Loop, Structure};
use smallvec::SmallVec;

macro_rules! ids {
    ($($(#[$doc:meta])* $id:ident indexes $field:ident: $item:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $id(pub u32);

        impl $id {
            /// The position in the graph's list.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$id> for Graph {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for Graph {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.index()]
            }
        }
    )*};
}

ids! {
    /// Names a node, and its result.
    Value indexes nodes: Node;
    /// Names a block. The entry is 0.
    BlockId indexes blocks: Block;
    /// Names a frame state.
    StateId indexes states: FrameState;
}

/// A node's operands.
pub type Args = SmallVec<[Value; 4]>;

/// What is known about a reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// If it is not null, it is an instance of this class.
    pub class: Option<ClassRef>,
    /// And of no subclass.
    pub is_exact: bool,
    /// It is not null.
    pub is_non_null: bool,
}

impl Stamp {
    /// An object of exactly this class.
    pub fn exactly(class: ClassRef) -> Stamp {
        Stamp { class: Some(class), is_exact: true, is_non_null: true }
    }

    /// Null, or an instance of this class.
    pub fn of(class: ClassRef) -> Stamp {
        Stamp { class: Some(class), is_exact: class.element().is_final(), is_non_null: false }
    }

    /// The object's very class, if that is known.
    pub fn exact_class(self) -> Option<ClassRef> {
        self.class.filter(|_| self.is_exact)
    }

    /// What is known of a value that has both stamps.
    pub fn and(self, other: Stamp) -> Stamp {
        let better = if other.class.is_some() && (other.is_exact || !self.is_exact) { other } else { self };
        Stamp { is_non_null: self.is_non_null || other.is_non_null, ..better }
    }

    /// What is known of a value that has one of two stamps.
    pub fn either(self, other: Stamp) -> Stamp {
        let class = self.class.filter(|_| self.class == other.class);
        let is_exact = class.is_some() && self.is_exact && other.is_exact;
        Stamp { class, is_exact, is_non_null: self.is_non_null && other.is_non_null }
    }
}

/// An operation with its operands.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it does.
    pub op: Op,
    /// Its operands.
    pub args: Args,
    /// The kind of its result, if it has one.
    pub kind: Option<Kind>,
    /// What the interpreter needs to take over here.
    pub state: Option<StateId>,
    /// What is known of a reference result.
    pub stamp: Stamp,
}

/// A straight run of nodes.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Its phis.
    pub phis: Vec<Value>,
    /// Its other nodes, the terminator last.
    pub body: Vec<Value>,
    /// Where control comes from, in the order of the phis' operands.
    pub predecessors: SmallVec<[BlockId; 2]>,
    /// Where control goes.
    pub successors: SmallVec<[BlockId; 2]>,
    /// Whether it is expected to run rarely.
    pub is_cold: bool,
    /// About how often it runs in one call of the method.
    pub frequency: f32,
    /// What is known about the loop that starts here, if one does. Such a block starts with an [`Op::Poll`].
    pub rounds: Rounds,
}

/// What is known about a loop.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rounds {
    /// Which of its checks may be made before it.
    pub hoisting: Hoisting,
    /// It has usually ended after a few rounds.
    pub are_few: bool,
    /// It has a counter that reaches its limit with no overflow.
    pub are_counted: bool,
    /// Its first round has been copied before it.
    pub is_peeled: bool,
}

/// An interpreted frame that compiled code stands for.
#[derive(Clone, Debug)]
pub struct FrameState {
    /// The frame's method.
    pub method: MethodRef,
    /// The instruction under way.
    pub at: merapi_bytecode::Index,
    /// The frame that this one is inlined in.
    pub caller: Option<StateId>,
    /// The slots that matter. Where the only way on is to throw, those are the ones that handlers read.
    pub slots: Vec<(Slot, Value)>,
    /// In a newest frame: the objects that were never allocated, each as the node that stood for it and its fields' values.
    pub virtuals: Vec<(Value, Vec<(Access, Value)>)>,
}

/// The cases of an [`Op::Switch`], in ascending order, each with its successor's position. The default is the first.
pub type Cases = Vec<(i32, u32)>;

/// The body of a loop that can run on vectors.
pub struct Kernel {
    /// The type of every array element in it.
    pub lane: Type,
    /// Its nodes, which stay in the loop too.
    pub steps: Vec<Value>,
    /// The phi that gathers a value from each round, and the step that does so.
    pub reduction: Option<(Value, Value)>,
}

impl Kernel {
    /// How much of each array one round of the vector loop covers.
    pub const BYTES_PER_ROUND: u8 = 32;
}

/// A method in SSA form.
#[derive(Default)]
pub struct Graph {
    /// Every node that was ever made.
    pub nodes: Vec<Node>,
    /// Every block that was ever made.
    pub blocks: Vec<Block>,
    /// Every frame state that was ever made.
    pub states: Vec<FrameState>,
    /// The cases of each switch.
    pub switches: Vec<Cases>,
    /// The loops that run on vectors.
    pub kernels: Vec<Kernel>,
    constants: HashMap<(Kind, i64), Value>,
}

impl Graph {
    /// The block where execution starts.
    pub const ENTRY: BlockId = BlockId(0);

    /// Makes an empty block.
    pub fn new_block(&mut self, frequency: f32, is_cold: bool) -> BlockId {
        self.blocks.push(Block { frequency, is_cold, ..Block::default() });
        BlockId(self.blocks.len() as u32 - 1)
    }

    /// Makes an empty block that runs as often as `other`.
    pub fn new_block_like(&mut self, other: BlockId) -> BlockId {
        self.new_block(self[other].frequency, self[other].is_cold)
    }

    /// Makes a node, in no block yet.
    pub fn new_node(&mut self, op: Op, args: &[Value], kind: Option<Kind>) -> Value {
        self.nodes.push(Node { op, args: Args::from_slice(args), kind, state: None, stamp: Stamp::default() });
        Value(self.nodes.len() as u32 - 1)
    }

    /// Makes a node at the end of a block.
    pub fn append(&mut self, block: BlockId, op: Op, args: &[Value], kind: Option<Kind>) -> Value {
        let value = self.new_node(op, args, kind);
        let list = if op == Op::Phi { &mut self[block].phis } else { &mut self[block].body };
        list.push(value);
        value
    }

    /// Keeps a frame state.
    pub fn new_state(&mut self, state: FrameState) -> StateId {
        self.states.push(state);
        StateId(self.states.len() as u32 - 1)
    }

    /// The one node for a constant.
    pub fn constant(&mut self, kind: Kind, bits: i64) -> Value {
        let bits = if kind.slots() == 1 { (bits as i32).into() } else { bits };
        self.constants.get(&(kind, bits)).copied().unwrap_or_else(|| {
            let value = self.new_node(Op::Const(bits), &[], Some(kind));
            self.constants.insert((kind, bits), value);
            value
        })
    }

    /// The bits of a constant.
    pub fn bits(&self, value: Value) -> Option<i64> {
        if let Op::Const(bits) = self[value].op { Some(bits) } else { None }
    }

    /// The kind of a node that has a result.
    pub fn kind(&self, value: Value) -> Kind {
        self[value].kind.expect("an operand has a value")
    }

    /// The value that a chain of [`Op::Refine`]s is about.
    pub fn unrefined(&self, mut value: Value) -> Value {
        while self[value].op == Op::Refine {
            value = self[value].args[0];
        }
        value
    }

    /// Adds an edge.
    pub fn connect(&mut self, from: BlockId, to: BlockId) {
        self[from].successors.push(to);
        self[to].predecessors.push(from);
    }

    /// Removes an edge, and the phi operands that belong to it.
    pub fn disconnect(&mut self, from: BlockId, to: BlockId) {
        self[from].successors.retain(|successor| *successor != to);
        let position = self.edge_position(from, to);
        self[to].predecessors.remove(position);
        for phi in &self.blocks[to.index()].phis {
            self.nodes[phi.index()].args.remove(position);
        }
    }

    /// Which operand of the phis of `to` comes from `from`.
    pub fn edge_position(&self, from: BlockId, to: BlockId) -> usize {
        self[to].predecessors.iter().position(|&block| block == from).expect("the edge exists")
    }

    /// The last node of a finished block.
    pub fn terminator(&self, block: BlockId) -> Value {
        *self[block].body.last().expect("a block has a terminator")
    }

    /// A state and those of its callers, newest first.
    pub fn frames(&self, state: Option<StateId>) -> impl Iterator<Item = &FrameState> {
        std::iter::successors(state.map(|state| &self[state]), |frame| frame.caller.map(|caller| &self[caller]))
    }

    /// Visits the values that a node's frame states need.
    pub fn for_each_state_value(&self, node: Value, mut visit: impl FnMut(Value)) {
        let Some(state) = self[node].state else { return };
        let virtuals = &self[state].virtuals;
        let slots = self.frames(Some(state)).flat_map(|frame| &frame.slots).map(|slot| slot.1);
        for value in slots.chain(virtuals.iter().flat_map(|object| &object.1).map(|field| field.1)) {
            if !virtuals.iter().any(|object| object.0 == value) {
                visit(value);
            }
        }
    }

    /// Visits a node's operands, and the values that its frame states need.
    pub fn for_each_input(&self, node: Value, mut visit: impl FnMut(Value)) {
        self[node].args.iter().copied().for_each(&mut visit);
        self.for_each_state_value(node, visit);
    }
}
