//! `StackWalker`. Most walks end within their first batch. One that does not takes all the other frames at once.

use std::cell::RefCell;

use merapi_classloader::{Annotation, MethodRef};
use merapi_runtime::{Frame, Handle, Obj, Result, Root, Thread, args};

use crate::binding::{Binding, NativeClass, class, full, leaf};
use crate::jni::attachment;

pub(super) const NATIVES: &[NativeClass] = &[
    class("java/lang/StackStreamFactory", &[leaf("checkStackWalkModes", |_: &Thread| true)]),
    class("java/lang/StackStreamFactory$AbstractStackWalker", WALKER),
    class("java/lang/StackFrameInfo", &[full("expandStackFrameInfo", expand)]),
    class("java/lang/StackTraceElement", &[full("initStackTraceElement", describe)]),
];

type Ignored<'a> = Option<&'a Root>;

const WALKER: &[Binding] = &[
    full(
        "callStackWalk",
        |thread: &mut Thread, walker: &Root, mode: i64, skip: i32, count: i32, start: i32, buffer: &Root| {
            walk(thread, walker, skip, Batch { mode: mode as i32, buffer, start, end: start + count })
        },
    ),
    full(
        "callStackWalk",
        |thread: &mut Thread,
         walker: &Root,
         mode: i64,
         skip: i32,
         _: Ignored<'_>,
         _: Ignored<'_>,
         count: i32,
         start: i32,
         buffer: &Root| {
            walk(thread, walker, skip, Batch { mode: mode as i32, buffer, start, end: start + count })
        },
    ),
    full(
        "callStackWalk",
        |thread: &mut Thread,
         walker: &Root,
         mode: i32,
         skip: i32,
         _: Ignored<'_>,
         _: Ignored<'_>,
         end: i32,
         start: i32,
         buffer: &Root| { walk(thread, walker, skip, Batch { mode, buffer, start, end }) },
    ),
    full(
        "fetchStackFrames",
        |thread: &mut Thread, _: &Root, mode: i64, anchor: i64, count: i32, start: i32, buffer: &Root| {
            Ok(start + fill(thread, anchor, Batch { mode: mode as i32, buffer, start, end: start + count })?)
        },
    ),
    full(
        "fetchStackFrames",
        |thread: &mut Thread, _: &Root, mode: i32, anchor: i64, _: i32, end: i32, start: i32, buffer: &Root| {
            fill(thread, anchor, Batch { mode, buffer, start, end })
        },
    ),
];

/// The bits of a walk's mode.
const CLASSES_ONLY: i32 = 0x2;
const CALLER_CLASS: i32 = 0x4;
const SHOW_HIDDEN: i32 = 0x20;
const LIVE_FRAMES: i32 = 0x100;

/// The bits of `MemberName.flags`.
const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const CALLER_SENSITIVE: i32 = 0x10_0000;
const HIDDEN_MEMBER: i32 = 0x40_0000;

/// A thread's open walks. A walk's anchor is its position here, from 1.
#[derive(Default)]
pub(crate) struct OpenWalks(RefCell<Vec<Walk>>);

struct Walk {
    /// The frames that have been taken and not yet given.
    ready: std::vec::IntoIter<Frame>,
    /// How many frames the first batch covered, until the others are taken.
    covered: Option<usize>,
}

/// The frames that a walk shows, up to `limit`. `newer_walks` have been opened since that one.
fn frames_of(thread: &Thread, mode: i32, mut newer_walks: usize, limit: usize) -> Vec<Frame> {
    let shows_hidden = mode & (SHOW_HIDDEN | CALLER_CLASS) == SHOW_HIDDEN;
    let (mut has_started, mut is_past_walker) = (false, false);
    thread.frames(limit, |Frame { method, .. }| {
        let is_walker = || {
            method.class.name == b"java/lang/StackWalker"
                || method.class.name.starts_with(b"java/lang/StackStreamFactory")
        };
        if !has_started && method.name() == b"callStackWalk" && is_walker() {
            has_started = newer_walks == 0;
            newer_walks = newer_walks.saturating_sub(1);
        }
        is_past_walker = is_past_walker || has_started && !is_walker();
        is_past_walker && method.linker.is_none() && (shows_hidden || !method.is_hidden())
    })
}

#[derive(Clone, Copy)]
struct Batch<'a> {
    mode: i32,
    buffer: &'a Root,
    start: i32,
    end: i32,
}

fn walk(thread: &mut Thread, walker: &Root, skip: i32, batch: Batch<'_>) -> Result<Option<Handle>> {
    if batch.mode & LIVE_FRAMES != 0 {
        return Err(
            thread.throw("java/lang/UnsupportedOperationException", "Merapi does not show the locals of frames")
        );
    }
    let covered = (skip + batch.end - batch.start) as usize;
    let mut frames = frames_of(thread, batch.mode, 0, covered);
    frames.drain(..frames.len().min(skip as usize));
    let asker = frames.first().map(|frame| frame.method).filter(|_| batch.mode & CALLER_CLASS != 0);
    if let Some(method) = asker.filter(|method| method.has(Annotation::CallerSensitive)) {
        let message = format!("StackWalker::getCallerClass called from @CallerSensitive {method} method");
        return Err(thread.throw("java/lang/UnsupportedOperationException", message));
    }
    attachment(thread).walks.0.borrow_mut().push(Walk { ready: frames.into_iter(), covered: Some(covered) });
    let anchor = attachment(thread).walks.0.borrow().len() as i64;
    let result = fill(thread, anchor, batch).and_then(|count| {
        let arguments = args![anchor, skip, count, batch.start, batch.start + count];
        let class = thread.boot_class("java/lang/StackStreamFactory$AbstractStackWalker")?;
        thread.call_library(walker, class, "doStackWalk", "(JIIII)Ljava/lang/Object;", arguments)
    });
    attachment(thread).walks.0.borrow_mut().pop();
    Ok(result?.object())
}

/// The next frames of a walk, each with its index in the buffer.
fn take(thread: &Thread, anchor: i64, batch: Batch<'_>) -> Vec<(usize, Frame)> {
    let mut walks = attachment(thread).walks.0.borrow_mut();
    let Some([walk, newer @ ..]) = walks.get_mut((anchor - 1) as usize..) else { return Vec::new() };
    let indices = batch.start as usize..thread.get(batch.buffer).length().min(batch.end as usize);
    if let Some(covered) = walk.covered.take_if(|_| walk.ready.len() < indices.len()) {
        let others = frames_of(thread, batch.mode, newer.len(), usize::MAX).into_iter().skip(covered);
        walk.ready = walk.ready.by_ref().chain(others).collect::<Vec<_>>().into_iter();
    }
    indices.zip(&mut walk.ready).collect()
}

/// Returns how many frames it put in the buffer.
fn fill(thread: &mut Thread, anchor: i64, batch: Batch<'_>) -> Result<i32> {
    let frames = take(thread, anchor, batch);
    for &(index, frame) in &frames {
        let buffer = thread.get(batch.buffer);
        if buffer.class().component == Some(thread.known().class) {
            buffer.set_element(index, thread.mirror(frame.method.class));
        } else {
            let info = buffer.element(index).map(Obj::handle).ok_or_else(|| thread.throw_null_pointer())?;
            record(thread, &info, frame, batch.mode)?;
        }
    }
    Ok(frames.len() as i32)
}

/// Fills in a `StackFrameInfo`, or the `ClassFrameInfo` of a JDK that has those.
fn record(thread: &mut Thread, info: &Root, frame: Frame, mode: i32) -> Result<()> {
    let (method, has_method) = (frame.method, mode & CLASSES_ONLY == 0);
    let subject = if has_method { thread.new_resolved_name(method)? } else { thread.mirror(method.class).handle() };
    let (info, subject) = (thread.get(info), thread.get(&subject));
    let flags = i32::from(method.flags)
        | if method.name().starts_with(b"<") { IS_CONSTRUCTOR } else { IS_METHOD }
        | if method.has(Annotation::CallerSensitive) { CALLER_SENSITIVE } else { 0 };
    if let Some(member) = member_name(info) {
        member.set_ref("clazz", thread.mirror(method.class));
        member.set_ref("method", subject);
        member.set("flags", flags);
    } else {
        info.set_ref("classOrMemberName", subject);
        info.set("flags", info.get::<i32>("flags") | flags | if method.is_hidden() { HIDDEN_MEMBER } else { 0 });
    }
    if has_method {
        info.set("bci", i32::from(frame.bci()));
    }
    Ok(())
}

fn member_name(info: Obj<'_>) -> Option<Obj<'_>> {
    info.get_ref(info.class().field("memberName")?)
}

fn method_of(thread: &mut Thread, info: &Root) -> Result<MethodRef> {
    let info = thread.get(info);
    let resolved =
        member_name(info).map_or_else(|| info.get_ref("classOrMemberName"), |member| member.get_ref("method"));
    resolved.and_then(|resolved| thread.resolved_target(resolved)).ok_or_else(|| thread.throw_null_pointer())
}

fn expand(thread: &mut Thread, info: &Root) -> Result<()> {
    let method = method_of(thread, info)?;
    for (field, text) in [("name", method.name()), ("type", method.descriptor().0)] {
        if thread.get(info).get_ref(field).is_none() {
            let text = thread.intern_mutf8(text)?;
            thread.get(info).set_ref(field, thread.get(&text));
        }
    }
    Ok(())
}

fn describe(thread: &mut Thread, element: &Root, info: &Root) -> Result<()> {
    let method = method_of(thread, info)?;
    let line = method.line_at(thread.get(info).get::<i32>("bci") as u16).map_or(-1, i32::from);
    super::stack_trace::describe(thread, element, method, if method.is_native() { -2 } else { line })
}
