//! The methods of `String` and `StringBuilder` that programs call most, each of which is several calls in bytecode.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use merapi_classloader::ClassRef;
use merapi_runtime::{Obj, Thread};

use crate::binding::{Array, Shortcut, shortcut, span};

pub(super) const STRING: &[Shortcut] = &[
    shortcut("length", "()I", |_: &Thread, string: Obj<'static>| Some(Text::of(string, &OF_STRING)?.length() as i32)),
    shortcut("charAt", "(I)C", |_: &Thread, string: Obj<'static>, at: i32| Text::of(string, &OF_STRING)?.unit(at)),
    shortcut("equals", "(Ljava/lang/Object;)Z", equals),
    shortcut("startsWith", "(Ljava/lang/String;I)Z", starts_with),
];

pub(super) const BUILDER: &[Shortcut] = &[
    shortcut("append", "(C)Ljava/lang/StringBuilder;", append_unit),
    shortcut("append", "(Ljava/lang/String;)Ljava/lang/StringBuilder;", append_string),
];

const LATIN1: u8 = 0;

/// The offsets of `value`, `coder` and a builder's `count`. A process has one class library.
type Layout = [AtomicU32; 3];

static OF_STRING: Layout = [const { AtomicU32::new(0) }; 3];
static OF_BUILDER: Layout = [const { AtomicU32::new(0) }; 3];

/// Gives `table`, once the layouts that its functions rely on are known.
pub(super) fn with_layout(thread: &Thread, class: ClassRef, table: &'static [Shortcut]) -> Option<&'static [Shortcut]> {
    let string = thread.known().string;
    let builder = (class != string).then_some((class, &OF_BUILDER[..]));
    for (class, offsets) in [(string, &OF_STRING[..2])].into_iter().chain(builder) {
        for (offset, name) in
            offsets.iter().zip(["value", "coder", "count"]).filter(|(offset, _)| offset.load(Relaxed) == 0)
        {
            offset.store(class.field(name)?.offset, Relaxed);
        }
    }
    Some(table)
}

/// Where a field of a string or a builder is.
#[inline(always)]
fn place<T>(object: Obj<'_>, offset: &AtomicU32) -> *mut T {
    (object.raw().address() + offset.load(Relaxed) as usize).as_ptr()
}

/// The contents of a string, or the storage of a builder.
#[derive(Clone, Copy)]
struct Text {
    value: Array<u8>,
    coder: u8,
}

impl Text {
    #[inline(always)]
    fn of(object: Obj<'static>, layout: &Layout) -> Option<Text> {
        // SAFETY: the shortcut's descriptor makes the object one of the layout's class, whose `value` is a `byte[]`.
        unsafe {
            Some(Text {
                value: Array::of(object.thread().wrap_bits(*place(object, &layout[0]))?),
                coder: *place(object, &layout[1]),
            })
        }
    }

    #[inline(always)]
    fn length(self) -> usize {
        self.value.all().len() >> self.coder
    }

    #[inline(always)]
    fn unit(self, at: i32) -> Option<u16> {
        let at = usize::try_from(at).ok()?;
        if self.coder == LATIN1 {
            self.value.all().get(at).map(|&byte| byte.into())
        } else {
            self.value.view().get(at).copied()
        }
    }
}

fn equals(_: &Thread, string: Obj<'static>, other: Option<Obj<'static>>) -> Option<bool> {
    let Some(other) = other.filter(|other| other.raw().shape() == string.raw().shape()) else { return Some(false) };
    let (left, right) = (Text::of(string, &OF_STRING)?, Text::of(other, &OF_STRING)?);
    Some(string == other || (left.coder == right.coder && left.value.all() == right.value.all()))
}

fn starts_with(_: &Thread, string: Obj<'static>, prefix: Obj<'static>, at: i32) -> Option<bool> {
    let (string, prefix) = (Text::of(string, &OF_STRING)?, Text::of(prefix, &OF_STRING)?);
    let rest = usize::try_from(at).ok().and_then(|at| string.value.all().get(at << string.coder..));
    (string.coder == prefix.coder).then(|| rest.is_some_and(|rest| rest.starts_with(prefix.value.all())))
}

/// Appends to a builder that holds Latin-1 and has room.
#[inline(always)]
fn append_latin1(builder: Obj<'static>, bytes: &[u8]) -> Option<Obj<'static>> {
    let storage = Text::of(builder, &OF_BUILDER).filter(|text| text.coder == LATIN1)?;
    let count = place::<i32>(builder, &OF_BUILDER[2]);
    // SAFETY: a builder has that field.
    let room = span(unsafe { *count }, bytes.len() as i32)?;
    storage.value.view_mut(&[])?.get_mut(room.clone())?.copy_from_slice(bytes);
    // SAFETY: as above.
    unsafe { *count = room.end as i32 };
    Some(builder)
}

fn append_unit(_: &Thread, builder: Obj<'static>, unit: u16) -> Option<Obj<'static>> {
    append_latin1(builder, &[unit.try_into().ok()?])
}

fn append_string(_: &Thread, builder: Obj<'static>, string: Obj<'static>) -> Option<Obj<'static>> {
    append_latin1(builder, Text::of(string, &OF_STRING).filter(|text| text.coder == LATIN1)?.value.all())
}
