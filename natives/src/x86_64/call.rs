//! Calls a C function whose signature is known only at run time.
#![allow(unsafe_code)]

use std::arch::naked_asm;
use std::mem::offset_of;

use super::Storage;

const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;

/// The argument registers before a call; the first two of each kind hold the result after it.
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

/// Arguments, sorted into registers and stack words as they are added.
#[derive(Default)]
pub(crate) struct Call {
    registers: Registers,
    integers_used: usize,
    floats_used: usize,
    stack: Vec<u64>,
}

impl Call {
    /// Adds an integer or a pointer, already extended to 64 bits.
    #[inline]
    pub(crate) fn integer(&mut self, value: u64) {
        match self.registers.integers.get_mut(self.integers_used) {
            Some(register) => (*register, self.integers_used) = (value, self.integers_used + 1),
            None => self.stack.push(value),
        }
    }

    /// Adds the bits of a `double`, or of a `float` in the low half.
    #[inline]
    pub(crate) fn float(&mut self, bits: u64) {
        match self.registers.floats.get_mut(self.floats_used) {
            Some(register) => (*register, self.floats_used) = (bits, self.floats_used + 1),
            None => self.stack.push(bits),
        }
    }

    /// Puts a value where the class library's own analysis of a signature wants it.
    #[inline(always)]
    pub(crate) fn put(&mut self, storage: Storage, bits: u64) {
        match storage {
            Storage::Integer(index) => self.registers.integers[index] = bits,
            Storage::Float(index) => self.registers.floats[index] = bits,
            Storage::Stack { offset, size } => self.put_on_stack(offset, size, bits),
            Storage::Target | Storage::ResultBuffer | Storage::CapturedState | Storage::Unused => {}
        }
    }

    #[cold]
    fn put_on_stack(&mut self, offset: usize, size: usize, bits: u64) {
        self.stack.resize(self.stack.len().max(offset / 8 + 1), 0);
        self.stack[offset / 8] |= (bits & u64::MAX >> (64 - 8 * size)) << (offset % 8 * 8);
    }

    /// Makes the call, and returns the result registers.
    ///
    /// # Safety
    /// `function` is a C function that takes these arguments, and whose own contract they meet.
    #[inline]
    pub(crate) unsafe fn invoke(&mut self, function: usize) -> &mut Registers {
        // SAFETY: the registers and the stack words are ours; the caller vouches for the function.
        unsafe { trampoline(function, &mut self.registers, self.stack.as_ptr(), self.stack.len()) };
        &mut self.registers
    }
}

#[unsafe(naked)]
unsafe extern "C" fn trampoline(function: usize, registers: *mut Registers, stack: *const u64, words: usize) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "push rsi",
        "mov r11, rdi",
        "mov r10, rsi",
        // The stack must be 16-aligned once all words are on it.
        "test cl, 1",
        "jnz 3f",
        "push rax",
        "jmp 3f",
        "2:",
        "push qword ptr [rdx + 8 * rcx]",
        "3:",
        "sub rcx, 1",
        "jnc 2b",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq xmm\\n, qword ptr [r10 + {floats} + 8 * \\n]",
        ".endr",
        "mov rdi, [r10]",
        "mov rsi, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]",
        "mov r8, [r10 + 32]",
        "mov r9, [r10 + 40]",
        // A variadic callee is told how many float registers may be in use.
        "mov eax, {float_registers}",
        "call r11",
        "mov r10, [rbp - 8]",
        "mov [r10], rax",
        "mov [r10 + 8], rdx",
        "movq qword ptr [r10 + {floats}], xmm0",
        "movq qword ptr [r10 + {floats} + 8], xmm1",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        floats = const offset_of!(Registers, floats),
        float_registers = const FLOAT_REGISTERS,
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
            let mut call = Call::default();
            call.integer(count);
            for pair in 1..=count {
                call.integer(pair * 100);
                call.float((pair as f64 / 2.0).to_bits());
            }
            // SAFETY: the arguments are what `weigh` reads.
            let result = unsafe { call.invoke(variadic_entry!(1, "rsi", weigh)) }.floats[0];
            assert_eq!(f64::from_bits(result), (1..=count).map(|pair| (pair * pair) as f64 * 99.5).sum::<f64>());
        }
    }
}
