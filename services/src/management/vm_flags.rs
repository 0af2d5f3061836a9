//! `HotSpotDiagnosticMXBean`'s view of the flags, none of which can be changed while the VM runs.

use std::sync::OnceLock;

use merapi_natives::binding::{NativeClass, class, full, ignored};
use merapi_runtime::{Handle, Result, Root, Thread, args};

use super::{string_array, unsupported};

pub(super) const NATIVES: &[NativeClass] = &[
    class(
        "com/sun/management/internal/Flag",
        &[
            ignored("initialize"),
            full("getInternalFlagCount", |thread: &mut Thread| Ok(all(thread).len() as i32)),
            full("getAllFlagNames", |thread: &mut Thread| {
                string_array(thread, all(thread).iter().map(|flag| flag.name))
            }),
            full("getFlags", describe),
        ],
    ),
    class(
        "com/sun/management/internal/HotSpotDiagnostic",
        &[full("dumpHeap0", |thread: &mut Thread, _: &Root, _: &Root, _: bool| {
            unsupported::<()>(thread, "dump the heap")
        })],
    ),
];

/// A flag and its value.
#[derive(Clone, Debug)]
pub struct VmFlag {
    /// The name after `-XX:`.
    pub name: &'static str,
    /// The value, as text.
    pub value: String,
    /// Who chose the value: the name of a constant of `VMOption.Origin`.
    pub origin: &'static str,
}

#[derive(Default)]
pub(super) struct FlagSource(pub(super) OnceLock<Box<dyn Fn() -> Vec<VmFlag> + Send + Sync>>);

fn all(thread: &Thread) -> Vec<VmFlag> {
    thread.vm().extension::<FlagSource>().0.get().map_or_else(Vec::new, |list| list())
}

/// Fills `results` with the flags called `names`, or with all of them, and returns how many it found.
fn describe(thread: &mut Thread, names: Option<&Root>, results: &Root, _count: i32) -> Result<i32> {
    let mut flags = all(thread);
    if let Some(names) = names.map(|names| thread.get(names)) {
        let names: Vec<String> =
            (0..names.length()).filter_map(|index| Some(names.element(index)?.to_rust_string())).collect();
        flags.retain(|flag| names.iter().any(|name| name == flag.name));
    }
    flags.truncate(thread.get(results).length());
    for (index, flag) in flags.iter().enumerate() {
        let made = new_flag(thread, flag)?;
        thread.get(results).set_element(index, thread.get(&made));
    }
    Ok(flags.len() as i32)
}

fn new_flag(thread: &mut Thread, flag: &VmFlag) -> Result<Handle> {
    let (name, value, origin) =
        (thread.new_string(flag.name)?, thread.new_string(&flag.value)?, thread.new_string(flag.origin)?);
    let descriptor = "(Ljava/lang/String;)Lcom/sun/management/VMOption$Origin;";
    let origin =
        thread.call_static("com/sun/management/VMOption$Origin", "valueOf", descriptor, args![&origin])?.object();
    let class = thread.boot_class("com/sun/management/internal/Flag")?;
    let descriptor = "(Ljava/lang/String;Ljava/lang/Object;ZZLcom/sun/management/VMOption$Origin;)V";
    thread.construct(class, descriptor, args![&name, &value, false, false, origin.as_deref()])
}
