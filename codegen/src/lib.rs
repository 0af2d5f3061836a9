//! Lowers SSA form to machine code with Cranelift, and owns that code.
