//! Where the foreign-function API puts values, and entry points that call back into Rust.
#![allow(unsafe_code)]

use std::arch::naked_asm;
use std::mem::offset_of;

use merapi_memory::PAGE_BYTES;

use super::Registers;

/// The CPU's numbers of the integer registers, in the order of arguments and of results.
const ARGUMENT_REGISTERS: [i32; 6] = [7, 6, 2, 1, 8, 9];
const RESULT_REGISTERS: [i32; 2] = [0, 2];

/// A `VMStorage`. A register is an index into [`Registers`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Storage {
    Integer(usize),
    Float(usize),
    /// At most 8 bytes, within one word of the stack arguments.
    Stack {
        offset: usize,
        size: usize,
    },
    /// The function to call.
    Target,
    /// The memory through which a result in two registers passes.
    ResultBuffer,
    /// Where `errno` is saved.
    CapturedState,
    /// The count of vector arguments, for which every call passes an upper bound.
    Unused,
}

impl Storage {
    /// Decodes the fields of a `VMStorage`; `None` for an x87 register.
    pub(crate) fn decode(kind: i8, size: i16, index: i32, is_result: bool) -> Option<Self> {
        let registers = if is_result { &RESULT_REGISTERS[..] } else { &ARGUMENT_REGISTERS };
        Some(match (kind, index) {
            (0, _) => registers.iter().position(|&register| register == index).map_or(Self::Unused, Self::Integer),
            (1, 0..8) => Self::Float(index as usize),
            (3, 0..) if (1..=8).contains(&size) => Self::Stack { offset: index as usize, size: size as usize },
            (4, 0) => Self::Target,
            (4, 1) => Self::ResultBuffer,
            (4, 2) => Self::CapturedState,
            _ => return None,
        })
    }

    /// The words that a register takes in a result buffer.
    pub(crate) fn buffer_words(self) -> usize {
        if matches!(self, Self::Float(_)) { 2 } else { 1 }
    }
}

impl Registers {
    #[inline]
    pub(crate) fn at(&mut self, storage: Storage) -> Option<&mut u64> {
        match storage {
            Storage::Integer(index) => self.integers.get_mut(index),
            Storage::Float(index) => self.floats.get_mut(index),
            _ => None,
        }
    }
}

/// What a [`CallbackStub`] calls.
pub(crate) trait Callback: Send + Sync {
    /// Takes the argument registers, and leaves the results in them. `stack` is the first stack argument.
    ///
    /// # Safety
    /// The registers and the stack hold the arguments that this callback was made for.
    unsafe fn call(&self, registers: &mut Registers, stack: *const u8);
}

/// A C function of any signature, in a page of its own.
pub(crate) struct CallbackStub {
    address: usize,
    _callback: Box<Box<dyn Callback>>,
}

impl CallbackStub {
    /// `None` if there is no memory.
    pub(crate) fn new(callback: Box<dyn Callback>) -> Option<Self> {
        let callback = Box::new(callback);
        let [context, entry] = [&raw const *callback as usize, enter as *const () as usize].map(usize::to_le_bytes);
        // mov r10, context; mov r11, entry; jmp r11
        let code = [&[0x49, 0xBA][..], &context, &[0x49, 0xBB], &entry, &[0x41, 0xFF, 0xE3]].concat();
        // SAFETY: the page is new, is written before it becomes executable, and belongs to the result.
        unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let page = libc::mmap(std::ptr::null_mut(), PAGE_BYTES, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
            let stub = (page != libc::MAP_FAILED).then(|| Self { address: page as usize, _callback: callback })?;
            page.cast::<u8>().copy_from(code.as_ptr(), code.len());
            (libc::mprotect(page, PAGE_BYTES, libc::PROT_READ | libc::PROT_EXEC) == 0).then_some(stub)
        }
    }

    pub(crate) fn address(&self) -> usize {
        self.address
    }
}

impl Drop for CallbackStub {
    fn drop(&mut self) {
        // SAFETY: the page is this value's own.
        unsafe { libc::munmap(self.address as *mut _, PAGE_BYTES) };
    }
}

unsafe extern "C" fn dispatch(callback: *const Box<dyn Callback>, registers: &mut Registers, stack: *const u8) {
    // SAFETY: the stub owns the callback, and whoever calls the stub answers for the arguments.
    unsafe { (*callback).call(registers, stack) }
}

#[unsafe(naked)]
unsafe extern "C" fn enter() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, {frame}",
        ".cfi_def_cfa_offset {frame} + 8",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq qword ptr [rsp + {floats} + 8 * \\n], xmm\\n",
        ".endr",
        "mov rdi, r10",
        "mov rsi, rsp",
        "lea rdx, [rsp + {frame} + 8]",
        "call {dispatch}",
        "mov rax, [rsp]",
        "mov rdx, [rsp + 8]",
        "movq xmm0, qword ptr [rsp + {floats}]",
        "movq xmm1, qword ptr [rsp + {floats} + 8]",
        "add rsp, {frame}",
        ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
        frame = const size_of::<Registers>().next_multiple_of(16) + 8,
        floats = const offset_of!(Registers, floats),
        dispatch = sym dispatch,
    )
}
