//! `Throwable` and `StackTraceElement`.

use std::sync::OnceLock;

use merapi_classloader::{ClassRef, FieldRef, MethodRef};
use merapi_runtime::{Frame, Global, Handle, Obj, Result, Root, Thread};

use crate::binding::{NativeClass, class, full};
use crate::{null_message, settings};

pub(super) const NATIVES: &[NativeClass] = &[
    class("java/lang/Throwable", &[full("fillInStackTrace", fill_in)]),
    class("java/lang/NullPointerException", &[full("getExtendedNPEMessage", explain_null)]),
    class(
        "java/lang/StackTraceElement",
        &[full("initStackTraceElements", describe_throwable), full("initStackTraceElements", describe_backtrace)],
    ),
];

/// The visible frames of a thread at one moment. It keeps their classes loaded.
pub struct StackTrace {
    frames: Vec<Frame>,
    _mirrors: Vec<Global>,
}

impl StackTrace {
    /// Up to `limit` frames of the calling thread or a stopped one.
    pub fn of(thread: &Thread, limit: usize) -> Self {
        let frames = thread.frames(limit, |frame| !frame.method.is_hidden());
        let mortal = frames.iter().map(|frame| frame.method.class).filter(|class| !class.arena.is_permanent());
        Self { _mirrors: mortal.map(|class| Global::new(thread.mirror(class))).collect(), frames }
    }

    /// The frames, newest first.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// The frames as a `StackTraceElement[]`.
    pub fn to_array(&self, thread: &mut Thread) -> Result<Handle> {
        let class = thread.boot_class("java/lang/StackTraceElement")?;
        thread.new_array_with(class, &self.frames, |thread, frame| {
            let element = thread.instantiate(class)?;
            describe(thread, &element, frame.method, frame.line()).map(|()| Some(element))
        })
    }
}

fn fill_in(thread: &mut Thread, throwable: &Root, _: i32) -> Result<Handle> {
    thread.fill_in_stack_trace(throwable)?;
    Ok(thread.get(throwable).handle())
}

fn backtrace_of(thread: &Thread, throwable: &Root) -> Option<Handle> {
    thread.get(throwable).get_ref(thread.known().throwable_backtrace).map(Obj::handle)
}

#[allow(unsafe_code)]
fn frames_in(thread: &Thread, backtrace: Option<&Root>) -> Vec<Frame> {
    // SAFETY: the callers pass the value of a `Throwable`'s field, which the library only carries.
    backtrace.map_or_else(Vec::new, |backtrace| unsafe { thread.backtrace_frames(thread.get(backtrace)) })
}

fn describe_throwable(thread: &mut Thread, elements: &Root, throwable: &Root) -> Result<()> {
    describe_backtrace(thread, elements, backtrace_of(thread, throwable).as_deref(), 0)
}

fn describe_backtrace(thread: &mut Thread, elements: &Root, backtrace: Option<&Root>, _depth: i32) -> Result<()> {
    for (index, frame) in (0..thread.get(elements).length()).zip(frames_in(thread, backtrace)) {
        let element =
            thread.get(elements).element(index).map(Obj::handle).ok_or_else(|| thread.throw_null_pointer())?;
        describe(thread, &element, frame.method, frame.line())?;
    }
    Ok(())
}

/// The fields that [`describe`] uses, which are found once: programs that log call it for every frame.
fn element_fields(thread: &mut Thread, class: ClassRef) -> Result<[FieldRef; 9]> {
    static FIELDS: OnceLock<[FieldRef; 9]> = OnceLock::new();
    const NAMES: [&str; 8] = [
        "methodName",
        "fileName",
        "moduleName",
        "moduleVersion",
        "declaringClass",
        "declaringClassObject",
        "classLoaderName",
        "lineNumber",
    ];
    if let Some(fields) = FIELDS.get() {
        return Ok(*fields);
    }
    let mut fields = [thread.library_field(thread.known().class_loader, "name")?; 9];
    for (field, name) in fields.iter_mut().zip(NAMES) {
        *field = thread.library_field(class, name)?;
    }
    Ok(*FIELDS.get_or_init(|| fields))
}

/// Fills in a `StackTraceElement`.
pub(super) fn describe(thread: &mut Thread, element: &Root, method: MethodRef, line: i32) -> Result<()> {
    let [text_fields @ .., class_name, mirror, loader_name, line_number, name_in_loader] =
        element_fields(thread, thread.get(element).class())?;
    let (class, file) = (method.class, method.pool.file);
    let texts = [
        Some(method.name()),
        file.attributes.source_file(&file.pool).ok().flatten(),
        class.module().name().map(str::as_bytes),
        class.module().info().and_then(|info| info.version.as_deref()).map(str::as_bytes),
    ];
    for (field, text) in text_fields.into_iter().zip(texts) {
        let text = text.map(|text| thread.intern_mutf8(text)).transpose()?;
        thread.get(element).set_ref(field, text.map(|text| thread.get(&text)));
    }
    let name = super::class::name(thread, class)?;
    let element = thread.get(element);
    element.set_ref(class_name, thread.get(&name));
    element.set_ref(mirror, thread.mirror(class));
    element.set_ref(loader_name, thread.loader_object(class.loader).and_then(|loader| loader.get_ref(name_in_loader)));
    element.set(line_number, line);
    Ok(())
}

fn explain_null(thread: &mut Thread, exception: &Root) -> Result<Option<Handle>> {
    let backtrace = backtrace_of(thread, exception)
        .filter(|backtrace| settings().null_messages && thread.backtrace_starts_at_thrower(thread.get(backtrace)));
    let thrower = frames_in(thread, backtrace.as_deref()).first().copied().filter(|frame| frame.instruction.is_some());
    let message = thrower
        .and_then(|frame| null_message::describe(frame.method.pool.file, frame.method.member, frame.bci().into()));
    message.map(|message| thread.new_string(&message)).transpose()
}
