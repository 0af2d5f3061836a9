//! The inner loops of `BigInteger`. A magnitude is 32-bit words, the most significant first.
#![allow(unsafe_code)]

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
    // The library splits longer factors. Clearing more scratch space would take longer than a short product.
    match long.len() {
        _ if short.len() < 4 => multiply_words(short, long, product),
        ..=32 => multiply_limbs::<16>(short, long, product),
        33..=256 => multiply_limbs::<128>(short, long, product),
        _ => multiply_words(short, long, product),
    }
}

fn multiply_words(short: &[u32], long: &[u32], product: &mut [u32]) {
    product.fill(0);
    for (position, &factor) in short.iter().enumerate().rev() {
        product[position] = multiply_add(&mut product[position + 1..][..long.len()], long, factor);
    }
}

fn multiply_limbs<const LIMBS: usize>(short: &[u32], long: &[u32], product: &mut [u32]) {
    let ([a, b], mut total) = (&mut [[0; LIMBS]; 2], [[0; LIMBS]; 2]);
    let (short, long, total) = (limbs(short, a), limbs(long, b), total.as_flattened_mut());
    for (position, &factor) in short.iter().enumerate() {
        let mut carry = 0;
        for (sum, &limb) in total[position..].iter_mut().zip(long) {
            (*sum, carry) = factor.carrying_mul_add(limb, *sum, carry);
        }
        total[position + long.len()] = carry;
    }
    store_limbs(total, product);
}

/// 64-bit limbs, the least significant first.
#[inline(always)]
fn limbs<'a>(words: &[u32], storage: &'a mut [u64]) -> &'a [u64] {
    let (odd, pairs) = words.as_rchunks::<2>();
    for (limb, &[high, low]) in storage.iter_mut().zip(pairs.iter().rev()) {
        *limb = u64::from(high) << 32 | u64::from(low);
    }
    odd.iter().for_each(|&word| storage[pairs.len()] = word.into());
    &storage[..pairs.len() + odd.len()]
}

#[inline(always)]
fn store_limbs(limbs: &[u64], words: &mut [u32]) {
    let (odd, pairs) = words.as_rchunks_mut::<2>();
    odd.iter_mut().for_each(|word| *word = limbs[pairs.len()] as u32);
    pairs.iter_mut().rev().zip(limbs).for_each(|(pair, &limb)| *pair = [(limb >> 32) as u32, limb as u32]);
}

/// Sets `result` to `left * right / 2^bits`, modulo `modulus`. All four have `bits` bits, a multiple of 64, and
/// `inverse` is the negated inverse of the modulus, modulo 2^64. The factors are below the modulus.
pub fn montgomery_product(left: &[u32], right: &[u32], modulus: &[u32], inverse: u64, result: &mut [u32]) {
    #[target_feature(enable = "bmi2")]
    fn with_wide_multiply(factors: [&[u32]; 3], inverse: u64, result: &mut [u32]) {
        montgomery_by_size(factors, inverse, result);
    }
    if is_x86_feature_detected!("bmi2") {
        // SAFETY: the CPU has the instructions.
        unsafe { with_wide_multiply([left, right, modulus], inverse, result) }
    } else {
        montgomery_by_size([left, right, modulus], inverse, result);
    }
}

/// The usual sizes get loops of a known length, which are unrolled.
#[inline(always)]
fn montgomery_by_size(factors: [&[u32]; 3], inverse: u64, result: &mut [u32]) {
    match factors[2].len() / 2 {
        4 => montgomery_within::<4>(4, factors, inverse, result),
        8 => montgomery_within::<8>(8, factors, inverse, result),
        16 => montgomery_within::<16>(16, factors, inverse, result),
        count @ ..=32 => montgomery_within::<32>(count, factors, inverse, result),
        count => montgomery_within::<MAX_LIMBS>(count, factors, inverse, result),
    }
}

#[inline(always)]
fn montgomery_within<const LIMBS: usize>(count: usize, factors: [&[u32]; 3], inverse: u64, result: &mut [u32]) {
    let ([a, b, n, total], [left, right, modulus]) = (&mut [[0; LIMBS]; 4], factors);
    let (left, right) = (limbs(&left[..2 * count], a), limbs(&right[..2 * count], b));
    let (modulus, total, mut top) = (limbs(&modulus[..2 * count], n), &mut total[..count], 0u64);
    for &factor in left {
        // This multiple of the modulus clears the lowest limb, which is then shifted out.
        let multiple = factor.wrapping_mul(right[0]).wrapping_add(total[0]).wrapping_mul(inverse);
        let (mut carry, mut reduction_carry) = (0, 0);
        for index in 0..count {
            let sum;
            (sum, carry) = factor.carrying_mul_add(right[index], total[index], carry);
            let reduced;
            (reduced, reduction_carry) = multiple.carrying_mul_add(modulus[index], sum, reduction_carry);
            total[index.saturating_sub(1)] = reduced;
        }
        let highest = u128::from(top) + u128::from(carry) + u128::from(reduction_carry);
        (total[count - 1], top) = (highest as u64, (highest >> 64) as u64);
    }
    if top != 0 || total.iter().rev().ge(modulus.iter().rev()) {
        let mut borrow = false;
        for (limb, &other) in total.iter_mut().zip(modulus) {
            (*limb, borrow) = limb.borrowing_sub(other, borrow);
        }
    }
    store_limbs(total, &mut result[..2 * count]);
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
    fn limbs_and_words_give_one_product() {
        let digits: Vec<u32> =
            (1..300u32).map(|index| if index % 3 == 0 { u32::MAX } else { index.wrapping_mul(0x9E37_79B9) }).collect();
        for (short, long) in [(4, 4), (5, 5), (4, 7), (31, 32), (32, 32), (9, 33), (255, 256)] {
            let [mut found, mut expected] = [(); 2].map(|()| vec![1; short + long]);
            multiply(&digits[..short], &digits[9..][..long], &mut found);
            multiply_words(&digits[..short], &digits[9..][..long], &mut expected);
            assert_eq!(found, expected);
        }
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
