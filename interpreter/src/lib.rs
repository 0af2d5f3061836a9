//! A threaded interpreter over the register form.
//!
//! Each instruction becomes one [`op::Op`], at the same index, which holds the address of its handler. A handler does
//! the usual case of one, two or three neighbouring instructions and jumps to the next handler. For all else it returns
//! to the driver, which is ordinary Rust: that resolves, allocates, throws and calls out, and then goes back in.

mod driver;
mod entry;
mod op;
mod opcode;
mod quicken;
mod slow;
mod steps;
mod threading;

pub use driver::Interpreter;
