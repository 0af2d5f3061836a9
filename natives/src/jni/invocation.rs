//! `JavaVM`: versions, and threads that native code brings to the VM.

use std::cell::Cell;
use std::sync::LazyLock;

use merapi_classfile::mutf8;
use merapi_runtime::{AttachedThread, Obj, Thread, Vm};

use super::pointers::Buffer;
use super::references::JObject;
use super::{CText, Env, Status, address};
use crate::process::{has_started, process};

pub(crate) const VERSION_1_8: i32 = 0x1_0008;

/// Each JNI version, and the Java release that brought it.
const VERSIONS: [(i32, u16); 11] = [
    (0x1_0001, 1),
    (0x1_0002, 1),
    (0x1_0004, 4),
    (0x1_0006, 6),
    (VERSION_1_8, 8),
    (9 << 16, 9),
    (10 << 16, 10),
    (19 << 16, 19),
    (20 << 16, 20),
    (21 << 16, 21),
    (24 << 16, 24),
];

thread_local! {
    /// Set on a thread that native code attached. A thread that ends without detaching leaves the VM then.
    static ATTACHED: Cell<Option<AttachedThread>> = const { Cell::new(None) };
}

fn versions() -> impl Iterator<Item = i32> {
    let release = merapi_classfile::Version { major: process().vm.known().class_version(), minor: 0 }.feature_release();
    VERSIONS.into_iter().filter(move |version| version.1 <= release).map(|version| version.0)
}

pub(super) extern "C" fn version() -> i32 {
    versions().max().unwrap_or(VERSION_1_8)
}

pub(crate) extern "C" fn is_supported_version(version: i32) -> bool {
    versions().any(|known| known == version)
}

/// The one `JavaVM*`.
fn java_vm() -> usize {
    static FUNCTIONS: LazyLock<[usize; 8]> = LazyLock::new(|| {
        [
            0,
            0,
            0,
            address!(destroy),
            address!(attach::<false>),
            address!(detach),
            address!(get_env),
            address!(attach::<true>),
        ]
    });
    static JAVA_VM: LazyLock<&[usize; 8]> = LazyLock::new(|| &FUNCTIONS);
    std::ptr::from_ref::<&_>(&JAVA_VM).expose_provenance()
}

pub(super) extern "C" fn get_java_vm(_: Env, result: Buffer<usize>) -> Status {
    result.write([java_vm()]);
    Status::OK
}

pub(crate) extern "C" fn created_vms(vms: Buffer<usize>, capacity: i32, count: Buffer<i32>) -> Status {
    vms.write((capacity > 0).then(java_vm));
    count.write([1]);
    Status::OK
}

/// The `JavaVM*`, once the process has a VM.
pub fn created_vm() -> Option<usize> {
    has_started().then(java_vm)
}

/// What `JNI_CreateJavaVM` gives its caller.
pub struct Embedded {
    /// The `JavaVM*`.
    pub vm: usize,
    /// The calling thread's `JNIEnv*`.
    pub env: usize,
}

/// Attaches the calling thread to a new VM, runs `boot` on it, and leaves it in the hands of native code.
pub fn embed(vm: &'static Vm, boot: impl FnOnce(&mut Thread) -> Result<(), String>) -> Result<Embedded, String> {
    let mut attached = vm.attach().map_err(|error| error.to_string())?;
    let env = attached.run(|thread| boot(thread).map(|()| Env::of(thread).address()))?;
    ATTACHED.set(Some(attached));
    Ok(Embedded { vm: java_vm(), env })
}

/// Waits for the threads that are not daemons, and runs the shutdown hooks.
extern "C" fn destroy() -> Status {
    if detach() != Status::OK {
        return Status::default();
    }
    process()
        .vm
        .attach()
        .map(|mut attached| attached.run(Thread::shut_down))
        .map_or_else(|_| Status::default(), |()| Status::OK)
}

extern "C" fn get_env(_vm: usize, result: Buffer<Option<Env>>, version: i32) -> Status {
    let env = Env::current();
    result.write([env.filter(|_| is_supported_version(version))]);
    match env {
        _ if !is_supported_version(version) => Status::BAD_VERSION,
        Some(_) => Status::OK,
        None => Status::DETACHED,
    }
}

/// `JavaVMAttachArgs`.
#[repr(C)]
struct AttachOptions {
    version: i32,
    name: CText,
    group: JObject,
}

extern "C" fn attach<const DAEMON: bool>(
    _vm: usize,
    result: Buffer<Option<Env>>,
    options: Option<&AttachOptions>,
) -> Status {
    let options = options.filter(|options| is_supported_version(options.version));
    let name = options.and_then(|options| options.name.bytes()).map(mutf8::to_string);
    let env = Env::current()
        .or_else(|| attach_thread(name.as_deref(), options.map(|options| options.group).unwrap_or_default(), DAEMON));
    result.write([env]);
    if env.is_some() { Status::OK } else { Status::default() }
}

/// Attaches the calling thread, which has no `JNIEnv`, for a call from foreign code.
pub(crate) fn attach_daemon() -> Option<Env> {
    attach_thread(None, JObject::default(), true)
}

fn attach_thread(name: Option<&str>, group: JObject, is_daemon: bool) -> Option<Env> {
    let mut attached = process().vm.attach().ok()?;
    attached.run(|thread| {
        let group = group.get(thread).map(Obj::handle);
        let made = thread.become_java_thread(name, group.as_deref().unwrap_or(thread.thread_groups()[1]), is_daemon);
        made.map(|_| Env::of(thread)).map_err(|_| thread.take_exception()).ok()
    })?;
    ATTACHED.set(Some(attached));
    Env::current()
}

extern "C" fn detach() -> Status {
    let Some(env) = Env::current() else { return Status::OK };
    if env.enter(|thread| Ok(thread.find_frame(Some).is_some())) {
        return Status::default();
    }
    let Some(mut attached) = ATTACHED.take() else { return Status::default() };
    attached.run(|thread| {
        // An exception that native code left pending goes to the thread's handler.
        let _ = env.attachment().pending.take().map(|exception| thread.throw_object(thread.get(&exception)));
    });
    Status::OK
}
