//! Executable memory, and the way from an address in it to its code.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::*};

use merapi_memory::Table;
use parking_lot::Mutex;

use crate::code::{Compiled, CompiledFrame};
use crate::pages::CodePages;
use crate::x86_64::{self, Stub};

/// Each method's code starts at a multiple of this.
const GRANULE: usize = 64;

/// Code needs room for a patch at its very end.
pub(crate) fn room_for(bytes: usize) -> usize {
    (bytes + x86_64::NEAR_CALL_BYTES).next_multiple_of(GRANULE)
}

/// One mapping for all code, so that any call within it is a near one. It starts with a jump to each stub.
pub(crate) struct CodeSpace {
    pages: CodePages,
    /// The addresses that are free, in ascending order.
    free: Mutex<Vec<Range<usize>>>,
    /// For each granule, the address of its [`Compiled`].
    owners: Table<AtomicUsize>,
}

impl CodeSpace {
    pub fn new(bytes: usize) -> Result<CodeSpace, String> {
        let refused = |_| format!("Could not reserve {} KB of address space for compiled code", bytes >> 10);
        let pages = CodePages::new(bytes).map_err(|error| {
            format!("Could not map {} KB for compiled code: {error}; -Xint needs none", bytes >> 10)
        })?;
        let (free, owners) = (Mutex::new(vec![pages.addresses(); 1]), Table::new(bytes.div_ceil(GRANULE)));
        let space = CodeSpace { pages, free, owners: owners.map_err(refused)? };
        let jumps: Vec<u8> = Stub::ALL.iter().flat_map(|stub| x86_64::far_jump(stub.address())).collect();
        let start = space.allocate(jumps.len()).ok_or("The code cache is too small")?;
        // SAFETY: the bytes were just allocated.
        unsafe { space.write(start, &jumps) };
        Ok(space)
    }

    /// Where near calls of a stub go.
    pub fn stub(&self, stub: Stub) -> usize {
        self.pages.addresses().start + stub as usize * x86_64::FAR_JUMP_BYTES
    }

    /// Takes the lowest room that fits code of this size.
    pub fn allocate(&self, bytes: usize) -> Option<usize> {
        let (mut free, bytes) = (self.free.lock(), room_for(bytes));
        let position = free.iter().position(|range| range.len() >= bytes)?;
        let start = free[position].start;
        free[position].start += bytes;
        if free[position].is_empty() {
            free.remove(position);
        }
        Some(start)
    }

    /// Gives back the room of code that nothing runs or will run.
    pub fn release(&self, code: &Compiled) {
        self.set_owner(code, 0);
        let (mut free, start) = (self.free.lock(), code.address);
        let position = free.partition_point(|range| range.start < start);
        free.insert(position, start..start + room_for(code.bytes));
        for later in [position + 1, position] {
            if (1..free.len()).contains(&later) && free[later - 1].end == free[later].start {
                free[later - 1].end = free.remove(later).end;
            }
        }
    }

    /// # Safety
    /// The place was allocated, and no thread runs it.
    pub unsafe fn write(&self, address: usize, bytes: &[u8]) {
        // SAFETY: as the caller's.
        unsafe { self.pages.write(address, bytes) };
    }

    /// Makes the addresses of `code` lead to it, until it is released.
    pub fn register(&self, code: &'static Compiled) {
        self.set_owner(code, std::ptr::from_ref(code) as usize);
    }

    fn set_owner(&self, code: &Compiled, owner: usize) {
        let first = (code.address - self.pages.addresses().start) / GRANULE;
        self.owners[first..][..room_for(code.bytes) / GRANULE].iter().for_each(|cell| cell.store(owner, Release));
    }

    /// The code that holds `address`.
    pub fn code_at(&self, address: usize) -> Option<&'static Compiled> {
        let owner = self.owners.get(address.wrapping_sub(self.pages.addresses().start) / GRANULE)?;
        // SAFETY: the table holds only registered code, which is freed only with the world stopped.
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
