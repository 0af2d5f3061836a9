//! Why a class file was refused.

use std::fmt;

/// The result of reading a class file.
pub type Result<T> = std::result::Result<T, Error>;

/// The Java error that a refusal becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// `ClassFormatError`.
    Format,
    /// `UnsupportedClassVersionError`.
    UnsupportedVersion,
    /// `NoClassDefFoundError`: the file describes a module.
    NotAClass,
}

/// A refused class file. Boxed, so that results stay small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

/// Stands in a message for the class's name, which the reader may not have reached yet.
const CLASS_NAME: &str = "\u{1}";

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new((kind, message.into())))
    }

    /// A `ClassFormatError` whose message ends by naming the class file.
    #[cold]
    pub fn format(problem: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Format, format!("{problem} in class file {CLASS_NAME}"))
    }

    /// An error whose message has the class's name between `before` and `after`.
    #[cold]
    pub(crate) fn around_class(kind: ErrorKind, before: impl fmt::Display, after: impl fmt::Display) -> Self {
        Self::new(kind, format!("{before}{CLASS_NAME}{after}"))
    }

    #[cold]
    pub(crate) fn truncated() -> Self {
        Self::new(ErrorKind::Format, "Truncated class file")
    }

    /// Which Java error this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// The internal name of the Java error's class.
    pub fn java_class(&self) -> &'static str {
        match self.kind() {
            ErrorKind::Format => "java/lang/ClassFormatError",
            ErrorKind::UnsupportedVersion => "java/lang/UnsupportedClassVersionError",
            ErrorKind::NotAClass => "java/lang/NoClassDefFoundError",
        }
    }

    /// The Java error's message, for the class that was expected to be named `class_name`.
    pub fn message(&self, class_name: &str) -> String {
        self.0.1.replace(CLASS_NAME, class_name)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message("<Unknown>"))
    }
}

impl std::error::Error for Error {}
