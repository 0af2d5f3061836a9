//! Making, reading and interning strings.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ahash::RandomState;
use dashmap::DashMap;
use merapi_classfile::mutf8;
use smallvec::SmallVec;

use crate::{Handle, Obj, Result, Root, Thread, Weak};

const LATIN1: u8 = 0;
const UTF16: u8 = 1;
const FIRST_PURGE: usize = 8192;

/// The interned strings, by a hash of their contents.
pub(crate) struct StringTable {
    entries: DashMap<u64, SmallVec<[Weak; 1]>, RandomState>,
    /// Counts down to the next removal of cleared entries, which comes when the table has doubled.
    until_purge: AtomicUsize,
}

impl Default for StringTable {
    fn default() -> StringTable {
        StringTable { entries: DashMap::default(), until_purge: AtomicUsize::new(FIRST_PURGE) }
    }
}

impl StringTable {
    fn hash(&self, coder: u8, bytes: &[u8]) -> u64 {
        self.entries.hasher().hash_one((coder, bytes))
    }

    fn count_insertion(&self) {
        if self.until_purge.fetch_sub(1, Relaxed) == 1 {
            self.entries.retain(|_, strings| {
                strings.retain(|string| !string.is_cleared());
                !strings.is_empty()
            });
            self.until_purge.store(self.entries.len().max(FIRST_PURGE), Relaxed);
        }
    }
}

/// A string's `coder` and `value`. The library requires Latin-1 wherever that is enough.
fn encode(units: impl Iterator<Item = u16> + Clone) -> (u8, Vec<u8>) {
    if units.clone().all(|unit| unit <= 0xFF) {
        (LATIN1, units.map(|unit| unit as u8).collect())
    } else {
        (UTF16, units.flat_map(u16::to_ne_bytes).collect())
    }
}

impl Thread {
    /// Makes a string of Rust text.
    pub fn new_string(&mut self, text: &str) -> Result<Handle> {
        if text.is_ascii() {
            self.new_string_latin1(text.as_bytes())
        } else {
            self.new_string_utf16(text.encode_utf16())
        }
    }

    /// Makes a string of modified UTF-8.
    pub fn new_string_mutf8(&mut self, text: &[u8]) -> Result<Handle> {
        if text.is_ascii() { self.new_string_latin1(text) } else { self.new_string_utf16(mutf8::decode(text)) }
    }

    /// Makes a string of Latin-1 bytes.
    pub fn new_string_latin1(&mut self, text: &[u8]) -> Result<Handle> {
        self.new_encoded_string(LATIN1, text)
    }

    /// Makes a string of UTF-16 units.
    pub fn new_string_utf16(&mut self, units: impl Iterator<Item = u16> + Clone) -> Result<Handle> {
        let (coder, bytes) = encode(units);
        self.new_encoded_string(coder, &bytes)
    }

    pub(crate) fn new_encoded_string(&mut self, coder: u8, bytes: &[u8]) -> Result<Handle> {
        let known = self.known();
        let (value, string) = (self.new_array_from(bytes)?, self.allocate(known.string)?);
        self.get(&string).set_ref(known.string_value, self.get(&value));
        self.get(&string).set(known.string_coder, coder);
        Ok(string)
    }

    /// The interned string of this modified UTF-8.
    pub fn intern_mutf8(&mut self, text: &[u8]) -> Result<Handle> {
        let decoded = (!text.is_ascii()).then(|| encode(mutf8::decode(text)));
        let (coder, bytes) = decoded.as_ref().map_or((LATIN1, text), |(coder, bytes)| (*coder, bytes));
        self.intern_encoded(coder, bytes)
    }

    fn interned(&self, coder: u8, bytes: &[u8]) -> Option<Obj<'_>> {
        let table = &self.vm().strings;
        table.entries.get(&table.hash(coder, bytes)).and_then(|strings| self.find_string(&strings, coder, bytes))
    }

    pub(crate) fn is_interned(&self, string: Obj<'_>) -> bool {
        let (coder, bytes) = string.string_contents();
        self.interned(coder, bytes) == Some(string)
    }

    pub(crate) fn intern_encoded(&mut self, coder: u8, bytes: &[u8]) -> Result<Handle> {
        if let Some(string) = self.interned(coder, bytes) {
            return Ok(string.handle());
        }
        let string = self.new_encoded_string(coder, bytes)?;
        Ok(self.intern(&string).handle())
    }

    /// `String.intern`.
    pub fn intern(&self, string: &Root) -> Obj<'_> {
        let (table, string) = (&self.vm().strings, self.get(string));
        let (coder, bytes) = string.string_contents();
        let mut strings = table.entries.entry(table.hash(coder, bytes)).or_default();
        self.find_string(&strings, coder, bytes).unwrap_or_else(move || {
            strings.retain(|string| !string.is_cleared());
            strings.push(Weak::new(string));
            drop(strings);
            table.count_insertion();
            string
        })
    }

    fn find_string(&self, candidates: &[Weak], coder: u8, bytes: &[u8]) -> Option<Obj<'_>> {
        candidates
            .iter()
            .filter_map(|string| string.get(self))
            .find(|string| string.string_contents() == (coder, bytes))
    }
}

impl<'t> Obj<'t> {
    /// A string's `coder`, 0 for Latin-1 and 1 for UTF-16, and the bytes of its `value`.
    #[inline]
    pub fn string_contents(self) -> (u8, &'t [u8]) {
        let known = self.thread().known();
        (self.get(known.string_coder), self.get_ref(known.string_value).map_or(&[][..], Obj::elements))
    }

    /// A string's UTF-16 units.
    pub fn string_units(self) -> impl ExactSizeIterator<Item = u16> + Clone + 't {
        let (coder, bytes) = self.string_contents();
        let unit =
            |bytes: &[u8]| if let [low, high] = *bytes { u16::from_ne_bytes([low, high]) } else { bytes[0].into() };
        bytes.chunks_exact(if coder == LATIN1 { 1 } else { 2 }).map(unit)
    }

    /// A string as Rust text, with U+FFFD for a lone surrogate.
    pub fn to_rust_string(self) -> String {
        char::decode_utf16(self.string_units()).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }

    /// A string as modified UTF-8.
    pub fn to_mutf8(self) -> Vec<u8> {
        mutf8::encode(self.string_units())
    }
}
