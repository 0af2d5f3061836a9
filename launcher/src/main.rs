//! The `merapi` command.

fn main() {}
