//! `HotSpotDiagnosticMXBean`'s heap dumps, and its view of the flags, none of which can change while the VM runs.

use std::sync::OnceLock;

use merapi_natives::binding::{NativeClass, class, full, ignored};
use merapi_runtime::{Handle, Result, Root, Thread, Vm, args};

use super::string_array;
use crate::tools::dump_heap;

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

    /// Whether the options or the VM chose it. The collectors that the VM passed over do not count.
    pub(crate) fn is_chosen(&self) -> bool {
        self.origin == "VM_CREATION" || self.origin == "ERGONOMIC" && self.value != "false"
    }
}

#[derive(Default)]
pub(super) struct FlagSource(pub(super) OnceLock<Box<dyn Fn() -> Vec<VmFlag> + Send + Sync>>);

pub(crate) fn vm_flags(vm: &Vm) -> Vec<VmFlag> {
    vm.extension::<FlagSource>().0.get().map_or_else(Vec::new, |list| list())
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
    thread.construct(class, descriptor, args![&name, &value, false, false, origin.as_deref()])
}
