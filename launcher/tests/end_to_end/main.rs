//! Runs the `merapi` command on Java programs.

mod cache;
mod collectors;
mod command_line;
mod extensions;
mod harness;
mod mutants;
mod passes;
mod programs;
mod soak;
mod tiers;
