//! Executable memory, and the way from an address in it to its code.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering::*};

use merapi_memory::{Mapping, PAGE_BYTES, Table};

use crate::code::{Compiled, CompiledFrame};
use crate::x86_64::{self, Stub};

/// Each method's code starts at a multiple of this.
const GRANULE: usize = 64;

/// One mapping for all code, so that any call within it is a near one. It starts with a jump to each stub.
pub(crate) struct CodeSpace {
    mapping: Mapping,
    used: AtomicUsize,
    /// For each granule, the address of its [`Compiled`].
    owners: Table<AtomicUsize>,
}

impl CodeSpace {
    pub fn new(bytes: usize) -> Result<CodeSpace, String> {
        let refused = |_| format!("Could not reserve {} KB of address space for compiled code", bytes >> 10);
        let mapping = Mapping::reserve(bytes, PAGE_BYTES).map_err(refused)?;
        let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        // SAFETY: the mapping is this space's own, and so far empty.
        if unsafe { libc::mprotect(mapping.span().start.as_ptr(), bytes, access) } != 0 {
            return Err(format!(
                "Could not make memory executable: {}; -Xint needs none",
                std::io::Error::last_os_error()
            ));
        }
        let space =
            CodeSpace { mapping, used: 0.into(), owners: Table::new(bytes.div_ceil(GRANULE)).map_err(refused)? };
        let jumps: Vec<u8> = Stub::ALL.iter().flat_map(|stub| x86_64::far_jump(stub.address())).collect();
        let start = space.allocate(jumps.len()).ok_or("The code cache is too small")?;
        // SAFETY: the bytes were just allocated.
        unsafe { space.write(start, &jumps) };
        Ok(space)
    }

    /// Where near calls of a stub go.
    pub fn stub(&self, stub: Stub) -> usize {
        self.mapping.span().start.0 + stub as usize * x86_64::FAR_JUMP_BYTES
    }

    /// Takes room for code, and for a patch at its very end.
    pub fn allocate(&self, bytes: usize) -> Option<usize> {
        let (span, bytes) = (self.mapping.span(), (bytes + x86_64::NEAR_CALL_BYTES).next_multiple_of(GRANULE));
        let start =
            self.used.fetch_update(Relaxed, Relaxed, |used| Some(used + bytes).filter(|&end| end <= span.bytes()));
        start.ok().map(|start| span.start.0 + start)
    }

    /// # Safety
    /// The place was allocated, and no thread runs it.
    pub unsafe fn write(&self, address: usize, bytes: &[u8]) {
        // SAFETY: as the caller's.
        unsafe { (address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }

    /// Makes the addresses of `code`, which is `bytes` long, lead to it.
    pub fn register(&self, code: &'static Compiled, bytes: usize) {
        let first = (code.address - self.mapping.span().start.0) / GRANULE;
        let owners = &self.owners[first..=first + bytes / GRANULE];
        owners.iter().for_each(|owner| owner.store(std::ptr::from_ref(code) as usize, Release));
    }

    /// The code that holds `address`.
    pub fn code_at(&self, address: usize) -> Option<&'static Compiled> {
        let owner = self.owners.get(address.wrapping_sub(self.mapping.span().start.0) / GRANULE)?;
        // SAFETY: only `register` writes the table.
        unsafe { (owner.load(Acquire) as *const Compiled).as_ref() }
    }

    /// The frame that a return address belongs to, unless that is outside compiled code.
    pub fn frame(&self, fp: usize, return_address: usize) -> Option<CompiledFrame> {
        let code = self.code_at(return_address)?;
        let position = code.tables.offsets.binary_search(&((return_address - code.address) as u32));
        Some(CompiledFrame {
            code,
            site: &code.tables.sites[position.expect("the VM sees a frame only at a site")],
            fp,
        })
    }
}
