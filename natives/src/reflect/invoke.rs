//! `Method.invoke` and `Constructor.newInstance`, where the library leaves them to the VM.

use merapi_classfile::BasicType;
use merapi_classloader::MethodRef;
use merapi_runtime::{Handle, Obj, Result, Root, Thread, Thrown, Value, args};
use smallvec::SmallVec;

use super::method_of;
use crate::binding::{NativeClass, class, full};
use crate::values;

pub(super) const NATIVES: &[NativeClass] = &[
    class("jdk/internal/reflect/NativeMethodAccessorImpl", &[full("invoke0", invoke)]),
    class("jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor", &[full("invoke0", invoke)]),
    class("jdk/internal/reflect/NativeConstructorAccessorImpl", &[full("newInstance0", new_instance)]),
    class("jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor", &[full("newInstance0", new_instance)]),
];

const ILLEGAL_ARGUMENT: &str = "java/lang/IllegalArgumentException";

fn target(thread: &mut Thread, executable: &Root) -> Result<MethodRef> {
    let method = method_of(thread.get(executable)).ok_or_else(|| thread.throw("java/lang/InternalError", "invoke"))?;
    thread.initialize(method.class).map(|()| method)
}

/// Checks and unboxes the arguments.
fn convert(executable: Obj<'_>, given: Option<Obj<'_>>) -> std::result::Result<SmallVec<[Value; 6]>, Option<String>> {
    let types = executable.get_ref("parameterTypes").ok_or(None)?;
    let count = given.map_or(0, Obj::length);
    if count != types.length() {
        return Err(Some(match executable.thread().known().class_version() {
            ..=61 => "wrong number of arguments".to_owned(),
            _ => format!("wrong number of arguments: {count} expected: {}", types.length()),
        }));
    }
    let convert_one = |index: usize| {
        let wanted = types.element(index).and_then(Obj::as_class).ok_or(None)?;
        let converted = match (wanted.basic_type(), given.and_then(|given| given.element(index))) {
            (BasicType::Reference, value) => {
                value.is_none_or(|value| value.is_instance_of(wanted)).then(|| Value::Ref(value.map(Obj::handle)))
            }
            (ty, value) => {
                value.ok_or(None)?.unbox().and_then(|(boxed, bits)| values::widen(boxed, bits, ty)).map(Value::Bits)
            }
        };
        converted.ok_or_else(|| Some("argument type mismatch".to_owned()))
    };
    (0..count).map(convert_one).collect()
}

fn call(
    thread: &mut Thread,
    executable: &Root,
    method: MethodRef,
    receiver: Option<&Root>,
    given: Option<&Root>,
) -> Result<Value> {
    let converted =
        convert(thread.get(executable), given.map(|given| thread.get(given))).map_err(|problem| match problem {
            Some(problem) => thread.throw(ILLEGAL_ARGUMENT, problem),
            None => thread.throw_bare(ILLEGAL_ARGUMENT),
        })?;
    let arguments = values::arguments(method, receiver, &converted);
    let selected = match receiver.filter(|_| method.is_virtual()) {
        Some(receiver) => thread.select_method(method, thread.get(receiver).class()),
        None => Ok(method),
    };
    selected.and_then(|selected| thread.call(selected, &arguments)).map_err(|_| wrap_exception(thread))
}

fn wrap_exception(thread: &mut Thread) -> Thrown {
    let cause = thread.take_exception();
    let class = thread.boot_class("java/lang/reflect/InvocationTargetException");
    let made = class.and_then(|class| thread.construct(class, "(Ljava/lang/Throwable;)V", args![cause.as_deref()]));
    thread.throw_made(made)
}

fn invoke(
    thread: &mut Thread,
    executable: &Root,
    receiver: Option<&Root>,
    given: Option<&Root>,
) -> Result<Option<Handle>> {
    let method = target(thread, executable)?;
    let receiver = match receiver {
        _ if method.is_static() => None,
        None => return Err(thread.throw_null_pointer()),
        Some(receiver) if thread.get(receiver).is_instance_of(method.class) => Some(receiver),
        Some(_) => return Err(thread.throw(ILLEGAL_ARGUMENT, "object is not an instance of declaring class")),
    };
    let result = call(thread, executable, method, receiver, given)?;
    match method.result {
        BasicType::Void | BasicType::Reference => Ok(result.object()),
        primitive => thread.new_box(primitive, result.bits()).map(Some),
    }
}

fn new_instance(thread: &mut Thread, executable: &Root, given: Option<&Root>) -> Result<Handle> {
    let constructor = target(thread, executable)?;
    let object = crate::internal::unsafe_classes::allocate(thread, constructor.class)?;
    call(thread, executable, constructor, Some(&object), given).map(|_| object)
}
