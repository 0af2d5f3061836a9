//! Why the VM did not start.

use std::fmt;

/// The result of setting a VM up.
pub type Result<T> = std::result::Result<T, LaunchError>;

/// A message for the user that names the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchError(String);

impl LaunchError {
    /// An error with this message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }
}

impl fmt::Display for LaunchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for LaunchError {}

impl From<std::io::Error> for LaunchError {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

/// Returns a [`LaunchError`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::LaunchError::new(format_args!($($message)+)))
    };
}
pub(crate) use refuse;
