//! A file mapped read-only.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use memmap2::{Advice, Mmap, UncheckedAdvice};

/// A whole file's bytes. Like every JVM, Merapi relies on images, jars and archives not being rewritten while in use.
pub struct FileView(Mmap);

impl FileView {
    /// Maps `file`.
    pub fn of(file: &File) -> io::Result<FileView> {
        // SAFETY: such files are replaced rather than changed, as the type says.
        unsafe { Mmap::map(file) }.map(FileView)
    }

    /// Takes the pages from `start` on out of the process. Those that are read again come back from the page cache, a
    /// few at a time. A refusal only leaves the pages where they are.
    pub fn release_pages(&self, start: usize) {
        let _ = self.0.advise(Advice::NoHugePage);
        // SAFETY: the view has no changes of its own to lose, so it reads the same afterwards.
        let _ = unsafe { self.0.unchecked_advise_range(UncheckedAdvice::DontNeed, start, self.0[start..].len()) };
    }
}

impl AsRef<[u8]> for FileView {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
