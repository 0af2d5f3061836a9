//! The inner loops of `BigInteger`. A magnitude is 32-bit words, the most significant first.

/// The longest modulus, in words, that [`montgomery_product`] takes.
pub const MAX_MONTGOMERY_WORDS: usize = 512;
const MAX_LIMBS: usize = MAX_MONTGOMERY_WORDS / 2;

/// Adds `factor` times `words` to `sum`, which is as long, and returns the carry.
#[inline]
pub fn multiply_add(sum: &mut [u32], words: &[u32], factor: u32) -> u32 {
    let carry = sum.iter_mut().rev().zip(words.iter().rev()).fold(0, |carry, (word, &other)| {
        let total = u64::from(other) * u64::from(factor) + u64::from(*word) + carry;
        *word = total as u32;
        total >> 32
    });
    carry as u32
}

/// Sets `product`, which is as long as both factors together.
pub fn multiply(left: &[u32], right: &[u32], product: &mut [u32]) {
    let (short, long) = if left.len() <= right.len() { (left, right) } else { (right, left) };
    product.fill(0);
    for (position, &factor) in short.iter().enumerate().rev() {
        product[position] = multiply_add(&mut product[position + 1..][..long.len()], long, factor);
    }
}

/// 64-bit limbs, the least significant first.
fn limbs<'a>(words: &[u32], storage: &'a mut [u64]) -> &'a [u64] {
    let pairs = words.as_chunks::<2>().0;
    storage
        .iter_mut()
        .zip(pairs.iter().rev())
        .for_each(|(limb, &[high, low])| *limb = u64::from(high) << 32 | u64::from(low));
    &storage[..pairs.len()]
}

/// Sets `result` to `left * right / 2^bits`, modulo `modulus`. All four have `bits` bits, a multiple of 64, and
/// `inverse` is the negated inverse of the modulus, modulo 2^64. The factors are below the modulus.
pub fn montgomery_product(left: &[u32], right: &[u32], modulus: &[u32], inverse: u64, result: &mut [u32]) {
    // Clearing scratch space for the longest modulus would take longer than a short product.
    if modulus.len() <= 64 {
        montgomery_within::<32>(left, right, modulus, inverse, result);
    } else {
        montgomery_within::<MAX_LIMBS>(left, right, modulus, inverse, result);
    }
}

fn montgomery_within<const LIMBS: usize>(
    left: &[u32],
    right: &[u32],
    modulus: &[u32],
    inverse: u64,
    result: &mut [u32],
) {
    let [a, b, n, total] = &mut [[0; LIMBS]; 4];
    let (left, right, modulus) = (limbs(left, a), limbs(right, b), limbs(modulus, n));
    let (total, mut top) = (&mut total[..modulus.len()], 0u64);
    for &factor in left {
        // This multiple of the modulus clears the lowest limb, which is then shifted out.
        let multiple = factor.wrapping_mul(right[0]).wrapping_add(total[0]).wrapping_mul(inverse);
        let (mut carry, mut reduction_carry) = (0, 0);
        for index in 0..total.len() {
            let sum;
            (sum, carry) = factor.carrying_mul_add(right[index], total[index], carry);
            let reduced;
            (reduced, reduction_carry) = multiple.carrying_mul_add(modulus[index], sum, reduction_carry);
            total[index.saturating_sub(1)] = reduced;
        }
        let highest = u128::from(top) + u128::from(carry) + u128::from(reduction_carry);
        (total[modulus.len() - 1], top) = (highest as u64, (highest >> 64) as u64);
    }
    if top != 0 || total.iter().rev().ge(modulus.iter().rev()) {
        let mut borrow = false;
        for (limb, &other) in total.iter_mut().zip(modulus) {
            (*limb, borrow) = limb.borrowing_sub(other, borrow);
        }
    }
    let pairs = result.as_chunks_mut::<2>().0.iter_mut().rev();
    pairs.zip(total).for_each(|(pair, limb)| *pair = [(*limb >> 32) as u32, *limb as u32]);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(value: u128) -> [u32; 4] {
        [96, 64, 32, 0].map(|shift| (value >> shift) as u32)
    }

    #[test]
    fn a_product_carries_through_every_word() {
        let mut product = [9; 4];
        multiply(&[u32::MAX; 2], &[u32::MAX, 5], &mut product);
        assert_eq!(product, words(u128::from(u64::MAX) * (u128::from(u32::MAX) << 32 | 5)));
    }

    #[test]
    fn a_montgomery_product_with_the_radix_changes_nothing() {
        let modulus = u128::MAX - 158;
        let inverse = (0..6).fold(1u64, |x, _| x.wrapping_mul(2u64.wrapping_sub((modulus as u64).wrapping_mul(x))));
        let radix = words(0u128.wrapping_sub(modulus));
        for value in [0, 1, 0xDEAD_BEEF << 70, modulus - 1] {
            let mut result = [0; 4];
            montgomery_product(&words(value), &radix, &words(modulus), inverse.wrapping_neg(), &mut result);
            assert_eq!(result, words(value));
        }
    }
}
