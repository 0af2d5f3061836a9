//! Finds which annotations are present (JVMS 4.7.16). The class library decodes their values.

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
        skip_elements(&mut self.reader)?;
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

/// Skips an annotation's name-value pairs. Iterative, since a file may nest values to any depth.
fn skip_elements(reader: &mut Reader<'_>) -> Option<()> {
    // The values left in each open annotation or array, and the size of the name before each of them.
    let mut open: SmallVec<[(u16, usize); 4]> = smallvec![(reader.u16().ok()?, 2)];
    while let Some((remaining, name_size)) = open.pop() {
        if remaining == 0 {
            continue;
        }
        open.push((remaining - 1, name_size));
        reader.take(name_size).ok()?;
        match reader.u8().ok()? {
            b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z' | b's' | b'c' => _ = reader.take(2).ok()?,
            b'e' => _ = reader.take(4).ok()?,
            b'[' => open.push((reader.u16().ok()?, 0)),
            b'@' => {
                reader.take(2).ok()?;
                open.push((reader.u16().ok()?, 2));
            }
            _ => return None,
        }
    }
    Some(())
}
