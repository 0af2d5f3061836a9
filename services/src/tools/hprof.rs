//! The records of an HPROF 1.0.2 file, whose ids have eight bytes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::time::SystemTime;

use merapi_classfile::BasicType;

/// The kinds of record.
#[derive(Clone, Copy)]
pub(super) enum Record {
    Text = 0x01,
    LoadClass = 0x02,
    Frame = 0x04,
    Trace = 0x05,
    HeapSegment = 0x1C,
    HeapEnd = 0x2C,
}

/// The kinds of item in the heap's segments.
#[derive(Clone, Copy)]
pub(super) enum Item {
    GlobalRoot = 0x01,
    FrameRoot = 0x03,
    ClassRoot = 0x05,
    ThreadRoot = 0x08,
    Class = 0x20,
    Instance = 0x21,
    ObjectArray = 0x22,
    PrimitiveArray = 0x23,
}

/// A record's length has 32 bits, and some readers take them as signed.
pub(super) const MOST_RECORD_BYTES: u64 = i32::MAX as u64;

/// A type's code, and the size of its values.
pub(super) fn type_of(ty: BasicType) -> (u8, usize) {
    match ty {
        BasicType::Boolean => (4, 1),
        BasicType::Char => (5, 2),
        BasicType::Float => (6, 4),
        BasicType::Double => (7, 8),
        BasicType::Byte => (8, 1),
        BasicType::Short => (9, 2),
        BasicType::Int => (10, 4),
        BasicType::Long => (11, 8),
        _ => (2, 8),
    }
}

/// Writes big-endian values. It keeps the first error for [`Self::finish`].
pub(super) struct Writer {
    file: BufWriter<File>,
    position: u64,
    /// Where the open segment's contents start.
    segment: Option<u64>,
    texts: HashMap<Vec<u8>, u64>,
    outcome: io::Result<()>,
}

impl Writer {
    pub(super) fn new(file: File) -> Self {
        let file = BufWriter::with_capacity(1 << 20, file);
        let mut writer = Self { file, position: 0, segment: None, texts: HashMap::new(), outcome: Ok(()) };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        writer.bytes(b"JAVA PROFILE 1.0.2\0").u32(8).id(now.as_millis() as u64);
        writer
    }

    #[inline]
    pub(super) fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.position += bytes.len() as u64;
        if self.outcome.is_ok() {
            self.outcome = self.file.write_all(bytes);
        }
        self
    }

    /// The low `size` bytes of `bits`.
    #[inline]
    pub(super) fn value(&mut self, bits: u64, size: usize) -> &mut Self {
        self.bytes(&bits.to_be_bytes()[8 - size..])
    }

    pub(super) fn u16(&mut self, value: usize) -> &mut Self {
        self.value(value as u64, 2)
    }

    pub(super) fn u32(&mut self, value: u32) -> &mut Self {
        self.value(value.into(), 4)
    }

    pub(super) fn id(&mut self, id: u64) -> &mut Self {
        self.value(id, 8)
    }

    /// Starts a record whose contents will have `length` bytes.
    pub(super) fn record(&mut self, kind: Record, length: usize) -> &mut Self {
        self.end_segment();
        self.bytes(&[kind as u8]).u32(0).u32(length as u32)
    }

    /// The id of a text. A new one is a record, and so must not come in the middle of another.
    pub(super) fn text(&mut self, text: &[u8]) -> u64 {
        self.texts.get(text).copied().unwrap_or_else(|| {
            let id = self.texts.len() as u64 + 1;
            self.texts.insert(text.to_vec(), id);
            self.record(Record::Text, 8 + text.len()).id(id).bytes(text);
            id
        })
    }

    /// Starts an item of the heap, which has `payload` bytes besides a few of its own.
    pub(super) fn item(&mut self, kind: Item, payload: usize) -> &mut Self {
        const USUAL_SEGMENT_BYTES: u64 = 64 << 20;
        if self.segment.is_none_or(|start| self.position - start + payload as u64 > USUAL_SEGMENT_BYTES) {
            self.record(Record::HeapSegment, 0);
            self.segment = Some(self.position);
        }
        self.bytes(&[kind as u8])
    }

    /// Fills in the length of the open segment.
    fn end_segment(&mut self) {
        if let Some(start) = self.segment.take().filter(|_| self.outcome.is_ok()) {
            let length = ((self.position - start) as u32).to_be_bytes();
            self.outcome = self.file.flush().and_then(|()| self.file.get_ref().write_all_at(&length, start - 4));
        }
    }

    /// Ends the file, and gives its size.
    pub(super) fn finish(mut self) -> io::Result<u64> {
        self.record(Record::HeapEnd, 0);
        self.outcome.and_then(|()| self.file.flush()).map(|()| self.position)
    }
}
