//! `HotSpotDiagnosticMXBean`'s heap dumps, and its view of the flags, two of which can change while the VM runs.

use std::collections::HashMap;
use std::sync::OnceLock;

use merapi_natives::binding::{NativeClass, class, full, ignored};
use merapi_runtime::{Handle, Result, Root, Thread, Vm, args};
use parking_lot::Mutex;

use super::string_array;
use crate::tools::dump_heap;

pub(crate) const DUMP_SWITCH: &str = "HeapDumpOnOutOfMemoryError";
pub(crate) const DUMP_PATH: &str = "HeapDumpPath";
const WRITABLE: [&str; 2] = [DUMP_SWITCH, DUMP_PATH];

pub(super) const NATIVES: &[NativeClass] = &[
    class(
        "com/sun/management/internal/Flag",
        &[
            ignored("initialize"),
            full("getInternalFlagCount", |thread: &mut Thread| Ok(vm_flags(thread.vm()).len() as i32)),
            full("getAllFlagNames", |thread: &mut Thread| {
                string_array(thread, vm_flags(thread.vm()).iter().map(|flag| flag.name))
            }),
            full("getFlags", describe),
            // The bean is given every value as text, and so sets it as text.
            full("setStringValue", |thread: &mut Thread, name: String, value: String| {
                set_vm_flag(thread.vm(), &name, &value)
                    .map_err(|problem| thread.throw("java/lang/IllegalArgumentException", problem))
            }),
        ],
    ),
    class(
        "com/sun/management/internal/HotSpotDiagnostic",
        &[full("dumpHeap0", |thread: &mut Thread, _: &Root, file: String, only_live: bool| {
            let dumped = dump_heap(thread, file.as_ref(), only_live);
            dumped.map(drop).map_err(|problem| thread.throw("java/io/IOException", problem))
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

impl VmFlag {
    /// The option that gives the flag its value.
    pub(crate) fn as_option(&self) -> String {
        match &*self.value {
            "true" => format!("-XX:+{}", self.name),
            "false" => format!("-XX:-{}", self.name),
            value => format!("-XX:{}={value}", self.name),
        }
    }

    /// Whether the options, a tool or the VM chose it. The collectors that the VM passed over do not count.
    pub(crate) fn is_chosen(&self) -> bool {
        self.origin != "DEFAULT" && (self.origin != "ERGONOMIC" || self.value != "false")
    }
}

#[derive(Default)]
pub(super) struct FlagSource(pub(super) OnceLock<Box<dyn Fn() -> Vec<VmFlag> + Send + Sync>>);

/// The values that tools have set.
#[derive(Default)]
struct Changes(Mutex<HashMap<&'static str, String>>);

pub(crate) fn vm_flags(vm: &Vm) -> Vec<VmFlag> {
    let flags = vm.extension::<FlagSource>().0.get().map_or_else(Vec::new, |list| list());
    let changes = vm.extension::<Changes>().0.lock();
    let current = |flag: VmFlag| match changes.get(flag.name) {
        Some(value) => VmFlag { value: value.clone(), origin: "MANAGEMENT", ..flag },
        None => flag,
    };
    flags.into_iter().map(current).collect()
}

pub(crate) fn set_vm_flag(vm: &Vm, name: &str, value: &str) -> std::result::Result<(), String> {
    let (name, value) = match (name, &*value.to_ascii_lowercase()) {
        (DUMP_PATH, _) => (DUMP_PATH, value),
        (DUMP_SWITCH, "true" | "1") => (DUMP_SWITCH, "true"),
        (DUMP_SWITCH, "false" | "0") => (DUMP_SWITCH, "false"),
        (DUMP_SWITCH, _) => return Err(format!("{name} is true or false, not '{value}'")),
        _ => return Err(format!("flag '{name}' cannot be changed: only {} can", WRITABLE.join(" and "))),
    };
    vm.extension::<Changes>().0.lock().insert(name, value.to_owned());
    Ok(())
}

pub(crate) fn vm_flag(vm: &Vm, name: &str) -> Option<VmFlag> {
    vm_flags(vm).into_iter().find(|flag| flag.name == name)
}

/// Fills `results` with the flags called `names`, or with all of them, and returns how many it found.
fn describe(thread: &mut Thread, names: Option<&Root>, results: &Root, _count: i32) -> Result<i32> {
    let mut flags = vm_flags(thread.vm());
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
    let is_writable = WRITABLE.contains(&flag.name);
    thread.construct(class, descriptor, args![&name, &value, is_writable, is_writable, origin.as_deref()])
}
