//! Parses and format-checks Java class files without copying.
//!
//! [`ClassFile::parse`] makes one structural pass. Attributes are decoded when they are asked for, and names stay
//! in modified UTF-8. No input makes an accessor panic. [`ClassFile::check_format`] is for untrusted classes.

pub mod access;
mod annotation;
mod attribute;
mod class;
mod code;
pub mod descriptor;
mod error;
mod format;
pub mod mutf8;
pub mod names;
pub mod opcode;
mod pool;
mod reader;
mod writer;

pub use annotation::{AnnotationTypes, renumber_annotations};
pub use attribute::{
    Attribute, Attributes, BootstrapMethod, EnclosingMethod, InnerClass, MethodParameter, RecordComponent,
};
pub use class::{ClassFile, Member, Version};
pub use code::{Code, ExceptionHandler, LineNumber, LocalVariable};
pub use descriptor::{BasicType, FieldType, MethodDescriptor};
pub use error::{Error, ErrorKind, Result};
pub use pool::{Constant, ConstantPool, DynamicRef, MemberRef, ReferenceKind, Tag};
pub use reader::{Reader, Record, Table};
pub use writer::{ClassWriter, Instructions};
