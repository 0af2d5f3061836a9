//! Calls a C function whose signature is known only at run time.
#![allow(unsafe_code)]

use std::arch::{asm, naked_asm};
use std::mem::offset_of;

use smallvec::{SmallVec, smallvec};

use super::Storage;

const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;

/// The argument registers of a call from C; the first two of each kind hold the result after it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Registers {
    pub(crate) integers: [u64; INTEGER_REGISTERS],
    pub(crate) floats: [u64; FLOAT_REGISTERS],
}

/// A value of any scalar type. As a result, or as the last parameter, it takes the integer register and the float
/// register in which C would put that value, so one function can serve every type.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Scalar {
    integer: u64,
    float: f64,
}

impl Scalar {
    pub(crate) fn new(bits: u64) -> Self {
        Self { integer: bits, float: f64::from_bits(bits) }
    }

    pub(crate) fn bits(self, is_float: bool) -> u64 {
        if is_float { self.float.to_bits() } else { self.integer }
    }
}

/// Where the arguments of one signature go, worked out once. `S` says where a value comes from.
pub(crate) struct Passing<S> {
    integers: [Option<S>; INTEGER_REGISTERS],
    floats: [Option<S>; FLOAT_REGISTERS],
    /// Each with its offset and size in bytes.
    stack: Vec<(S, usize, usize)>,
    integers_used: usize,
    floats_used: usize,
}

/// What [`call_with_stack`] is given, beside the argument registers.
#[repr(C)]
struct StackCall {
    function: usize,
    words: *const u64,
    count: usize,
}

impl<S: Copy> Passing<S> {
    /// Leaves the first `leading` integer registers to each call.
    pub(crate) fn after(leading: usize) -> Self {
        let (integers, floats) = ([None; INTEGER_REGISTERS], [None; FLOAT_REGISTERS]);
        Self { integers, floats, stack: Vec::new(), integers_used: leading, floats_used: 0 }
    }

    /// Adds the next argument where C would put it.
    pub(crate) fn push(&mut self, source: S, is_float: bool) {
        let storage = match is_float {
            false if self.integers_used < INTEGER_REGISTERS => Storage::Integer(self.integers_used),
            true if self.floats_used < FLOAT_REGISTERS => Storage::Float(self.floats_used),
            _ => Storage::Stack { offset: 8 * self.stack.len(), size: 8 },
        };
        self.put(storage, source);
    }

    /// Adds an argument where the class library's own analysis of a signature wants it.
    pub(crate) fn put(&mut self, storage: Storage, source: S) {
        match storage {
            Storage::Integer(index) => {
                (self.integers[index], self.integers_used) = (Some(source), self.integers_used.max(index + 1));
            }
            Storage::Float(index) => {
                (self.floats[index], self.floats_used) = (Some(source), self.floats_used.max(index + 1));
            }
            Storage::Stack { offset, size } => self.stack.push((source, offset, size)),
            Storage::Target | Storage::ResultBuffer | Storage::CapturedState | Storage::Unused => {}
        }
    }

    pub(crate) fn fits_registers(&self) -> bool {
        self.stack.is_empty()
    }

    /// Makes the call, and returns the result registers. `read` gives an integer extended to 64 bits, or a float's bits.
    ///
    /// # Safety
    /// `function` is a C function that takes these arguments, and whose own contract they meet.
    #[inline(always)]
    pub(crate) unsafe fn invoke(&self, function: usize, leading: &[u64], read: impl Fn(S) -> u64) -> Results {
        // SAFETY: the caller vouches for the function, and `call_with_stack` passes the registers on to it.
        unsafe {
            if self.fits_registers() {
                return self.with_registers(function, std::ptr::null(), leading, read);
            }
            self.invoke_with_stack(function, leading, read)
        }
    }

    #[inline(never)]
    unsafe fn invoke_with_stack(&self, function: usize, leading: &[u64], read: impl Fn(S) -> u64) -> Results {
        let count = self.stack.iter().map(|&(_, offset, _)| offset / 8 + 1).max().unwrap_or(0);
        let mut words: SmallVec<[u64; 16]> = smallvec![0; count];
        for &(source, offset, size) in &self.stack {
            words[offset / 8] |= (read(source) & u64::MAX >> (64 - 8 * size)) << (offset % 8 * 8);
        }
        let call = StackCall { function, words: words.as_ptr(), count };
        // SAFETY: as the caller's; the words last until the call returns.
        unsafe { self.with_registers(call_with_stack as *const () as usize, &call, leading, read) }
    }

    #[inline(always)]
    unsafe fn with_registers(
        &self,
        code: usize,
        stack: *const StackCall,
        leading: &[u64],
        read: impl Fn(S) -> u64,
    ) -> Results {
        let integer =
            |index: usize| leading.get(index).copied().unwrap_or_else(|| self.integers[index].map_or(0, &read));
        let (mut rdx, mut rax) = (integer(2), FLOAT_REGISTERS as u64);
        let mut floats = [0.0; FLOAT_REGISTERS];
        if self.floats_used > 0 {
            floats = self.floats.map(|source| f64::from_bits(source.map_or(0, &read)));
        }
        // SAFETY: as the caller's. A variadic callee finds in rax how many float registers may be in use.
        unsafe {
            asm!(
                "call r11",
                in("r11") code, in("r10") stack, inout("rax") rax,
                in("rdi") integer(0), in("rsi") integer(1), inout("rdx") rdx,
                in("rcx") integer(3), in("r8") integer(4), in("r9") integer(5),
                inout("xmm0") floats[0], inout("xmm1") floats[1], in("xmm2") floats[2], in("xmm3") floats[3],
                in("xmm4") floats[4], in("xmm5") floats[5], in("xmm6") floats[6], in("xmm7") floats[7],
                clobber_abi("C"),
            );
        }
        Results { integers: [rax, rdx], floats: [floats[0].to_bits(), floats[1].to_bits()] }
    }
}

/// The registers that a C function may leave a result in.
#[derive(Clone, Copy)]
pub(crate) struct Results {
    pub(crate) integers: [u64; 2],
    pub(crate) floats: [u64; 2],
}

impl Results {
    #[inline(always)]
    pub(crate) fn at(self, storage: Storage) -> u64 {
        match storage {
            Storage::Integer(0) => self.integers[0],
            Storage::Integer(_) => self.integers[1],
            Storage::Float(0) => self.floats[0],
            _ => self.floats[1],
        }
    }
}

/// Pushes the words of the [`StackCall`] in r10, and calls its function with the registers as they are.
#[unsafe(naked)]
unsafe extern "C" fn call_with_stack() {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "push qword ptr [r10 + {function}]",
        "mov r11, [r10 + {count}]",
        "mov r10, [r10 + {words}]",
        // The stack must be 16-aligned once all words are on it.
        "test r11b, 1",
        "jnz 2f",
        "push rax",
        "2:",
        "push qword ptr [r10 + 8 * r11 - 8]",
        "dec r11",
        "jnz 2b",
        "call qword ptr [rbp - 8]",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        function = const offset_of!(StackCall, function),
        words = const offset_of!(StackCall, words),
        count = const offset_of!(StackCall, count),
    )
}

#[cfg(test)]
mod tests {
    use super::super::{VaList, variadic_entry};
    use super::*;

    /// Weighs `count` pairs of an integer and a double by their positions.
    extern "C" fn weigh(count: u64, arguments: &mut VaList) -> f64 {
        // SAFETY: the test passes that many pairs.
        (1..=count).map(|weight| unsafe { (arguments.integer() as f64 - arguments.double()) * weight as f64 }).sum()
    }

    #[test]
    fn arguments_reach_a_variadic_entry_through_registers_and_stack() {
        for count in 0..14 {
            let mut passing = Passing::after(1);
            for pair in 1..=count {
                passing.push(pair * 100, false);
                passing.push((pair as f64 / 2.0).to_bits(), true);
            }
            // SAFETY: the arguments are what `weigh` reads.
            let result = unsafe { passing.invoke(variadic_entry!(1, "rsi", weigh), &[count], |bits| bits) }.floats[0];
            assert_eq!(f64::from_bits(result), (1..=count).map(|pair| (pair * pair) as f64 * 99.5).sum::<f64>());
        }
    }
}
