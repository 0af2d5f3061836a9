//! Decodes `StackMapTable` (JVMS 4.7.4).

use merapi_classfile::{Reader, opcode};

use crate::error::ensure;
use crate::frame::Frame;
use crate::method::Method;
use crate::types::Type;
use crate::{Fault, Verdict};

/// The declared frames, by ascending offset.
pub(crate) type StackMap<'a> = Vec<(usize, Frame<'a>)>;

fn malformed(problem: &str) -> Fault {
    Fault::format(format_args!("StackMapTable format error: {problem}"))
}

struct Decoder<'m, 'a, 'c, 'h> {
    method: &'m mut Method<'a, 'c, 'h>,
    reader: Reader<'a>,
}

pub(crate) fn decode<'a>(method: &mut Method<'a, '_, '_>, entry: &Frame<'a>) -> Verdict<StackMap<'a>> {
    let Some(bytes) = method.code.stack_map_table(&method.class.pool) else { return Ok(Vec::new()) };
    let mut decoder = Decoder { method, reader: Reader::new(bytes) };
    let mut frames = StackMap::new();
    for _ in 0..decoder.word()? {
        let (first_free, previous) = frames.last().map_or((0, entry), |(offset, frame)| (offset + 1, frame));
        let (delta, frame) = decoder.frame(previous)?;
        ensure!(decoder.method.is_instruction(first_free + delta), "StackMapTable error: bad offset");
        decoder.method.store(&frame)?;
        frames.push((first_free + delta, frame));
    }
    if decoder.reader.rest().is_empty() { Ok(frames) } else { Err(malformed("wrong attribute size")) }
}

impl<'a> Decoder<'_, 'a, '_, '_> {
    fn byte(&mut self) -> Verdict<u8> {
        self.reader.u8().map_err(|_| malformed("access beyond the end of attribute"))
    }

    fn word(&mut self) -> Verdict<u16> {
        Ok(u16::from_be_bytes([self.byte()?, self.byte()?]))
    }

    fn frame(&mut self, previous: &Frame<'a>) -> Verdict<(usize, Frame<'a>)> {
        let kind = self.byte()?;
        let delta = match kind {
            0..=127 => u16::from(kind % 64),
            128..=246 => return Err(malformed("reserved frame type")),
            _ => self.word()?,
        };
        let mut frame =
            Frame { locals: if kind == 255 { Vec::new() } else { previous.locals.clone() }, ..Frame::default() };
        match kind {
            64..=127 | 247 => self.append(1, &mut frame.stack)?,
            248..=250 => (kind..251).try_for_each(|_| chop(&mut frame.locals))?,
            252..=254 => self.append(u16::from(kind - 251), &mut frame.locals)?,
            255 => {
                for slots in [&mut frame.locals, &mut frame.stack] {
                    let count = self.word()?;
                    self.append(count, slots)?;
                }
            }
            _ => {}
        }
        let code = &self.method.code;
        if frame.locals.len() > code.max_locals.into() || frame.stack.len() > code.max_stack.into() {
            return Err(malformed("bad type array size"));
        }
        frame.this_uninitialized = frame.locals.iter().chain(&frame.stack).any(|slot| *slot == Type::UninitializedThis);
        Ok((delta.into(), frame))
    }

    fn append(&mut self, count: u16, slots: &mut Vec<Type<'a>>) -> Verdict {
        (0..count).try_for_each(|_| self.value().map(|value| value.append_to(slots)))
    }

    fn value(&mut self) -> Verdict<Type<'a>> {
        Ok(match self.byte()? {
            0 => Type::Top,
            1 => Type::Int,
            2 => Type::Float,
            3 => Type::Double,
            4 => Type::Long,
            5 => Type::Null,
            6 => Type::UninitializedThis,
            7 => {
                let index = self.word()?;
                Type::Reference(self.method.class_constant(index).map_err(|_| malformed("bad class index"))?)
            }
            8 => {
                let offset = self.word()?;
                let at = usize::from(offset);
                if !self.method.is_instruction(at) || self.method.code.bytes[at] != opcode::NEW {
                    return Err(malformed("bad offset for Uninitialized"));
                }
                Type::Uninitialized(offset)
            }
            _ => return Err(malformed("bad verification type")),
        })
    }
}

fn chop(locals: &mut Vec<Type<'_>>) -> Verdict {
    locals.pop().ok_or_else(|| malformed("bad chop"))?;
    locals.pop_if(|first_half| first_half.is_wide());
    Ok(())
}
