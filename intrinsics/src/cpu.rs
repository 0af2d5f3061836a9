//! Using more of the processor than every x86-64 has.
#![allow(unsafe_code)]

/// Runs `body`, compiled for 256-bit vectors if the processor has them. Mark `body` `#[inline(always)]`.
#[inline(always)]
pub(crate) fn with_wide_vectors<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn run<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: the processor has the feature.
        return unsafe { run(body) };
    }
    body()
}
