//! What is particular to the processor.
#![allow(unsafe_code)]

use merapi_memory::{Address, Slot};

pub(crate) const CACHE_LINE_BYTES: usize = 64;

/// Starts loading the cache line at `address`, which need not be mapped.
#[inline(always)]
pub(crate) fn prefetch(address: Address) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.as_ptr());
    }
}

/// Runs `body`, compiled to count bits in one instruction if the processor can. Mark `body` `#[inline(always)]`.
#[inline(always)]
pub(crate) fn with_popcount<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("popcnt") {
        #[target_feature(enable = "popcnt")]
        fn run<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: the processor has the feature.
        return unsafe { run(body) };
    }
    body()
}

/// How many slots [`slots_within`] looks at.
pub(crate) const GROUP_SLOTS: usize = 16;

/// A bit for each slot whose bits, less `first`, are below `count`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn slots_within(group: &[Slot; GROUP_SLOTS], first: u32, count: u32) -> u16 {
    use std::arch::x86_64::*;
    // SSE2 compares only signed numbers, so both sides are moved by half the range.
    const BIAS: u32 = 1 << 31;
    // SAFETY: every x86-64 processor has SSE2, and the loads stay inside the group. They do not tear aligned slots.
    unsafe {
        let (first, count) = (_mm_set1_epi32((first ^ BIAS) as i32), _mm_set1_epi32((count ^ BIAS) as i32));
        let test = |quarter| {
            _mm_cmplt_epi32(_mm_sub_epi32(_mm_loadu_si128(group.as_ptr().cast::<__m128i>().add(quarter)), first), count)
        };
        _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(test(0), test(1)), _mm_packs_epi32(test(2), test(3)))) as u16
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn slots_within(group: &[Slot; GROUP_SLOTS], first: u32, count: u32) -> u16 {
    let is_within = |slot: &Slot| merapi_memory::Ref::to_bits(slot.get()).wrapping_sub(first) < count;
    group.iter().rev().fold(0, |found, slot| found << 1 | u16::from(is_within(slot)))
}
