//! What is particular to the processor.
#![allow(unsafe_code)]

use merapi_memory::Address;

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
