//! Many distinct entry points into one function.

/// How many entries `numbered_stubs!` makes.
pub(crate) const STUB_COUNT: usize = 256;

/// A function from a number below [`STUB_COUNT`] to the address of a C function that drops its arguments and calls
/// `$target` with that number.
macro_rules! numbered_stubs {
    ($target:path) => {{
        #[unsafe(naked)]
        unsafe extern "C" fn stubs() {
            std::arch::naked_asm!(
                ".set .Lmerapi_stub, 0",
                ".rept {count}",
                // `mov edi, n` and `jmp`, spelt out so that every entry is 10 bytes long.
                ".byte 0xBF",
                ".long .Lmerapi_stub",
                ".byte 0xE9",
                ".long 2f - . - 4",
                ".set .Lmerapi_stub, .Lmerapi_stub + 1",
                ".endr",
                "2:",
                "jmp {target}",
                count = const $crate::x86_64::STUB_COUNT,
                target = sym $target,
            )
        }
        |number: usize| stubs as *const () as usize + 10 * number
    }};
}
pub(crate) use numbered_stubs;
