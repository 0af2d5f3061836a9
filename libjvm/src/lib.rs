//! Merapi as `libjvm.so`: the JNI invocation API, for the JDK's own launchers and for C hosts.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;

use merapi_launcher::{Jdk, LaunchError, Result, VmBuilder, VmOptions};
use merapi_natives::Embedded;

const OK: i32 = 0;
const ERROR: i32 = -1;
const BAD_VERSION: i32 = -3;
const EXISTS: i32 = -5;

/// The first version whose arguments are a `JavaVMInitArgs`.
const VERSION_1_2: i32 = 0x1_0002;

/// `JavaVMOption`.
#[repr(C)]
struct InitOption {
    text: *const c_char,
    extra: *mut c_void,
}

/// `JavaVMInitArgs`.
#[repr(C)]
pub struct InitArguments {
    version: i32,
    count: i32,
    options: *const InitOption,
    ignore_unrecognized: u8,
}

/// The JDK that `-Djava.home` names, else the one that the running launcher belongs to, else the usual one.
fn find_jdk(options: &VmOptions) -> Result<Jdk> {
    let named =
        options.properties.iter().rfind(|property| property.0 == "java.home").map(|property| (&property.1).into());
    let own = || {
        Some(std::env::current_exe().ok()?.parent()?.parent()?.to_owned())
            .filter(|home| home.join("lib/modules").is_file())
    };
    named.or_else(own).map_or_else(Jdk::find, |home| Jdk::open(Path::new(&home)))
}

fn create(given: Vec<String>) -> Result<Embedded> {
    let options = VmOptions::parse_with_environment(given, &|name| std::env::var(name).ok())?;
    let builder = VmBuilder::new(find_jdk(&options)?, options.clone());
    if options.flags.runtime.print_flags_final {
        merapi_runtime::log_line!("{}", builder.flag_table()?.trim_end());
    }
    let vm = builder.build()?;
    std::thread::Builder::new().name("Counters".to_owned()).spawn(|| merapi_launcher::serve_tools(vm))?;
    merapi_natives::embed(vm, |thread| options.boot(thread)).map_err(LaunchError::new)
}

/// Makes the process's one VM, with the calling thread as its main thread.
///
/// # Safety
/// The options are `count` C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn JNI_CreateJavaVM(vm: &mut usize, env: &mut usize, arguments: &InitArguments) -> i32 {
    if arguments.version < VERSION_1_2 {
        return BAD_VERSION;
    }
    if merapi_natives::created_vm().is_some() {
        return EXISTS;
    }
    let text = |index: i32| {
        // SAFETY: the caller vouches for the options.
        unsafe { CStr::from_ptr((*arguments.options.add(index as usize)).text) }.to_string_lossy().into_owned()
    };
    let leniency = (arguments.ignore_unrecognized != 0).then(|| "-XX:+IgnoreUnrecognizedVMOptions".to_owned());
    match create((0..arguments.count).map(text).chain(leniency).collect()) {
        Ok(embedded) => {
            (*vm, *env) = (embedded.vm, embedded.env);
            OK
        }
        Err(error) => {
            eprintln!("{error}");
            ERROR
        }
    }
}

/// Says whether a version is supported. There are no default options to fill in.
#[unsafe(no_mangle)]
pub extern "C" fn JNI_GetDefaultJavaVMInitArgs(version: &i32) -> i32 {
    if *version < VERSION_1_2 { BAD_VERSION } else { OK }
}

/// Gives the VM, if one has been made.
#[unsafe(no_mangle)]
pub extern "C" fn JNI_GetCreatedJavaVMs(first: Option<&mut usize>, capacity: i32, count: Option<&mut i32>) -> i32 {
    let created = merapi_natives::created_vm();
    if let Some((first, vm)) = first.filter(|_| capacity > 0).zip(created) {
        *first = vm;
    }
    if let Some(count) = count {
        *count = created.is_some().into();
    }
    OK
}
