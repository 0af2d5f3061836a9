//! Bytecode verification by stack maps and by inference.
