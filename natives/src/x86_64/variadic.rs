//! C-variadic entry points and `va_list`, which stable Rust lacks.
#![allow(unsafe_code)]

const INTEGERS_END: u32 = 6 * 8;
const FLOATS_END: u32 = INTEGERS_END + 8 * 16;

/// What a `va_list` parameter points to.
#[repr(C)]
pub(crate) struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    saved_registers: *const u8,
}

impl VaList {
    /// The next integer or pointer. Of a narrow one, only its own bits mean anything.
    ///
    /// # Safety
    /// The caller passed one.
    pub(crate) unsafe fn integer(&mut self) -> u64 {
        let offset = self.integer_offset;
        self.integer_offset = (offset + 8).min(INTEGERS_END);
        // SAFETY: the argument exists, by this function's contract.
        unsafe { self.next(offset, INTEGERS_END) }
    }

    /// The next `double`, which is also how a `float` arrives.
    ///
    /// # Safety
    /// The caller passed one.
    pub(crate) unsafe fn double(&mut self) -> f64 {
        let offset = self.float_offset;
        self.float_offset = (offset + 16).min(FLOATS_END);
        // SAFETY: the argument exists, by this function's contract.
        f64::from_bits(unsafe { self.next(offset, FLOATS_END) })
    }

    unsafe fn next(&mut self, offset: u32, end: u32) -> u64 {
        // SAFETY: an argument is in the register save area until that is used up, and then on the stack.
        unsafe {
            if offset < end {
                return self.saved_registers.add(offset as usize).cast::<u64>().read();
            }
            self.stack = self.stack.add(1);
            self.stack.sub(1).read()
        }
    }
}

/// The address of a variadic function with `$fixed` integer parameters, which calls `$target` with those and, in
/// `$register`, a `&mut VaList` of the rest.
macro_rules! variadic_entry {
    ($fixed:literal, $register:literal, $target:expr) => {{
        #[allow(unsafe_code)]
        #[unsafe(naked)]
        unsafe extern "C" fn entry() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                // The save area takes 176 bytes and the list 24, which also aligns the stack.
                "sub rsp, 200",
                ".cfi_def_cfa_offset 208",
                "mov [rsp + 8], rsi",
                "mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx",
                "mov [rsp + 32], r8",
                "mov [rsp + 40], r9",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                "movaps [rsp + 48 + 16 * \\n], xmm\\n",
                ".endr",
                "mov dword ptr [rsp + 176], {used}",
                "mov dword ptr [rsp + 180], 48",
                "lea rax, [rsp + 208]",
                "mov [rsp + 184], rax",
                "mov [rsp + 192], rsp",
                concat!("lea ", $register, ", [rsp + 176]"),
                "call {target}",
                "add rsp, 200",
                ".cfi_def_cfa_offset 8",
                "ret",
                ".cfi_endproc",
                used = const 8 * $fixed,
                target = sym $target,
            )
        }
        entry as *const () as usize
    }};
}
pub(crate) use variadic_entry;
