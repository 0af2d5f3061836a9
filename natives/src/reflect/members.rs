//! `Field`, `Method`, `Constructor`, `Parameter` and `RecordComponent` objects. A `slot` is a member's index.

use merapi_classfile::{FieldType, access, names};
use merapi_classloader::{ClassRef, Declaration, FieldRef, MethodRef};
use merapi_runtime::{Handle, Obj, Result, Root, Thread, args};

use crate::binding::{Binding, NativeClass, class, full};
use crate::lang::{class_array, optional_string};

pub(super) const NATIVES: &[NativeClass] = &[
    class("java/lang/Class", CLASS),
    class("java/lang/reflect/Field", &[full("getTypeAnnotationBytes0", field_type_annotations)]),
    class(
        "java/lang/reflect/Executable",
        &[full("getParameters0", parameters), full("getTypeAnnotationBytes0", method_type_annotations)],
    ),
];

const CLASS: &[Binding] = &[
    full("getDeclaredFields0", declared_fields),
    full("getDeclaredMethods0", declared_methods::<false>),
    full("getDeclaredConstructors0", declared_methods::<true>),
    full("getRecordComponents0", record_components),
];

pub(crate) const ANNOTATIONS: &str = "RuntimeVisibleAnnotations";
pub(crate) const TYPE_ANNOTATIONS: &str = "RuntimeVisibleTypeAnnotations";

const FIELD: &str = "java/lang/reflect/Field";
const METHOD: &str = "java/lang/reflect/Method";
const CONSTRUCTOR: &str = "java/lang/reflect/Constructor";

/// The field that a `Field` stands for.
pub(crate) fn field_of(object: Obj<'_>) -> Option<FieldRef> {
    object.get_ref("clazz")?.as_class()?.fields().get(object.get::<i32>("slot") as usize)
}

/// The method that a `Method` or a `Constructor` stands for.
pub(crate) fn method_of(object: Obj<'_>) -> Option<MethodRef> {
    object.get_ref("clazz")?.as_class()?.methods().get(object.get::<i32>("slot") as usize)
}

/// The contents of an attribute that holds annotations, as a `byte[]`.
pub(crate) fn annotation_bytes(
    thread: &mut Thread,
    declaration: impl Into<Option<Declaration>>,
    attribute: &str,
) -> Result<Option<Handle>> {
    let bytes = declaration.into().and_then(|declaration| declaration.annotations(attribute));
    bytes.map(|bytes| thread.new_array_from(&bytes)).transpose()
}

fn signature(thread: &mut Thread, declaration: impl Into<Option<Declaration>>) -> Result<Option<Handle>> {
    declaration.into().and_then(Declaration::signature).map(|text| thread.intern_mutf8(text)).transpose()
}

fn type_mirror(thread: &mut Thread, user: ClassRef, ty: FieldType<'_>) -> Result<Handle> {
    thread.load_type(user.loader, ty).map(|class| thread.mirror(class).handle())
}

pub(crate) fn new_field(thread: &mut Thread, field: FieldRef) -> Result<Handle> {
    let (holder, declaration) = (thread.mirror(field.class).handle(), field.declaration());
    let (name, ty) = (thread.intern_mutf8(field.name())?, type_mirror(thread, field.class, field.descriptor())?);
    let (signature, annotations) =
        (signature(thread, declaration)?, annotation_bytes(thread, declaration, ANNOTATIONS)?);
    let (modifiers, slot, class) = (i32::from(field.flags()), i32::from(field.index), thread.boot_class(FIELD)?);
    let arguments = args![
        &holder,
        &name,
        &ty,
        modifiers,
        field.is_trusted_final(),
        slot,
        signature.as_deref(),
        annotations.as_deref()
    ];
    thread.construct(class, "(Ljava/lang/Class;Ljava/lang/String;Ljava/lang/Class;IZILjava/lang/String;[B)V", arguments)
}

/// A `Constructor` or a `Method`, whichever `method` is.
pub(crate) fn new_executable(thread: &mut Thread, method: MethodRef) -> Result<Handle> {
    let (owner, declaration @ Declaration { pool, attributes }) = (method.class, method.declaration());
    let holder = thread.mirror(owner).handle();
    let parameters =
        method.descriptor().parameters().map(|ty| thread.load_type(owner.loader, ty)).collect::<Result<Vec<_>>>()?;
    let thrown = attributes
        .exceptions(&pool.file.pool)
        .unwrap_or_default()
        .filter_map(|index| pool.file.pool.class_name(index).ok());
    let thrown = thrown.map(|name| thread.load_class(owner.loader, name)).collect::<Result<Vec<_>>>()?;
    let (parameters, thrown) = (class_array(thread, &parameters)?, class_array(thread, &thrown)?);
    let (modifiers, slot) = (i32::from(method.member.method_flags()), i32::from(method.index));
    let signature = signature(thread, declaration)?;
    let annotations = annotation_bytes(thread, declaration, ANNOTATIONS)?;
    let on_parameters = annotation_bytes(thread, declaration, "RuntimeVisibleParameterAnnotations")?;
    let common =
        args![&thrown, modifiers, slot, signature.as_deref(), annotations.as_deref(), on_parameters.as_deref()];
    if method.is_constructor() {
        let class = thread.boot_class(CONSTRUCTOR)?;
        let descriptor = "(Ljava/lang/Class;[Ljava/lang/Class;[Ljava/lang/Class;IILjava/lang/String;[B[B)V";
        return thread.construct(class, descriptor, &[&args![&holder, &parameters][..], common].concat());
    }
    let (name, result) =
        (thread.intern_mutf8(method.name())?, type_mirror(thread, owner, method.descriptor().result())?);
    let (default, class) = (annotation_bytes(thread, declaration, "AnnotationDefault")?, thread.boot_class(METHOD)?);
    let descriptor = "(Ljava/lang/Class;Ljava/lang/String;[Ljava/lang/Class;Ljava/lang/Class;[Ljava/lang/Class;IILjava/lang/String;[B[B[B)V";
    thread.construct(
        class,
        descriptor,
        &[&args![&holder, &name, &parameters, &result][..], common, args![default.as_deref()]].concat(),
    )
}

fn declared_fields(thread: &mut Thread, class: ClassRef, public_only: bool) -> Result<Handle> {
    thread.link(class)?;
    let fields: Vec<_> =
        class.fields().iter().filter(|field| !public_only || field.flags() & access::PUBLIC != 0).collect();
    let component = thread.boot_class(FIELD)?;
    thread.new_array_with(component, fields, |thread, field| new_field(thread, field).map(Some))
}

fn declared_methods<const CONSTRUCTORS: bool>(
    thread: &mut Thread,
    class: ClassRef,
    public_only: bool,
) -> Result<Handle> {
    thread.link(class)?;
    let is_wanted = |method: &MethodRef| {
        method.is_constructor() == CONSTRUCTORS
            && method.name() != names::CLASS_INITIALIZER
            && (!public_only || method.is_public())
    };
    let methods: Vec<_> = class.methods().iter().filter(is_wanted).collect();
    let component = thread.boot_class(if CONSTRUCTORS { CONSTRUCTOR } else { METHOD })?;
    thread.new_array_with(component, methods, |thread, method| new_executable(thread, method).map(Some))
}

fn record_components(thread: &mut Thread, class: ClassRef) -> Result<Option<Handle>> {
    let Some(Declaration { pool, attributes }) = class.declaration() else { return Ok(None) };
    let Ok(Some(components)) = attributes.record_components(&pool.file.pool) else { return Ok(None) };
    let component_class = thread.boot_class("java/lang/reflect/RecordComponent")?;
    let array = thread.new_array_with(component_class, components, |thread, component| {
        let declaration = Declaration { pool, attributes: component.attributes };
        let accessor = class.lookup_method(component.name, &[b"()", component.descriptor].concat());
        let fields = [
            ("clazz", Some(thread.mirror(class).handle())),
            ("name", Some(thread.intern_mutf8(component.name)?)),
            ("type", Some(type_mirror(thread, class, FieldType(component.descriptor))?)),
            ("accessor", accessor.map(|accessor| new_executable(thread, accessor)).transpose()?),
            ("signature", signature(thread, declaration)?),
            ("annotations", annotation_bytes(thread, declaration, ANNOTATIONS)?),
            ("typeAnnotations", annotation_bytes(thread, declaration, TYPE_ANNOTATIONS)?),
        ];
        let object = thread.instantiate(component_class)?;
        fields
            .into_iter()
            .for_each(|(field, value)| thread.get(&object).set_ref(field, value.map(|value| thread.get(&value))));
        Ok(Some(object))
    });
    array.map(Some)
}

fn parameters(thread: &mut Thread, executable: &Root) -> Result<Option<Handle>> {
    let Some(method) = method_of(thread.get(executable)) else { return Ok(None) };
    let declaration = method.declaration();
    let pool = &declaration.pool.file.pool;
    let Ok(Some(entries)) = declaration.attributes.method_parameters(pool) else { return Ok(None) };
    let class = thread.boot_class("java/lang/reflect/Parameter")?;
    let array = thread.new_array_with(class, entries.enumerate(), |thread, (index, entry)| {
        let name = (entry.name != 0).then(|| pool.utf8(entry.name)).transpose();
        let name = name.map_err(|error| thread.throw("java/lang/IllegalArgumentException", error.to_string()))?;
        let name = optional_string(thread, name)?;
        let arguments = args![name.as_deref(), i32::from(entry.flags), executable, index as i32];
        thread.construct(class, "(Ljava/lang/String;ILjava/lang/reflect/Executable;I)V", arguments).map(Some)
    });
    array.map(Some)
}

fn field_type_annotations(thread: &mut Thread, object: &Root) -> Result<Option<Handle>> {
    let field = field_of(thread.get(object));
    field.map_or(Ok(None), |field| annotation_bytes(thread, field.declaration(), TYPE_ANNOTATIONS))
}

fn method_type_annotations(thread: &mut Thread, object: &Root) -> Result<Option<Handle>> {
    let method = method_of(thread.get(object));
    method.map_or(Ok(None), |method| annotation_bytes(thread, method.declaration(), TYPE_ANNOTATIONS))
}
