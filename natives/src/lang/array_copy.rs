//! `System.arraycopy`.
#![allow(unsafe_code)]

use merapi_classloader::ClassRef;
use merapi_memory::Slot;
use merapi_runtime::{Obj, Result, Root, Thread};

use crate::values::PrimitiveArray;

const BAD_TYPE: &str = "java/lang/ArrayStoreException";
const BAD_RANGE: &str = "java/lang/ArrayIndexOutOfBoundsException";

/// Copies, if the ranges are good and every element of the source fits the target.
#[inline]
pub(super) fn copy_if_valid(
    thread: &Thread,
    source: Obj<'_>,
    from: i32,
    target: Obj<'_>,
    to: i32,
    count: i32,
) -> Option<()> {
    let [from, to, count] = [from, to, count].map(|number| number as u32 as usize);
    if let Some(source) = PrimitiveArray::of(source) {
        return source.copy_to(from, PrimitiveArray::of(target)?, to, count);
    }
    let is_of_references = |array: Obj<'_>| array.class().component.filter(|component| !component.is_primitive());
    let wanted = is_of_references(source).and(is_of_references(target))?;
    let (from, to) = (source.element_slots().get(from..from + count)?, target.element_slots().get(to..to + count)?);
    if source.is_instance_of(target.class()) {
        thread.mutator().copy_refs(target.raw(), from, to);
        return Some(());
    }
    copy_fitting(thread, from, target, to, wanted)
}

/// What is stored is the very copy that was checked, whatever other threads write. The arrays do not overlap, so the
/// full method can start over after a misfit.
#[inline(never)]
fn copy_fitting(thread: &Thread, from: &[Slot], target: Obj<'_>, to: &[Slot], wanted: ClassRef) -> Option<()> {
    const CHECKED_AT_ONCE: usize = 64;
    let (checked, mut fitting) = ([const { Slot::new(None) }; CHECKED_AT_ONCE], None);
    for (from, to) in from.chunks(CHECKED_AT_ONCE).zip(to.chunks(CHECKED_AT_ONCE)) {
        for (slot, copy) in from.iter().zip(&checked) {
            copy.set(slot.get());
            // SAFETY: the reference has just been read from a reachable array.
            if let Some(element) = unsafe { thread.read_root(copy) }.filter(|it| Some(it.raw().shape()) != fitting) {
                fitting = Some(element.is_instance_of(wanted).then(|| element.raw().shape())?);
            }
        }
        thread.mutator().copy_refs(target.raw(), &checked[..from.len()], to);
    }
    Some(())
}

pub(super) fn copy(thread: &mut Thread, source: &Root, from: i32, target: &Root, to: i32, count: i32) -> Result<()> {
    let (source, target) = (thread.get(source), thread.get(target));
    if copy_if_valid(thread, source, from, target, to, count).is_some() {
        return Ok(());
    }
    let outcome = copy_checking(source, from, target, to, count);
    outcome.map_err(|(class, problem)| thread.throw(class, format!("arraycopy: {problem}")))
}

fn copy_checking(
    source: Obj<'_>,
    from: i32,
    target: Obj<'_>,
    to: i32,
    count: i32,
) -> std::result::Result<(), (&'static str, String)> {
    let component = |role: &str, array: Obj<'_>| {
        array.class().component.ok_or_else(|| (BAD_TYPE, format!("{role} type {} is not an array", array.class())))
    };
    let (held, wanted) = (component("source", source)?, component("destination", target)?);
    let kind =
        |component: ClassRef| if component.is_primitive() { component.to_string() } else { "object array".to_owned() };
    if held.basic_type() != wanted.basic_type() {
        return Err((BAD_TYPE, format!("type mismatch: can not copy {}[] into {}[]", kind(held), kind(wanted))));
    }
    let ranges = [("source", source, from), ("destination", target, to)];
    let outside = |role: &str, array: Obj<'_>, index: i64| {
        Err((BAD_RANGE, format!("{role} index {index} out of bounds for {}[{}]", kind(held), array.length())))
    };
    if let Some(&(role, array, start)) = ranges.iter().find(|range| range.2 < 0) {
        return outside(role, array, start.into());
    }
    if count < 0 {
        return Err((BAD_RANGE, format!("length {count} is negative")));
    }
    let end = |start: i32| i64::from(start) + i64::from(count);
    if let Some(&(role, array, start)) = ranges.iter().find(|range| end(range.2) > range.1.length() as i64) {
        return outside(&format!("last {role}"), array, end(start));
    }
    // The arrays are of different classes, so they do not overlap.
    for (from, to) in (from as usize..).zip(to as usize..).take(count as usize) {
        match source.element(from) {
            element if element.is_none_or(|element| element.is_instance_of(wanted)) => target.set_element(to, element),
            _ if wanted.is_subtype_of(held) => {
                let problem = format!(
                    "can not cast one of the elements of {held}[] to the type of the destination array, {wanted}"
                );
                return Err((BAD_TYPE, format!("element type mismatch: {problem}")));
            }
            _ => return Err((BAD_TYPE, format!("type mismatch: can not copy {held}[] into {wanted}[]"))),
        }
    }
    Ok(())
}
