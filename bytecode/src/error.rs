//! Why a method could not be translated.

use std::fmt;

/// Malformed or oversized code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    /// The bytecode index at which the fault was found.
    pub bci: usize,
    /// What is wrong there.
    pub reason: &'static str,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at bytecode index {}", self.reason, self.bci)
    }
}

impl std::error::Error for Error {}
