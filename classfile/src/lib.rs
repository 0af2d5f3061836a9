//! Parses and format-checks Java class files without copying.
