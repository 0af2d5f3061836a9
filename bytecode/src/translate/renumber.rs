//! Closes the gaps between the local variables of a method that declares more than a frame can hold.

use merapi_classfile::opcode;

/// Locals up to here can be parameters, or operands without `wide`, and keep their numbers.
const LAST_FIXED: u16 = 257;

/// The same code with its locals numbered densely, in the same order, and how many there then are.
pub(super) fn densely(code: &[u8]) -> (Vec<u8>, u16) {
    let starts = std::iter::successors(Some(0), |&at| Some(at + opcode::length(code, at)?));
    let operands: Vec<usize> =
        starts.filter(|&at| code.get(at) == Some(&opcode::WIDE) && at + 4 <= code.len()).map(|at| at + 2).collect();
    let local = |at: usize| u16::from_be_bytes([code[at], code[at + 1]]);
    // Any local may be the first half of a `long` or a `double`.
    let mut used: Vec<u16> =
        operands.iter().flat_map(|&at| [local(at), local(at).saturating_add(1)]).chain(0..=LAST_FIXED).collect();
    used.sort_unstable();
    used.dedup();
    let mut renumbered = code.to_vec();
    for at in operands {
        let number = used.partition_point(|&other| other < local(at)) as u16;
        renumbered[at..at + 2].copy_from_slice(&number.to_be_bytes());
    }
    (renumbered, used.len() as u16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn far_locals_move_down_and_keep_their_neighbours() {
        let store = |local: u16| [opcode::WIDE, opcode::LSTORE, (local >> 8) as u8, local as u8];
        let (code, count) = densely(&[store(65500), store(7), store(900)].concat());
        assert_eq!(code, [store(260), store(7), store(258)].concat());
        assert_eq!(count, 262);
    }
}
