//! Runs the `merapi` command on Java programs.

mod command_line;
mod extensions;
mod harness;
mod programs;
