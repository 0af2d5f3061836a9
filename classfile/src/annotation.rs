//! Finds which annotations are present, and which constants they use (JVMS 4.7.16). The class library decodes them.

use smallvec::{SmallVec, smallvec};

use crate::{ConstantPool, Reader};

/// The descriptors of a table's annotations. A malformed annotation ends the iteration, as the VM must ignore it.
#[derive(Debug)]
pub struct AnnotationTypes<'a, 'p> {
    pool: &'p ConstantPool<'a>,
    reader: Reader<'a>,
    remaining: u16,
}

impl<'a, 'p> AnnotationTypes<'a, 'p> {
    pub(crate) fn new(pool: &'p ConstantPool<'a>, table: Option<&'a [u8]>) -> Self {
        let mut reader = Reader::new(table.unwrap_or(&[0, 0]));
        Self { pool, remaining: reader.u16().unwrap_or(0), reader }
    }

    fn read_annotation(&mut self) -> Option<&'a [u8]> {
        let descriptor = self.pool.utf8(self.reader.u16().ok()?).ok()?;
        let pairs = self.reader.u16().ok()?;
        read_values(&mut self.reader, (pairs, true), &mut |reader| reader.u16().ok().map(drop))?;
        Some(descriptor)
    }
}

impl<'a> Iterator for AnnotationTypes<'a, '_> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        self.remaining = self.remaining.checked_sub(1)?;
        let descriptor = self.read_annotation();
        if descriptor.is_none() {
            self.remaining = 0;
        }
        descriptor
    }
}

/// Reads one index into the constant pool.
type ReadIndex<'f> = dyn FnMut(&mut Reader<'_>) -> Option<()> + 'f;

/// Reads a number of element values, each with a name or without. Iterative, since a file may nest them to any depth.
fn read_values(reader: &mut Reader<'_>, values: (u16, bool), index: &mut ReadIndex<'_>) -> Option<()> {
    let mut open: SmallVec<[(u16, bool); 4]> = smallvec![values];
    while let Some((remaining, is_named)) = open.pop() {
        if remaining == 0 {
            continue;
        }
        open.push((remaining - 1, is_named));
        if is_named {
            index(reader)?;
        }
        match reader.u8().ok()? {
            b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z' | b's' | b'c' => index(reader)?,
            b'e' => (0..2).try_for_each(|_| index(reader))?,
            b'[' => open.push((reader.u16().ok()?, false)),
            b'@' => {
                index(reader)?;
                open.push((reader.u16().ok()?, true));
            }
            _ => return None,
        }
    }
    Some(())
}

/// Skips what says where in a type an annotation stands, outside code (JVMS 4.7.20).
fn skip_type_target(reader: &mut Reader<'_>) -> Option<()> {
    let target_bytes = match reader.u8().ok()? {
        0x13..=0x15 => 0,
        0x00 | 0x01 | 0x16 => 1,
        0x10..=0x12 | 0x17 => 2,
        _ => return None,
    };
    reader.take(target_bytes).ok()?;
    let path_steps = reader.u8().ok()?;
    reader.take(usize::from(path_steps) * 2).ok().map(drop)
}

/// The contents of an `attribute` that holds annotations or a default value, with each index into the constant pool
/// replaced. `None` if it is malformed, or `renumber` fails.
pub fn renumber_annotations(
    attribute: &str,
    bytes: &[u8],
    mut renumber: impl FnMut(u16) -> Option<u16>,
) -> Option<Vec<u8>> {
    let (mut reader, mut result) = (Reader::new(bytes), bytes.to_vec());
    let mut index = |reader: &mut Reader<'_>| {
        let (at, number) = (bytes.len() - reader.rest().len(), renumber(reader.u16().ok()?)?);
        result[at..at + 2].copy_from_slice(&number.to_be_bytes());
        Some(())
    };
    let tables = match attribute {
        "AnnotationDefault" => return read_values(&mut reader, (1, false), &mut index).map(|()| result),
        "RuntimeVisibleParameterAnnotations" => reader.u8().ok()?,
        _ => 1,
    };
    for _ in 0..tables {
        for _ in 0..reader.u16().ok()? {
            if attribute == "RuntimeVisibleTypeAnnotations" {
                skip_type_target(&mut reader)?;
            }
            index(&mut reader)?;
            let pairs = reader.u16().ok()?;
            read_values(&mut reader, (pairs, true), &mut index)?;
        }
    }
    Some(result)
}
