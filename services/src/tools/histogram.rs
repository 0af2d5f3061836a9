//! The table of `jmap -histo`.

use std::cmp::Reverse;

use merapi_classloader::ClassRef;
use merapi_memory::Cause;
use merapi_runtime::Thread;

/// The instances and bytes of each class, the largest first. For `only_live` it collects first.
pub(super) fn of_heap(thread: &mut Thread, only_live: bool) -> String {
    if only_live {
        thread.collect(Cause::HeapInspection);
    }
    let shapes = thread.vm().heap().shapes();
    let mut by_shape: Vec<Option<(ClassRef, usize, usize)>> = Vec::new();
    thread.inspect_heap(|heap| {
        heap.for_each_object(|class, object| {
            let shape = class.id.0 as usize;
            by_shape.resize(by_shape.len().max(shape + 1), None);
            let (_, count, bytes) = by_shape[shape].get_or_insert((class, 0, 0));
            (*count, *bytes) = (*count + 1, *bytes + shapes.size_of(object));
        });
    });
    // No class can be unloaded until this thread passes a safepoint.
    let mut rows: Vec<_> = by_shape.into_iter().flatten().collect();
    rows.sort_by_key(|&(class, _, bytes)| (Reverse(bytes), class.name));
    let mut table = format!(" num     #instances         #bytes  class name (module)\n{}\n", "-".repeat(55));
    for (rank, (class, count, bytes)) in (1..).zip(&rows) {
        table += &format!("{rank:>4}: {count:>13} {bytes:>14}  {class}{}\n", module_suffix(class));
    }
    let (count, bytes) = rows.iter().fold((0, 0), |total, row| (total.0 + row.1, total.1 + row.2));
    table + &format!("Total {count:>13} {bytes:>14}\n")
}

fn module_suffix(class: ClassRef) -> String {
    let module = class.module();
    match (module.name(), module.info().and_then(|info| info.version.as_deref())) {
        (Some(name), Some(version)) => format!(" ({name}@{version})"),
        (Some(name), None) => format!(" ({name})"),
        (None, _) => String::new(),
    }
}
