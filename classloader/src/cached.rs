//! What the start-up cache holds for one class file, whichever loader defines it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use merapi_archive::{Cache, Key, Section, append, decode};
use merapi_bytecode::Code;
use merapi_classfile::ClassFile;

use crate::{Method, MethodRef};

const POOL_INDICES: Section = "constant-pool indices";
const FORMAT_CHECKS: Section = "format checks";
const VERIFICATIONS: Section = "verifications";
/// For each method where its register form ends, then those forms. One that was never translated is empty.
const REGISTER_FORMS: Section = "classes in register form";

/// A class file's place in the cache. What is new stays here until the program ends, and so goes if the class does.
pub struct CachedFile {
    cache: &'static Cache,
    /// The hash of the file's bytes.
    pub key: Key,
    register_forms: OnceLock<Option<&'static [u8]>>,
    has_new_index: AtomicBool,
    has_new_forms: AtomicBool,
    has_new_format_check: AtomicBool,
    new_verification: OnceLock<Vec<u8>>,
}

impl CachedFile {
    /// The place of the class file whose bytes hash to `key`.
    pub fn new(cache: &'static Cache, key: Key) -> CachedFile {
        CachedFile {
            cache,
            key,
            register_forms: OnceLock::new(),
            has_new_index: AtomicBool::new(false),
            has_new_forms: AtomicBool::new(false),
            has_new_format_check: AtomicBool::new(false),
            new_verification: OnceLock::new(),
        }
    }

    /// Parses the file, whose bytes these are.
    pub fn parse(&self, bytes: &'static [u8]) -> merapi_classfile::Result<ClassFile<'static>> {
        let index = self.cache.get(POOL_INDICES, self.key);
        self.has_new_index.store(index.is_none(), Relaxed);
        ClassFile::parse_indexed(bytes, index)
    }

    /// Runs the format check, unless these bytes have passed it before.
    pub fn check_format_once<E>(&self, check: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        if self.cache.get(FORMAT_CHECKS, self.key).is_none() {
            check()?;
            self.has_new_format_check.store(true, Relaxed);
        }
        Ok(())
    }

    /// What [`CachedFile::set_verification`] was given in an earlier run.
    pub fn verification(&self) -> Option<&'static [u8]> {
        self.cache.get(VERIFICATIONS, self.key)
    }

    /// Records on what terms the class verifies.
    pub fn set_verification(&self, terms: Vec<u8>) {
        self.new_verification.get_or_init(|| terms);
    }

    fn stored_form(&self, method: &Method) -> Option<&'static [u8]> {
        let piece = (*self.register_forms.get_or_init(|| self.cache.get(REGISTER_FORMS, self.key)))?;
        let (ends, forms) = piece.split_at_checked(method.pool.file.methods.len() * size_of::<u32>())?;
        let end = |index: usize| u32::from_le_bytes(ends.as_chunks().0[index]) as usize;
        let index = usize::from(method.index);
        forms.get(index.checked_sub(1).map_or(0, end)..end(index)).filter(|form| !form.is_empty())
    }

    pub(crate) fn register_form(&self, method: &Method) -> Option<Code> {
        let code = self.stored_form(method).and_then(|mut form| decode(&mut form));
        self.has_new_forms.fetch_or(code.is_none(), Relaxed);
        code
    }

    /// Gives the cache what this run has found out about `file`, whose methods are `methods`.
    pub fn store(&self, file: &ClassFile<'_>, methods: &'static [Method]) {
        if self.has_new_index.load(Relaxed) {
            self.cache.put(POOL_INDICES, self.key, file.pool.index().to_vec());
        }
        if self.has_new_format_check.load(Relaxed) {
            self.cache.put(FORMAT_CHECKS, self.key, Vec::new());
        }
        if let Some(terms) = self.new_verification.get() {
            self.cache.put(VERIFICATIONS, self.key, terms.clone());
        }
        if self.has_new_forms.load(Relaxed) {
            self.cache.put(REGISTER_FORMS, self.key, self.encode_forms(methods.iter()));
        }
    }

    fn encode_forms(&self, methods: impl Iterator<Item = MethodRef>) -> Vec<u8> {
        let (mut ends, mut forms) = (Vec::new(), Vec::new());
        for method in methods {
            match (self.stored_form(method), method.translated()) {
                (Some(form), _) => forms.extend_from_slice(form),
                (None, Some(code)) => append(&mut forms, code),
                (None, None) => {}
            }
            append(&mut ends, &(forms.len() as u32));
        }
        [ends, forms].concat()
    }
}
