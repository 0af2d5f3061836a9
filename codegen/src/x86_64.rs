//! The hand-written crossings between Rust and compiled code.
//!
//! Compiled code keeps the thread in r15 and a chain of frame pointers in rbp, and a call preserves no other register.
//! A call passes the method and then one word for each argument slot, so that the crossings need no signature.
#![allow(unsafe_code)]

use std::arch::{global_asm, naked_asm};
use std::mem::offset_of;

use merapi_runtime::{Activation, Thread};

use crate::{calls, deoptimize};

/// How many words of a call travel in registers.
const REGISTER_WORDS: usize = 6;
pub(crate) const NEAR_CALL_BYTES: usize = 5;
pub(crate) const FAR_JUMP_BYTES: usize = 16;

/// The words of [`Thread::scratch`]: a slow path's result, and the registers for a [`Next::transfer`]. On the way
/// into a stub, the same three hold its operands.
pub(crate) const RESULT_WORD: usize = 0;
const FP_WORD: usize = 1;
const SP_WORD: usize = 2;
/// The innermost running loop's [`Handover`](crate::deoptimize::Handover).
pub(crate) const HANDOVER_WORD: usize = 3;

/// What a call leaves on the stack. A frame pointer points to the link of the frame's own caller.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub fp: usize,
    pub return_address: usize,
}

/// What a stub saves before it calls Rust. The words that were passed on the stack follow it.
#[repr(C)]
pub(crate) struct Saved {
    pub registers: [u64; REGISTER_WORDS],
    pub link: Link,
}

impl Saved {
    /// # Safety
    /// The call passed more than `index` words.
    pub unsafe fn word(this: *const Saved, index: usize) -> u64 {
        let skipped = if index < REGISTER_WORDS { 0 } else { size_of::<Link>() / size_of::<u64>() };
        // SAFETY: as the caller's.
        unsafe { *this.cast::<u64>().add(index + skipped) }
    }
}

/// What a stub does once Rust has returned to it.
#[repr(C)]
pub(crate) struct Next {
    value: u64,
    target: usize,
}

impl Next {
    /// Returns from the stub.
    pub fn give(value: u64) -> Next {
        Next { value, target: 0 }
    }

    fn transfer(thread: &Thread, fp: usize, sp: usize, target: usize, value: u64) -> Next {
        thread.scratch[FP_WORD].set(fp as u64);
        thread.scratch[SP_WORD].set(sp as u64);
        Next { value, target }
    }

    /// Drops all newer frames, and ends the call that left `link` by going to `target` with a result.
    pub fn finish_call(thread: &Thread, link: &Link, target: usize, value: u64) -> Next {
        Next::transfer(thread, link.fp, std::ptr::from_ref(link).addr() + size_of::<Link>(), target, value)
    }

    /// Drops all newer frames, and makes it as if the call that left `link` had gone to `target`, with the saved words.
    pub fn redirect_call(thread: &Thread, link: &Link, target: usize) -> Next {
        Next::transfer(thread, link.fp, (&raw const link.return_address).addr(), target, 0)
    }
}

/// How [`enter`] ended.
#[repr(C)]
pub(crate) struct Entered {
    pub value: u64,
    pub threw: u64,
}

global_asm!(
    ".p2align 4",
    ".globl merapi_enter_compiled, merapi_compiled_threw",
    ".hidden merapi_enter_compiled, merapi_compiled_threw",
    "merapi_enter_compiled:",
    "push rbp; mov rbp, rsp; push rbx; push r12; push r13; push r14; push r15; push rax",
    "mov r15, rdi; mov r11, rsi; mov rdi, rdx; mov r10, rcx",
    "cmp r8, 5; jbe 3f",
    "test r8b, 1; jnz 2f; push rax",
    "2: mov eax, [r10 + 4 * r8 - 4]; push rax; dec r8; cmp r8, 5; ja 2b",
    "3: mov esi, [r10]; mov edx, [r10 + 4]; mov ecx, [r10 + 8]; mov r8d, [r10 + 12]; mov r9d, [r10 + 16]",
    "call r11",
    "xor edx, edx",
    "4: lea rsp, [rbp - 40]; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret",
    "merapi_compiled_threw:",
    "mov edx, 1; jmp 4b",
);

unsafe extern "C" {
    /// Calls `code` with `first` and then `count` slots; at least five slots must be readable.
    #[link_name = "merapi_enter_compiled"]
    pub(crate) fn enter(thread: *mut (), code: usize, first: usize, slots: *const u32, count: usize) -> Entered;
    fn merapi_compiled_threw();
}

/// Where [`enter`] goes on when the code that it called throws.
pub(crate) fn threw_address() -> usize {
    merapi_compiled_threw as *const () as usize
}

macro_rules! stub_body {
    ($handler:path, $before:literal, [$($save:literal),*], [$($restore:literal),*]) => {
        naked_asm!(
            $before,
            "push rbp; mov rbp, rsp; push r9; push r8; push rcx; push rdx; push rsi; push rdi",
            "mov rdi, r15; mov rsi, rsp",
            $($save,)*
            "call {handler}",
            "test rdx, rdx; jnz 2f",
            $($restore,)*
            "leave; ret",
            "2: mov r11, rdx; lea rsp, [rbp - 48]; pop rdi; pop rsi; pop rdx; pop rcx; pop r8; pop r9",
            "mov rbp, [r15 + {fp}]; mov rsp, [r15 + {sp}]; jmp r11",
            handler = sym $handler,
            fp = const Thread::SCRATCH_OFFSET + 8 * FP_WORD,
            sp = const Thread::SCRATCH_OFFSET + 8 * SP_WORD,
        )
    };
    (plain $handler:path) => { stub_body!($handler, "", [], []) };
    (with_result $handler:path) => { stub_body!($handler, "mov rdi, rax", [], []) };
    (preserving $handler:path) => {
        stub_body!($handler, "", [
            "push rax; push r10; push r11; sub rsp, 136",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n movsd [rsp + 8 * \\n], xmm\\n\n .endr"
        ], [
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n movsd xmm\\n, [rsp + 8 * \\n]\n .endr",
            "add rsp, 136; pop r11; pop r10; pop rax; pop rdi; pop rsi; pop rdx; pop rcx; pop r8; pop r9"
        ])
    };
}

macro_rules! stubs {
    ($($(#[$doc:meta])* $name:ident: $style:ident $handler:path,)*) => {
        /// An entry to Rust. A preserving one keeps every register, and leaves its result in the thread.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Stub {
            $($(#[$doc])* $name,)*
        }

        impl Stub {
            pub const ALL: &[Stub] = &[$(Stub::$name),*];

            pub fn address(self) -> usize {
                match self {
                    $(Stub::$name => {
                        const _: unsafe extern "C" fn(&mut Thread, *mut Saved) -> Next = $handler;
                        #[unsafe(naked)]
                        unsafe extern "C" fn code() {
                            stub_body!($style $handler)
                        }
                        code as *const () as usize
                    })*
                }
            }
        }
    };
}

stubs! {
    /// The entry of every method that has no code.
    Interpret: plain calls::interpret,
    /// The entry of a method whose code will be evicted unless it is called.
    Wake: plain calls::wake,
    /// Takes the place of an interface method that the receiver's class has not selected yet.
    Select: plain calls::select,
    /// Does what the site's call asks of the runtime.
    Service: plain calls::service,
    /// Finishes the site's allocation, lock or poll.
    SlowPath: preserving calls::slow_path,
    /// Stores a reference, with the collector's whole barrier: object, slot, value.
    Store: preserving calls::store,
    /// Keeps the result of a weak read alive.
    KeepAlive: preserving calls::keep_alive,
    /// Whether one shape id's class is a subtype of another's.
    IsSubtype: preserving calls::is_subtype,
    /// Leaves compiled code for the site's reason.
    Exit: plain deoptimize::exit,
    /// Called from where a call into invalid code would have gone on.
    Invalid: with_result deoptimize::returned_to_invalid_code,
    /// Has the interpreter handle the pending exception in the calling frame.
    Handle: plain deoptimize::handle_exception,
}

/// Calls the C function in the thread's first scratch word, in a safe region, and gives its result's bits.
#[unsafe(naked)]
unsafe extern "C" fn call_c<const GIVES_FLOAT: u8>() {
    naked_asm!(
        "mov r10, [r15 + {anchor}]; mov r11, [rsp]; mov [r10 + {ip}], r11; mov [r10 + {frame}], rbp",
        "push rbp; mov rbp, rsp; mov r11, [r15 + {function}]",
        "mov dword ptr [r15 + {presence}], {absent}",
        // A variadic function is told how many float registers may be in use.
        "mov eax, 8; call r11",
        ".if {gives_float}\n movq rdi, xmm0\n .else\n mov rdi, rax\n .endif",
        "pop rbp; cmp qword ptr [r15 + {env}], 0; je {finish}",
        "cmp byte ptr [r15 + {has_faulted}], 0; jne {finish}",
        "mov eax, {absent}; mov ecx, {present}; lock cmpxchg [r15 + {presence}], ecx; jne {finish}",
        "mov rax, rdi; ret",
        anchor = const Thread::TOP_ACTIVATION_OFFSET,
        ip = const offset_of!(Activation, ip),
        frame = const offset_of!(Activation, compiled_frame),
        function = const Thread::SCRATCH_OFFSET,
        presence = const Thread::PRESENCE_OFFSET,
        absent = const Thread::ABSENT,
        present = const Thread::PRESENT,
        env = const Thread::DIRECT_ENV_OFFSET,
        has_faulted = const Thread::HAS_FAULTED_OFFSET,
        gives_float = const GIVES_FLOAT,
        finish = sym finish_c_call,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn finish_c_call() {
    stub_body!(plain calls::finish_c_call)
}

/// What a direct call of C goes through.
pub(crate) fn c_call_entry(gives_float: bool) -> usize {
    if gives_float { call_c::<1> as *const () as usize } else { call_c::<0> as *const () as usize }
}

/// A jump to any address, which changes no register.
pub(crate) fn far_jump(target: usize) -> [u8; FAR_JUMP_BYTES] {
    let mut bytes = [0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc, 0, 0, 0, 0, 0, 0, 0, 0];
    bytes[8..].copy_from_slice(&target.to_le_bytes());
    bytes
}

/// A call that is to be put at `address`.
pub(crate) fn near_call(address: usize, target: usize) -> [u8; NEAR_CALL_BYTES] {
    let [a, b, c, d] = (target.wrapping_sub(address + NEAR_CALL_BYTES) as u32).to_le_bytes();
    [0xe8, a, b, c, d]
}

/// Where the conditional jump that `code` ends with goes, if it ends with one.
pub(crate) fn conditional_jump_target(code: &[u8]) -> Option<usize> {
    let &[0x0f, 0x80..=0x8f, a, b, c, d] = code.last_chunk()? else { return None };
    code.len().checked_add_signed(i32::from_le_bytes([a, b, c, d]) as isize)
}

/// Makes the jump that ends at `end` go to the end of `code`.
pub(crate) fn redirect_jump(code: &mut [u8], end: usize) {
    let distance = (code.len() - end) as u32;
    code[end - 4..end].copy_from_slice(&distance.to_le_bytes());
}
