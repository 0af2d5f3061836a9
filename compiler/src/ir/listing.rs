//! The SSA form as text. Values and blocks are numbered in the order in which they are listed.

use std::fmt::{self, Display, Formatter};

use super::{Access, Graph, Op, Order, Place, Structure, Value};

struct Listing<'a> {
    graph: &'a Graph,
    structure: Structure,
    numbers: Vec<Option<usize>>,
}

impl Display for Access {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.place {
            _ if *self == Access::LOCK_DEPTH => write!(out, "locks")?,
            Place::Field(offset) => write!(out, "{:?} at {offset}", self.ty)?,
            place => write!(out, "{:?} {place:?}", self.ty)?,
        }
        if self.order == Order::Plain { Ok(()) } else { write!(out, ", {:?}", self.order) }
    }
}

impl Display for Op {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Op::Load(access) => write!(out, "Load({access})"),
            Op::Store(access) => write!(out, "Store({access})"),
            Op::Box(class, _) => write!(out, "Box({class})"),
            other => write!(out, "{other:?}"),
        }
    }
}

impl Listing<'_> {
    fn name(&self, value: Value) -> String {
        let value = self.graph.unrefined(value);
        match (self.graph[value].op, self.numbers[value.index()]) {
            (Op::Const(bits), _) => bits.to_string(),
            (Op::Object(number), _) => format!("object{number}"),
            (_, Some(number)) => format!("v{number}"),
            (_, None) => "unmade".to_owned(),
        }
    }

    fn write_node(&self, out: &mut Formatter<'_>, value: Value) -> fmt::Result {
        let node = &self.graph[value];
        match node.kind {
            Some(_) => write!(out, "  {} = {}", self.name(value), node.op)?,
            None => write!(out, "  {}", node.op)?,
        }
        node.args.iter().try_for_each(|&arg| write!(out, " {}", self.name(arg)))?;
        for frame in self.graph.frames(node.state) {
            write!(out, " [@{}", frame.at)?;
            frame.slots.iter().try_for_each(|slot| write!(out, " {}", self.name(slot.1)))?;
            write!(out, "]")?;
        }
        for (object, fields) in node.state.iter().flat_map(|&state| &self.graph[state].virtuals) {
            write!(out, " {{{}", self.graph[*object].op)?;
            fields.iter().try_for_each(|(access, value)| write!(out, "; {access} = {}", self.name(*value)))?;
            write!(out, "}}")?;
        }
        Ok(())
    }
}

impl Display for Graph {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut listing =
            Listing { graph: self, structure: Structure::new(self), numbers: vec![None; self.nodes.len()] };
        let nodes_of = |id: super::BlockId| {
            self[id].phis.iter().chain(&self[id].body).copied().filter(|&value| self[value].op != Op::Refine)
        };
        let results = listing.structure.order.iter().flat_map(|&id| nodes_of(id)).filter(|&it| self[it].kind.is_some());
        results.enumerate().for_each(|(number, value)| listing.numbers[value.index()] = Some(number));
        for (rank, &id) in listing.structure.order.iter().enumerate() {
            write!(out, "b{rank}:{}", if self[id].is_cold { " cold" } else { "" })?;
            for value in nodes_of(id) {
                writeln!(out)?;
                listing.write_node(out, value)?;
            }
            self[id].successors.iter().try_for_each(|&next| write!(out, " b{}", listing.structure.rank(next)))?;
            writeln!(out)?;
        }
        Ok(())
    }
}
