//! Big-endian reading with bounds checks.

use std::marker::PhantomData;

use crate::{Error, Result};

/// A cursor over class-file bytes. Reading past the end is a "Truncated class file" error.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    /// Starts at the first of `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    /// The bytes not yet read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Reads `length` bytes.
    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let (head, rest) = self.rest.split_at_checked(length).ok_or_else(Error::truncated)?;
        self.rest = rest;
        Ok(head)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (head, rest) = self.rest.split_first_chunk().ok_or_else(Error::truncated)?;
        self.rest = rest;
        Ok(*head)
    }

    /// Reads a `u1`.
    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    /// Reads a `u2`.
    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    /// Reads a `u4`.
    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub(crate) fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// Reads a `u2` count and that many records.
    #[inline]
    pub fn table<T: Record>(&mut self) -> Result<Table<'a, T>> {
        let count = self.u16()?;
        self.records(count.into())
    }

    /// Reads a `u1` count and that many records.
    pub(crate) fn short_table<T: Record>(&mut self) -> Result<Table<'a, T>> {
        let count = self.u8()?;
        self.records(count.into())
    }

    #[inline]
    fn records<T: Record>(&mut self, count: usize) -> Result<Table<'a, T>> {
        Ok(Table { bytes: self.take(count * T::WORDS * 2)?, record: PhantomData })
    }
}

/// A fixed-size entry of a [`Table`], made of `u2` words.
pub trait Record {
    /// How many words one entry has.
    const WORDS: usize;

    /// Builds the entry from its words.
    fn from_words(word: impl Fn(usize) -> u16) -> Self;
}

impl Record for u16 {
    const WORDS: usize = 1;

    #[inline]
    fn from_words(word: impl Fn(usize) -> u16) -> Self {
        word(0)
    }
}

/// Fixed-size records, decoded as they are iterated. Cloning is free.
#[derive(Clone, Debug)]
pub struct Table<'a, T> {
    bytes: &'a [u8],
    record: PhantomData<T>,
}

impl<T: Record> Table<'_, T> {
    /// The record at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Option<T> {
        let entry = self.bytes.chunks_exact(T::WORDS * 2).nth(index)?;
        Some(T::from_words(|word| u16::from_be_bytes([entry[word * 2], entry[word * 2 + 1]])))
    }

    /// Whether no record is left.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }
}

impl<T> Default for Table<'_, T> {
    fn default() -> Self {
        Self { bytes: &[], record: PhantomData }
    }
}

impl<T: Record> Iterator for Table<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let first = self.get(0)?;
        self.bytes = &self.bytes[T::WORDS * 2..];
        Some(first)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let length = self.bytes.len() / (T::WORDS * 2);
        (length, Some(length))
    }
}

impl<T: Record> ExactSizeIterator for Table<'_, T> {}

/// Declares a [`Record`] whose fields are its words, in order.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: u16,)+
        }

        impl $crate::Record for $name {
            const WORDS: usize = [$($word),+].len();

            #[inline]
            fn from_words(word: impl Fn(usize) -> u16) -> Self {
                Self { $($field: word($word),)+ }
            }
        }
    };
}
pub(crate) use record;
