//! Runs the `merapi` command on Java programs.

mod cache;
mod code_cache;
mod collectors;
mod command_line;
mod extensions;
mod harness;
mod heap_dumps;
mod home;
mod mutants;
mod passes;
mod programs;
mod reports;
mod soak;
mod tiers;
mod tools;
