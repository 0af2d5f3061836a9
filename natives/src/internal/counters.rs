//! `Perf`: the library's own counters, and those of other VMs, which `jps` and `jstat` read.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::Path;

use merapi_runtime::{Handle, Obj, Result, Root, Thread};
use parking_lot::Mutex;

use super::buffers::{direct_buffer_range, new_direct_buffer};
use crate::binding::{Binding, NativeClass, class, full, ignored, leaf};
use crate::linux::system::NANOS_PER_SECOND;

pub(super) const NATIVES: &[NativeClass] = &[class("jdk/internal/perf/Perf", PERF)];

/// The counters that the library makes are private to the process.
const PERF: &[Binding] = &[
    ignored("registerNatives"),
    full("createLong", |thread: &mut Thread, _: &Root, _name: &Root, _: i32, _: i32, value: i64| {
        counter(thread, value.to_ne_bytes().to_vec())
    }),
    full("createByteArray", byte_counter),
    leaf("highResCounter", |thread: &Thread, _: Obj<'_>| thread.vm().started.elapsed().as_nanos() as i64),
    leaf("highResFrequency", |_: &Thread, _: Obj<'_>| NANOS_PER_SECOND),
    full("attach", |thread: &mut Thread, _: &Root, _user: Option<&Root>, process: i32, _: i32| attach(thread, process)),
    full("attach0", |thread: &mut Thread, _: &Root, process: i32| attach(thread, process)),
    leaf("detach", |_: &Thread, _: Obj<'_>, buffer: Obj<'_>| detach(buffer)),
];

/// The address and the length of each file that [`attach`] has mapped.
static MAPPED: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

fn counter(thread: &mut Thread, bytes: Vec<u8>) -> Result<Handle> {
    let bytes = bytes.leak();
    new_direct_buffer(thread, bytes.as_mut_ptr().expose_provenance(), bytes.len() as i64)
}

fn byte_counter(
    thread: &mut Thread,
    _: &Root,
    _name: &Root,
    _: i32,
    _: i32,
    value: &Root,
    capacity: i32,
) -> Result<Handle> {
    let mut bytes = thread.get(value).elements::<u8>().to_vec();
    bytes.resize(capacity.max(0) as usize + 1, 0);
    counter(thread, bytes)
}

/// The counters of a live process, where 0 is this one. In a container it has its own /tmp and its own number.
fn open_counters(process: i32) -> Option<File> {
    let entry = Path::new("/proc").join(if process == 0 { "self".to_owned() } else { process.to_string() });
    let status = fs::read_to_string(entry.join("status")).ok()?;
    let own_number = status.lines().find_map(|line| line.strip_prefix("NSpid:")?.split_whitespace().last());
    let name = own_number.map_or(process.to_string(), str::to_owned);
    let folders = fs::read_dir(entry.join("root/tmp")).or_else(|_| fs::read_dir("/tmp")).ok()?.flatten();
    let of_users = folders.filter(|folder| folder.file_name().as_encoded_bytes().starts_with(b"hsperfdata_"));
    let files = of_users.map(|folder| folder.path().join(&name));
    files.filter(|file| file.symlink_metadata().is_ok_and(|file| file.is_file())).find_map(|file| File::open(file).ok())
}

fn attach(thread: &mut Thread, process: i32) -> Result<Handle> {
    let map = |file: File| {
        let length = file.metadata().ok()?.len().min(i32::MAX as u64) as usize;
        // SAFETY: the kernel picks a free range, so no existing memory is affected.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), length, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        (start != libc::MAP_FAILED).then(|| (start.expose_provenance(), length))
    };
    let Some((address, length)) = thread.blocking(|| open_counters(process).and_then(map)) else {
        return Err(thread.throw("java/lang/IllegalArgumentException", format!("Process {process} has no counters")));
    };
    MAPPED.lock().push((address, length));
    new_direct_buffer(thread, address, length as i64)
}

fn detach(buffer: Obj<'_>) {
    let range = direct_buffer_range(buffer);
    for (address, length) in MAPPED.lock().extract_if(.., |mapped| Some(*mapped) == range) {
        // SAFETY: `attach` mapped the range, and the library detaches a buffer only once nothing uses it.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(address), length) };
    }
}
