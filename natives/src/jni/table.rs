//! The JNI function table, in the order of the specification's indices.

use std::sync::LazyLock;

use super::calls::{Array, List, call_exact, call_static, call_virtual, construct};
use super::{address, arrays, classes, exceptions, fields, invocation, linking, objects, references, strings};
use crate::x86_64::variadic_entry;

const FUNCTION_COUNT: usize = 236;
const PRIMITIVE_TYPES: usize = 8;
/// The primitive types, references and `void`.
const RESULT_TYPES: usize = PRIMITIVE_TYPES + 2;

macro_rules! addresses {
    ($($function:expr),+ $(,)?) => { vec![$(address!($function)),+] };
}

/// A call with `...`, with a `va_list` and with an array of arguments.
macro_rules! call_forms {
    ($function:ident, $fixed:literal, $register:literal) => {
        vec![
            variadic_entry!($fixed, $register, $function::<List>),
            address!($function::<List>),
            address!($function::<Array>),
        ]
    };
}

pub(super) fn functions() -> &'static [usize; FUNCTION_COUNT] {
    static TABLE: LazyLock<[usize; FUNCTION_COUNT]> =
        LazyLock::new(|| sections().concat().try_into().expect("every function is listed"));
    &TABLE
}

fn sections() -> Vec<Vec<usize>> {
    let field_accessors = [
        vec![address!(fields::get); PRIMITIVE_TYPES + 1],
        addresses![fields::set_reference],
        vec![address!(fields::set_primitive); PRIMITIVE_TYPES],
    ];
    vec![
        vec![0; 4],
        addresses![invocation::version, classes::define, classes::find],
        addresses![classes::from_reflected_method, classes::from_reflected_field, classes::to_reflected_method],
        addresses![classes::superclass, classes::is_assignable, classes::to_reflected_field],
        addresses![exceptions::throw, exceptions::throw_new, exceptions::occurred, exceptions::describe],
        addresses![exceptions::clear, exceptions::fatal_error, references::push_frame, references::pop_frame],
        addresses![references::new_global, references::delete_global, references::delete_local, references::is_same],
        addresses![references::new_local, references::ensure_capacity, objects::allocate],
        call_forms!(construct, 3, "rcx"),
        addresses![objects::class_of, objects::is_instance, classes::method_id::<false>],
        call_forms!(call_virtual, 3, "rcx").repeat(RESULT_TYPES),
        call_forms!(call_exact, 4, "r8").repeat(RESULT_TYPES),
        addresses![classes::field_id::<false>],
        field_accessors.concat(),
        addresses![classes::method_id::<true>],
        call_forms!(call_static, 3, "rcx").repeat(RESULT_TYPES),
        addresses![classes::field_id::<true>],
        field_accessors.concat(),
        addresses![strings::new, strings::length, strings::chars, strings::release],
        addresses![strings::new_utf, strings::utf_length, strings::utf_chars, strings::release],
        addresses![arrays::length, arrays::new_objects, arrays::element, arrays::set_element],
        addresses![arrays::new_primitive::<b'Z'>, arrays::new_primitive::<b'B'>, arrays::new_primitive::<b'C'>],
        addresses![arrays::new_primitive::<b'S'>, arrays::new_primitive::<b'I'>, arrays::new_primitive::<b'J'>],
        addresses![arrays::new_primitive::<b'F'>, arrays::new_primitive::<b'D'>],
        vec![address!(arrays::elements); PRIMITIVE_TYPES],
        vec![address!(arrays::release_elements); PRIMITIVE_TYPES],
        vec![address!(arrays::region); PRIMITIVE_TYPES],
        vec![address!(arrays::set_region); PRIMITIVE_TYPES],
        addresses![linking::register, linking::unregister, objects::enter_monitor, objects::exit_monitor],
        addresses![invocation::get_java_vm, strings::region, strings::utf_region],
        addresses![arrays::enter_critical, arrays::exit_critical, strings::chars, strings::release],
        addresses![references::new_weak, references::delete_global, exceptions::check],
        addresses![objects::new_buffer, objects::buffer_address, objects::buffer_capacity, references::kind],
        addresses![classes::module, objects::is_virtual_thread, strings::utf_length_as_long],
    ]
}
