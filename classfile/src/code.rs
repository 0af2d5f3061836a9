//! The `Code` attribute and the attributes inside it (JVMS 4.7.3).

use crate::reader::record;
use crate::{Attributes, ConstantPool, Reader, Record, Result, Table};

record! {
    /// An entry of the exception table.
    ExceptionHandler {
        /// The first offset covered.
        start_pc = 0,
        /// The first offset no longer covered.
        end_pc = 1,
        /// Where the handler starts.
        handler_pc = 2,
        /// The caught class's `Class` index, or 0 for any.
        catch_type = 3,
    }
}

record! {
    /// An entry of `LineNumberTable`.
    LineNumber {
        /// Where the line's code starts.
        start_pc = 0,
        /// The line in the source file.
        line = 1,
    }
}

record! {
    /// An entry of `LocalVariableTable` or `LocalVariableTypeTable`.
    LocalVariable {
        /// Where the variable's scope starts.
        start_pc = 0,
        /// The length of its scope.
        length = 1,
        /// The name's `Utf8` index.
        name = 2,
        /// The `Utf8` index of the descriptor, or of the generic signature.
        descriptor = 3,
        /// The local slot.
        slot = 4,
    }
}

/// A method's body.
#[derive(Clone, Debug)]
pub struct Code<'a> {
    /// The deepest the operand stack gets, in slots.
    pub max_stack: u16,
    /// The number of local slots, parameters included.
    pub max_locals: u16,
    /// The instructions.
    pub bytes: &'a [u8],
    /// The handlers, in the order in which they are tried.
    pub exception_table: Table<'a, ExceptionHandler>,
    /// The attributes, not yet decoded.
    pub attributes: Attributes<'a>,
}

impl<'a> Code<'a> {
    pub(crate) fn parse(reader: &mut Reader<'a>) -> Result<Self> {
        let (max_stack, max_locals, length) = (reader.u16()?, reader.u16()?, reader.u32()?);
        Ok(Self {
            max_stack,
            max_locals,
            bytes: reader.take(length as usize)?,
            exception_table: reader.table()?,
            attributes: Attributes::parse(reader)?,
        })
    }

    fn entries<T: Record>(&self, pool: &ConstantPool<'a>, name: &'static str) -> impl Iterator<Item = T> {
        self.attributes.named(pool, name).flat_map(|bytes| Reader::new(bytes).table().unwrap_or_default())
    }

    /// The entries of every `LineNumberTable`, in no particular order.
    pub fn line_numbers(&self, pool: &ConstantPool<'a>) -> impl Iterator<Item = LineNumber> {
        self.entries(pool, "LineNumberTable")
    }

    /// The source line of the instruction at `offset`.
    pub fn line_at(&self, pool: &ConstantPool<'a>, offset: u16) -> Option<u16> {
        let mut nearest: Option<LineNumber> = None;
        for entry in self.line_numbers(pool) {
            if entry.start_pc == offset {
                return Some(entry.line);
            }
            if entry.start_pc < offset && nearest.is_none_or(|best| entry.start_pc >= best.start_pc) {
                nearest = Some(entry);
            }
        }
        nearest.map(|entry| entry.line)
    }

    /// The entries of every `LocalVariableTable`.
    pub fn local_variables(&self, pool: &ConstantPool<'a>) -> impl Iterator<Item = LocalVariable> {
        self.entries(pool, "LocalVariableTable")
    }

    /// The contents of `StackMapTable`.
    pub fn stack_map_table(&self, pool: &ConstantPool<'a>) -> Option<&'a [u8]> {
        self.attributes.find(pool, "StackMapTable")
    }
}
