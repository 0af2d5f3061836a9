//! The length of an instruction that accesses memory.

/// The opcode maps: one byte, `0F`, `0F 38` and `0F 3A`.
const PRIMARY: u8 = 0;
const ESCAPED: u8 = 1;
const ESCAPED_38: u8 = 2;
const ESCAPED_3A: u8 = 3;

/// The length of the load, store or string instruction whose bytes `code` gives. It reads no byte past its end.
pub(crate) fn memory_access_length(code: impl Fn(usize) -> u8) -> Option<usize> {
    let is_prefix = |byte| matches!(byte, 0x26 | 0x2E | 0x36 | 0x3E | 0x40..=0x4F | 0x64..=0x66 | 0xF0 | 0xF2 | 0xF3);
    let start = (0..15).find(|&at| !is_prefix(code(at)))?;
    let word = if (0..start).any(|at| code(at) == 0x66) { 2 } else { 4 };
    let (map, at) = match code(start) {
        0xC5 => (ESCAPED, start + 2),
        0xC4 => (code(start + 1) & 0x1F, start + 3),
        0x62 => (code(start + 1) & 0x07, start + 4),
        0x0F if code(start + 1) == 0x38 => (ESCAPED_38, start + 2),
        0x0F if code(start + 1) == 0x3A => (ESCAPED_3A, start + 2),
        0x0F => (ESCAPED, start + 1),
        _ => (PRIMARY, start),
    };
    let immediate = match (map, code(at)) {
        (PRIMARY, 0xA4..=0xA7 | 0xAA..=0xAF) => return Some(at + 1),
        (PRIMARY, 0x6B | 0x80 | 0x83 | 0xC0 | 0xC1 | 0xC6)
        | (ESCAPED, 0x70..=0x73 | 0xBA | 0xC2 | 0xC4..=0xC6)
        | (ESCAPED_3A, _) => 1,
        (PRIMARY, 0x69 | 0x81 | 0xC7) => word,
        // Of this group, only `test` has an immediate.
        (PRIMARY, 0xF6) => usize::from(code(at + 1) & 0x38 == 0),
        (PRIMARY, 0xF7) => usize::from(code(at + 1) & 0x38 == 0) * word,
        (PRIMARY, 0x00..=0x3B | 0x63 | 0x84..=0x8B | 0xD0..=0xD3) | (ESCAPED | ESCAPED_38, _) => 0,
        _ => return None,
    };
    let (mode, has_index) = (code(at + 1) >> 6, code(at + 1) & 7 == 4);
    let base = code(at + 1 + usize::from(has_index)) & 7;
    let displacement = match (mode, base) {
        (0, 5) | (2, _) => 4,
        (0, _) => 0,
        (1, _) => 1,
        _ => return None,
    };
    Some(at + 2 + usize::from(has_index) + displacement + immediate)
}

#[cfg(test)]
mod tests {
    #[test]
    fn loads_and_stores_of_every_encoding_are_measured() {
        let instructions: [&[u8]; 10] = [
            &[0x8B, 0x07],                                     // mov eax, [rdi]
            &[0x49, 0x8B, 0x44, 0x24, 0x08],                   // mov rax, [r12 + 8]
            &[0x0F, 0xBE, 0x84, 0x37, 0, 1, 0, 0],             // movsx eax, byte [rdi + rsi + 256]
            &[0x66, 0xC7, 0x07, 1, 0],                         // mov word [rdi], 1
            &[0xF0, 0x48, 0x0F, 0xB1, 0x0A],                   // lock cmpxchg [rdx], rcx
            &[0xF7, 0x04, 0x25, 0, 0, 0, 1, 1, 0, 0, 0],       // test dword [0x1000000], 1
            &[0xF3, 0xA4],                                     // rep movsb
            &[0xC5, 0xFE, 0x6F, 0x4E, 0x20],                   // vmovdqu ymm1, [rsi + 32]
            &[0xC4, 0xE3, 0x79, 0x16, 0x07, 1],                // vpextrd [rdi], xmm0, 1
            &[0x62, 0xE1, 0xFE, 0x28, 0x6F, 0x4C, 0x16, 0xFF], // vmovdqu64 ymm17, [rsi + rdx - 32]
        ];
        for bytes in instructions {
            assert_eq!(super::memory_access_length(|at| bytes[at]), Some(bytes.len()), "{bytes:02X?}");
        }
        assert_eq!(super::memory_access_length(|_| 0xC3), None);
    }
}
