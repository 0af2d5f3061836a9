//! The stand-in for `libjvm.so`: the functions that the JDK's libraries import from the VM.
//!
//! Most imports are called only by natives that this crate replaces. They must exist all the same, or the library
//! does not load, so each gets a stub that throws its name.
#![allow(unsafe_code)]

use std::ffi::{OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use parking_lot::RawMutex;
use parking_lot::lock_api::RawMutex as _;

use crate::jni::{self, CText, Env, address};
use crate::linux::{Library, elf, system};
use crate::settings;
use crate::x86_64::{STUB_COUNT, VaList, numbered_stubs, variadic_entry};

const FILE_NAME: &str = "libjvm.so";

/// Stubbed imports of libraries other than `libjava`, whose own are read from the file.
const OTHER_IMPORTS: [&str; 3] =
    ["JVM_LoadZipLibrary", "JVM_MaxObjectInspectionAge", "JVM_PrintWarningAtDynamicAgentLoad"];

static STUBBED: OnceLock<Vec<String>> = OnceLock::new();

fn functions() -> Vec<(&'static str, usize)> {
    vec![
        ("JVM_LoadLibrary", address!(load_library)),
        ("JVM_UnloadLibrary", address!(unload_library)),
        ("JVM_FindLibraryEntry", address!(find_entry)),
        ("JVM_IsSupportedJNIVersion", address!(jni::is_supported_version)),
        ("JVM_IsStaticallyLinked", address!(is_statically_linked)),
        ("JVM_FindClassFromBootLoader", address!(jni::find_boot_class)),
        ("JVM_NativePath", address!(native_path)),
        ("JVM_RawMonitorCreate", address!(create_monitor)),
        ("JVM_RawMonitorDestroy", address!(destroy_monitor)),
        ("JVM_RawMonitorEnter", address!(enter_monitor)),
        ("JVM_RawMonitorExit", address!(exit_monitor)),
        ("JVM_NanoTime", address!(nano_time)),
        ("JVM_CurrentTimeMillis", address!(current_time_millis)),
        ("JVM_ActiveProcessorCount", address!(processors)),
        ("JVM_IsUseContainerSupport", address!(container_support)),
        ("JVM_IsContainerized", address!(container_support)),
        ("JVM_GetManagement", address!(management)),
        ("JNI_GetCreatedJavaVMs", address!(jni::created_vms)),
        // A library with such a function counts as built in, and its file is never opened.
        ("JNI_OnLoad_jimage", address!(built_in_version)),
        ("JNI_OnLoad_instrument", address!(built_in_version)),
        ("jio_vsnprintf", address!(format_to_buffer)),
        ("jio_snprintf", variadic_entry!(3, "rcx", format_to_buffer)),
        ("jio_vfprintf", address!(vfprintf)),
        ("jio_fprintf", variadic_entry!(2, "rdx", vfprintf)),
    ]
}

/// Puts a library with HotSpot's name into the process, so that the dynamic linker never looks for HotSpot.
pub(crate) fn stand_in_for_libjvm(libjava: &Path) -> Result<(), String> {
    let mut symbols = functions();
    let mut stubbed = elf::imports(libjava, "JVM_").map_err(|error| format!("{}: {error}", libjava.display()))?;
    stubbed.retain(|import| symbols.iter().all(|(name, _)| name != import));
    stubbed.extend(OTHER_IMPORTS.map(str::to_owned));
    let stub = numbered_stubs!(throw_unimplemented);
    symbols.extend(
        STUBBED.get_or_init(|| stubbed).iter().zip(0..STUB_COUNT).map(|(name, number)| (name.as_str(), stub(number))),
    );
    Library::open_image(c"merapi-jvm", &elf::library_of_addresses(FILE_NAME, "SUNWprivate_1.1", &symbols)).map(drop)
}

fn throw_link_error(message: &str) {
    match Env::current() {
        Some(env) => env.enter(|thread| Err(thread.throw("java/lang/UnsatisfiedLinkError", message))),
        None => jni::abort(message),
    }
}

extern "C" fn throw_unimplemented(number: usize) -> usize {
    let name = STUBBED.get().and_then(|names| names.get(number)).map_or("this management function", String::as_str);
    throw_link_error(&format!("Merapi does not implement {name}"));
    0
}

extern "C" fn load_library(path: CText, throws: u8) -> usize {
    let path = Path::new(OsStr::from_bytes(path.bytes().unwrap_or_default()));
    let opened =
        if path.ends_with(FILE_NAME) { Err("Merapi never loads another JVM".to_owned()) } else { Library::open(path) };
    if let (Err(problem), true) = (&opened, throws != 0) {
        throw_link_error(&format!("{}: {problem}", path.display()));
    }
    opened.map_or(0, Library::handle)
}

unsafe extern "C" fn unload_library(handle: usize) {
    // SAFETY: the library passes a handle from `load_library`, once its loader has gone.
    unsafe { Library::from_handle(handle).close() }
}

unsafe extern "C" fn find_entry(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the contract is `dlsym`'s.
    unsafe { libc::dlsym(handle, name) }
}

extern "C" fn is_statically_linked() -> bool {
    false
}

extern "C" fn built_in_version() -> c_int {
    jni::VERSION_1_8
}

extern "C" fn native_path(path: *mut c_char) -> *mut c_char {
    path
}

extern "C" fn create_monitor() -> Box<RawMutex> {
    Box::new(RawMutex::INIT)
}

extern "C" fn destroy_monitor(_: Option<Box<RawMutex>>) {}

extern "C" fn enter_monitor(monitor: &RawMutex) -> c_int {
    monitor.lock();
    0
}

unsafe extern "C" fn exit_monitor(monitor: &RawMutex) {
    // SAFETY: the caller has entered the monitor.
    unsafe { monitor.unlock() }
}

extern "C" fn nano_time() -> i64 {
    system::monotonic_nanos()
}

extern "C" fn current_time_millis() -> i64 {
    system::wall_millis()
}

extern "C" fn processors() -> c_int {
    settings().processors as c_int
}

extern "C" fn container_support() -> bool {
    settings().container_support
}

/// The management libraries ask this table for its version when they load. The natives that would use the rest of it
/// are bound in Rust.
extern "C" fn management(version: c_int) -> *const usize {
    const GET_VERSION: usize = 2;
    static TABLE: OnceLock<(c_int, [usize; 64])> = OnceLock::new();
    extern "C" fn get_version() -> c_int {
        TABLE.get().map_or(0, |table| table.0)
    }
    extern "C" fn refuse() -> usize {
        throw_unimplemented(usize::MAX)
    }
    let entry = |index| if index == GET_VERSION { address!(get_version) } else { address!(refuse) };
    TABLE.get_or_init(|| (version, std::array::from_fn(entry))).1.as_ptr()
}

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: *mut VaList) -> c_int;
    fn vfprintf(file: *mut libc::FILE, format: *const c_char, arguments: *mut VaList) -> c_int;
}

/// As `vsnprintf`, but a text that does not fit gives -1.
unsafe extern "C" fn format_to_buffer(
    buffer: *mut c_char,
    size: isize,
    format: *const c_char,
    arguments: *mut VaList,
) -> c_int {
    // SAFETY: the contract is `vsnprintf`'s.
    let length = if size > 0 { unsafe { vsnprintf(buffer, size as usize, format, arguments) } } else { -1 };
    if (length as isize) < size { length } else { -1 }
}
