//! Any method that verifies is translated to the register form, or is refused with an error.
#![no_main]

use merapi_bytecode::{RootMap, translate_method};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(class) = merapi_fuzz::verified(bytes) else { return };
    for method in &class.methods {
        if let Ok(Some(code)) = method.attributes.code(&class.pool)
            && let Ok(code) = translate_method(&code, method.descriptor, method.method_flags(), &class.pool)
        {
            std::hint::black_box(RootMap::new(&code));
        }
    }
});
