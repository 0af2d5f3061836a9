//! Runs the `merapi` command on Java programs.

mod command_line;
mod harness;
mod programs;
