//! Filling, comparing and hashing arrays.

use crate::cpu::with_wide_vectors;

/// How many elements a round of a long loop takes. Shorter arrays do not repay the choice of instructions.
const BLOCK: usize = 64;

/// Sets every element.
#[inline]
pub fn fill<T: Copy>(elements: &mut [T], value: T) {
    if elements.len() < BLOCK {
        return elements.fill(value);
    }
    with_wide_vectors(
        #[inline(always)]
        move || elements.fill(value),
    );
}

/// How many bytes the slices share at their start, in whole blocks.
#[inline(never)]
fn equal_blocks(left: &[u8], right: &[u8]) -> usize {
    let is_same = |(a, b): &(&[u8; BLOCK], &[u8; BLOCK])| a.iter().zip(*b).fold(0, |all, (a, b)| all | a ^ b) == 0;
    with_wide_vectors(
        #[inline(always)]
        || BLOCK * left.as_chunks().0.iter().zip(right.as_chunks().0).take_while(is_same).count(),
    )
}

/// The first position at which two slices differ, within the shorter.
#[inline]
pub fn mismatch(left: &[u8], right: &[u8]) -> Option<usize> {
    let length = left.len().min(right.len());
    let same = if length < 2 * BLOCK { 0 } else { equal_blocks(left, right) };
    let ((left_words, left_rest), (right_words, right_rest)) =
        (left[same..length].as_chunks(), right[same..length].as_chunks());
    for (index, (&a, &b)) in left_words.iter().zip(right_words).enumerate() {
        let difference = u64::from_le_bytes(a) ^ u64::from_le_bytes(b);
        if difference != 0 {
            return Some(same + index * 8 + difference.trailing_zeros() as usize / 8);
        }
    }
    left_rest.iter().zip(right_rest).position(|(a, b)| a != b).map(|index| same + left_words.len() * 8 + index)
}

/// Java's hash of a sequence: `hash * 31 + element` for each, starting from `initial`.
#[inline]
pub fn polynomial_hash<T: Copy + Into<i32>>(initial: i32, elements: &[T]) -> i32 {
    const LANES: usize = 8;
    let step = |hash: i32, &element: &T| hash.wrapping_mul(31).wrapping_add(element.into());
    let (long, elements) = elements.as_chunks();
    let initial = if long.is_empty() { initial } else { hash_blocks(initial, long) };
    let (blocks, rest) = elements.as_chunks::<LANES>();
    // A block's own sum does not wait for the hash so far, so blocks overlap in the processor.
    let hash = blocks.iter().fold(initial, |hash, block| {
        hash.wrapping_mul(31i32.wrapping_pow(LANES as u32)).wrapping_add(block.iter().fold(0, step))
    });
    rest.iter().fold(hash, step)
}

/// Hashes each column of the blocks by itself, and then weighs the columns.
#[inline(never)]
fn hash_blocks<T: Copy + Into<i32>>(initial: i32, blocks: &[[T; BLOCK]]) -> i32 {
    const WEIGHTS: [i32; BLOCK] = {
        let (mut weights, mut column) = ([1i32; BLOCK], BLOCK - 1);
        while column > 0 {
            (weights[column - 1], column) = (weights[column].wrapping_mul(31), column - 1);
        }
        weights
    };
    with_wide_vectors(
        #[inline(always)]
        || {
            let mut columns = [0i32; BLOCK];
            columns[BLOCK - 1] = initial;
            for block in blocks {
                for (column, &element) in columns.iter_mut().zip(block) {
                    *column = column.wrapping_mul(31i32.wrapping_pow(BLOCK as u32)).wrapping_add(element.into());
                }
            }
            columns
                .iter()
                .zip(WEIGHTS)
                .fold(0i32, |sum, (column, weight)| sum.wrapping_add(column.wrapping_mul(weight)))
        },
    )
}

/// The first position of a 16-bit element.
#[inline]
pub fn position(elements: &[u16], wanted: u16) -> Option<usize> {
    let lacks = |block: &&[u16; BLOCK]| !block.iter().fold(false, |found, &element| found | (element == wanted));
    let skipped = match elements.as_chunks().0 {
        [] => 0,
        blocks => with_wide_vectors(
            #[inline(always)]
            || BLOCK * blocks.iter().take_while(lacks).count(),
        ),
    };
    elements[skipped..].iter().position(|&element| element == wanted).map(|at| skipped + at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_is_found_wherever_it_is() {
        let same = [7u8; 299];
        assert_eq!(mismatch(&same, &same[..20]), None);
        for at in 0..same.len() {
            let mut other = same;
            other[at] = 8;
            assert_eq!(mismatch(&same, &other), Some(at));
        }
    }

    #[test]
    fn an_element_is_found_wherever_it_is() {
        let elements: Vec<u16> = (0..200).map(|index| index * 256).collect();
        (0..200).for_each(|at| assert_eq!(position(&elements, elements[at]), Some(at)));
        assert_eq!(position(&elements, 1), None);
    }

    #[test]
    fn a_long_hash_is_the_same_as_one_made_step_by_step() {
        let elements: Vec<i8> = (0..300).map(|index| (index * 37) as i8).collect();
        let mut expected = 1i32;
        for (length, &next) in elements.iter().enumerate() {
            assert_eq!(polynomial_hash(1, &elements[..length]), expected);
            expected = expected.wrapping_mul(31).wrapping_add(next.into());
        }
    }

    #[test]
    fn the_hash_is_that_of_java_strings() {
        assert_eq!(polynomial_hash(0, b"hello"), 99162322);
        assert_eq!(polynomial_hash(0, b"polygenelubricants"), i32::MIN);
    }
}
