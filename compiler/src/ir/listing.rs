//! The SSA form as text.

use std::fmt::{self, Display, Formatter};

use super::{Graph, Op, Structure, Value};

impl Graph {
    fn write_operand(&self, out: &mut Formatter<'_>, value: Value) -> fmt::Result {
        match self[value].op {
            Op::Const(bits) => write!(out, " {bits}"),
            Op::Object(number) => write!(out, " object{number}"),
            _ => write!(out, " v{}", value.0),
        }
    }
}

impl Display for Graph {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for id in Structure::new(self).order {
            let block = &self[id];
            writeln!(out, "b{}:{}", id.0, if block.is_cold { " cold" } else { "" })?;
            for &value in block.phis.iter().chain(&block.body) {
                let node = &self[value];
                match node.kind {
                    Some(_) => write!(out, "  v{} = {:?}", value.0, node.op)?,
                    None => write!(out, "  {:?}", node.op)?,
                }
                node.args.iter().try_for_each(|&arg| self.write_operand(out, arg))?;
                for frame in self.frames(node.state) {
                    write!(out, " [@{}", frame.at)?;
                    frame.slots.iter().try_for_each(|slot| self.write_operand(out, slot.1))?;
                    write!(out, "]")?;
                }
                if block.body.last() == Some(&value) {
                    block.successors.iter().try_for_each(|successor| write!(out, " b{}", successor.0))?;
                }
                writeln!(out)?;
            }
        }
        Ok(())
    }
}
