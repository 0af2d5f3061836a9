//! The parser, every decoder of attributes, and the format check take any bytes.
#![no_main]

use std::hint::black_box;

use merapi_classfile::{ClassFile, MethodDescriptor, mutf8};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(class) = ClassFile::parse(bytes) else { return };
    let (pool, attributes) = (&class.pool, class.attributes);
    let _ = black_box((class.check_format(), (0..=pool.count()).filter(|&index| pool.get(index).is_ok()).count()));
    let _ = black_box((attributes.bootstrap_methods(pool), attributes.record_components(pool)));
    let _ =
        black_box((attributes.inner_classes(pool), attributes.enclosing_method(pool), attributes.nest_members(pool)));
    for member in class.fields.iter().chain(&class.methods) {
        let (attributes, descriptor) = (member.attributes, MethodDescriptor(member.descriptor));
        black_box((mutf8::to_string(member.name), descriptor.java_parameters(), descriptor.result().java_name()));
        let _ = black_box((attributes.annotation_types(pool).count(), attributes.method_parameters(pool)));
        if let Ok(Some(code)) = attributes.code(pool) {
            black_box((code.line_at(pool, 1), code.local_variables(pool).count()));
        }
    }
});
