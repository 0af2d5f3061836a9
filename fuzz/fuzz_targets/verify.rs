//! The verifier judges any well-formed class.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    merapi_fuzz::verified(bytes);
});
