//! Runs the `merapi` command on Java programs.

mod collectors;
mod command_line;
mod extensions;
mod harness;
mod passes;
mod programs;
mod tiers;
