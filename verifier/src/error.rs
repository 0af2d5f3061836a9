//! Why a class failed verification.

use std::fmt::{self, Display};

use crate::LoadFailed;

/// A failed verification.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// A `VerifyError`, whose message names the method, the offset and the types.
    Verify(String),
    /// A `ClassFormatError`, in a table that only the verifier reads.
    Format(String),
    /// The hierarchy could not load a class.
    LoadFailed,
}

impl From<LoadFailed> for Error {
    fn from(_: LoadFailed) -> Self {
        Self::LoadFailed
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Verify(message) | Self::Format(message) => f.write_str(message),
            Self::LoadFailed => f.write_str("a class that verification needs could not be loaded"),
        }
    }
}

impl std::error::Error for Error {}

pub(crate) type Verdict<T = ()> = Result<T, Fault>;

/// An error that does not know its location yet. Boxed, so that verdicts stay small.
pub(crate) struct Fault(Box<Cause>);

enum Cause {
    Verify { problem: String, reason: Option<String> },
    Format(String),
    LoadFailed,
}

impl Fault {
    #[cold]
    pub(crate) fn new(problem: impl Display) -> Self {
        Self(Box::new(Cause::Verify { problem: problem.to_string(), reason: None }))
    }

    #[cold]
    pub(crate) fn because(problem: impl Display, reason: impl Display) -> Self {
        Self(Box::new(Cause::Verify { problem: problem.to_string(), reason: Some(reason.to_string()) }))
    }

    #[cold]
    pub(crate) fn format(problem: impl Display) -> Self {
        Self(Box::new(Cause::Format(problem.to_string())))
    }

    pub(crate) fn into_error(self, location: &str) -> Error {
        match *self.0 {
            Cause::Verify { problem, reason } => {
                let reason = reason.map(|reason| format!("  Reason:\n    {reason}\n")).unwrap_or_default();
                Error::Verify(format!("{problem}\nException Details:\n  Location:\n    {location}\n{reason}"))
            }
            Cause::Format(problem) => Error::Format(format!("{problem} in method {location}")),
            Cause::LoadFailed => Error::LoadFailed,
        }
    }
}

impl From<LoadFailed> for Fault {
    fn from(_: LoadFailed) -> Self {
        Self(Box::new(Cause::LoadFailed))
    }
}

/// An instruction's operand names no constant of the right kind.
impl From<merapi_classfile::Error> for Fault {
    fn from(_: merapi_classfile::Error) -> Self {
        Self::new("Illegal constant pool index or type")
    }
}

/// Fails with a `VerifyError` unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($problem:tt)+) => {
        if !$condition {
            return Err($crate::Fault::new(format_args!($($problem)+)));
        }
    };
}
pub(crate) use ensure;
