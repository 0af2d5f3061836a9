//! Translates stack bytecode to Merapi's register form.
//!
//! The register form is the one description of a method: the interpreter runs it, the compiler reads it, and a frame
//! state is (instruction, live slots) in every tier. A frame is a row of 4-byte slots: the locals (arguments first),
//! the lock object of a synchronized method, then temporaries. `long` and `double` take two slots.

mod code;
mod error;
mod instr;
mod listing;
mod liveness;
mod pool;
#[cfg(test)]
mod tests;
mod translate;

pub use code::{Code, Handler, Keys, SwitchTable};
pub use error::Error;
pub use instr::{BinaryOp, Cond, Conversion, Index, Instr, InvokeKind, Kind, Operand, Slot, Type};
pub use liveness::{Liveness, RootMap};
use pool::parse_signature;
pub use pool::{Loadable, Pool};
pub use translate::{ExceptionRange, Source, translate, translate_method};
