//! Comparing and hashing arrays.

/// The first position at which two slices differ, within the shorter.
#[inline]
pub fn mismatch(left: &[u8], right: &[u8]) -> Option<usize> {
    let length = left.len().min(right.len());
    let ((left_words, left_rest), (right_words, right_rest)) =
        (left[..length].as_chunks(), right[..length].as_chunks());
    for (index, (&a, &b)) in left_words.iter().zip(right_words).enumerate() {
        let difference = u64::from_le_bytes(a) ^ u64::from_le_bytes(b);
        if difference != 0 {
            return Some(index * 8 + difference.trailing_zeros() as usize / 8);
        }
    }
    left_rest.iter().zip(right_rest).position(|(a, b)| a != b).map(|index| left_words.len() * 8 + index)
}

/// Java's hash of a sequence: `hash * 31 + element` for each, starting from `initial`.
#[inline]
pub fn polynomial_hash<T: Copy + Into<i32>>(initial: i32, elements: &[T]) -> i32 {
    const LANES: usize = 8;
    let step = |hash: i32, &element: &T| hash.wrapping_mul(31).wrapping_add(element.into());
    let (blocks, rest) = elements.as_chunks::<LANES>();
    // A block's own sum does not wait for the hash so far, so blocks overlap in the processor.
    let hash = blocks.iter().fold(initial, |hash, block| {
        hash.wrapping_mul(31i32.wrapping_pow(LANES as u32)).wrapping_add(block.iter().fold(0, step))
    });
    rest.iter().fold(hash, step)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_is_found_wherever_it_is() {
        let same = [7u8; 29];
        assert_eq!(mismatch(&same, &same[..20]), None);
        for at in 0..same.len() {
            let mut other = same;
            other[at] = 8;
            assert_eq!(mismatch(&same, &other), Some(at));
        }
    }

    #[test]
    fn the_hash_is_that_of_java_strings() {
        assert_eq!(polynomial_hash(0, b"hello"), 99162322);
        assert_eq!(polynomial_hash(0, b"polygenelubricants"), i32::MIN);
    }
}
