//! The register form as text.

use std::fmt::{self, Display, Formatter};

use crate::{Code, Instr, Operand};

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Operand::Slot(slot) => write!(f, "s{slot}"),
            Operand::Imm(value) => write!(f, "{value}"),
        }
    }
}

impl Display for Instr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some((dst, _)) = self.result() {
            write!(f, "s{dst} = ")?;
        }
        match *self {
            Instr::Move { kind, src, .. } => write!(f, "{kind:?} s{src}"),
            Instr::Const { kind, bits, .. } => write!(f, "{kind:?} {bits}"),
            Instr::LoadConstant { index, .. } => write!(f, "constant #{index}"),
            Instr::LoadOwnMirror { .. } => write!(f, "own mirror"),
            Instr::Binary { op, kind, a, b, .. } => write!(f, "{op:?}.{kind:?} s{a}, {b}"),
            Instr::Negate { kind, src, .. } => write!(f, "Negate.{kind:?} s{src}"),
            Instr::Convert { op, src, .. } => write!(f, "{op:?} s{src}"),
            Instr::Compare { kind, unordered, a, b, .. } => write!(f, "Compare.{kind:?} s{a}, s{b} else {unordered}"),
            Instr::Branch { cond, kind, a, b, target } => write!(f, "if {cond:?}.{kind:?} s{a}, {b} goto {target}"),
            Instr::Jump { target } => write!(f, "goto {target}"),
            Instr::Switch { key, .. } => write!(f, "switch s{key}"),
            Instr::Return { kind, value } => write!(f, "return {kind:?} {value}"),
            Instr::ReturnVoid => write!(f, "return"),
            Instr::Throw { exception } => write!(f, "throw s{exception}"),
            Instr::ArrayLength { array, .. } => write!(f, "s{array}.length"),
            Instr::ArrayLoad { ty, array, at, .. } => write!(f, "{ty:?} s{array}[s{at}]"),
            Instr::ArrayStore { ty, array, at, value } => write!(f, "s{array}[s{at}] = {ty:?} {value}"),
            Instr::GetField { ty, object, index, .. } => write!(f, "{ty:?} s{object}.#{index}"),
            Instr::PutField { ty, object, value, index } => write!(f, "s{object}.#{index} = {ty:?} {value}"),
            Instr::GetStatic { ty, index, .. } => write!(f, "{ty:?} static #{index}"),
            Instr::PutStatic { ty, value, index } => write!(f, "static #{index} = {ty:?} {value}"),
            Instr::Invoke { kind, index, args, arg_slots, .. } => {
                write!(f, "call {kind:?} #{index} with {arg_slots} from s{args}")
            }
            Instr::New { class, .. } => write!(f, "new #{class}"),
            Instr::NewArray { ty, length, .. } => write!(f, "new {ty:?}[s{length}]"),
            Instr::NewObjectArray { class, length, .. } => write!(f, "new #{class}[s{length}]"),
            Instr::NewMultiArray { class, lengths, dimensions, .. } => {
                write!(f, "new #{class} with {dimensions} from s{lengths}")
            }
            Instr::CheckCast { object, class } => write!(f, "cast s{object} to #{class}"),
            Instr::InstanceOf { object, class, .. } => write!(f, "s{object} instanceof #{class}"),
            Instr::MonitorEnter { object } => write!(f, "lock s{object}"),
            Instr::MonitorExit { object } => write!(f, "unlock s{object}"),
        }
    }
}

impl Display for Code {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (at, instr) in self.instrs.iter().enumerate() {
            write!(f, "{at}: {instr}")?;
            if let Instr::Switch { table, .. } = *instr {
                let table = self.switch(table);
                table.cases().try_for_each(|(key, target)| write!(f, ", {key} goto {target}"))?;
                write!(f, ", else goto {}", table.default)?;
            }
            writeln!(f)?;
        }
        self.handlers.iter().try_for_each(|h| {
            writeln!(f, "catch #{} in {}..{} into s{} goto {}", h.class, h.start, h.end, h.slot, h.target)
        })
    }
}
