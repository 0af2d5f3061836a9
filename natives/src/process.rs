//! What the natives know of the process. The JDK's libraries keep C statics, so a process has one VM that uses them.

use std::path::PathBuf;
use std::sync::OnceLock;

use merapi_classloader::MethodRef;
use merapi_classloader::source::ImageLoader;
use merapi_runtime::Obj;
use merapi_runtime::parts::{DirectCall, LeafFn, Native, Natives};
use merapi_runtime::{ClassOrigin, Result, Thread, Vm};

use crate::binding::{self, NativeClass};
use crate::linux::Library;
use crate::{Assertions, foreign, instrument, internal, invoke, jni, jvm, lang, linux, reflect, shortcuts};

/// What natives tell the class library about the options and the machine.
#[derive(Clone)]
pub struct Settings {
    /// The folder of the JDK's native libraries.
    pub library_folder: PathBuf,
    /// The JDK's runtime image.
    pub image: ImageLoader,
    /// The VM's options, as they were given.
    pub arguments: Vec<String>,
    /// Which classes run their assertions.
    pub assertions: Assertions,
    /// The number of CPUs.
    pub processors: usize,
    /// Whether the library should heed a container's limits.
    pub container_support: bool,
    /// Whether a `NullPointerException` says what was null.
    pub null_messages: bool,
    /// Whether the termination signals are left to the process.
    pub reduced_signals: bool,
    /// Whether `SIGBUS` is left to the process, so that an access beyond the end of a mapped file does not throw.
    pub leaves_faults: bool,
    /// Finds the natives of a host program, which come before all others.
    pub host_natives: fn(&Vm, MethodRef) -> Option<&'static Native>,
    /// What `SIGQUIT` does.
    pub on_quit: fn(&mut Thread) -> Result<()>,
}

pub(crate) struct Process {
    pub(crate) vm: &'static Vm,
    pub(crate) libjava: Library,
    settings: Settings,
}

static PROCESS: OnceLock<Process> = OnceLock::new();

pub(crate) fn has_started() -> bool {
    PROCESS.get().is_some()
}

pub(crate) fn process() -> &'static Process {
    PROCESS.get().expect("the natives start before any runs")
}

/// The settings of the running VM's natives.
pub fn settings() -> &'static Settings {
    &process().settings
}

/// The native methods of a JDK, and of the libraries that a program loads.
pub struct JdkNatives {
    settings: Settings,
    tables: Vec<&'static [NativeClass]>,
}

impl JdkNatives {
    /// The natives of this crate, and those in `more`.
    pub fn new(settings: Settings, more: &[&'static [NativeClass]]) -> Self {
        Self {
            settings,
            tables: [
                lang::NATIVES,
                internal::NATIVES,
                reflect::NATIVES,
                &[invoke::NATIVES, foreign::NATIVES, instrument::NATIVES],
                more,
            ]
            .concat(),
        }
    }

    fn open_libraries(&self, vm: &'static Vm) -> std::result::Result<(), String> {
        if has_started() {
            return Err("this process already has a VM".to_owned());
        }
        let libjava = self.settings.library_folder.join("libjava.so");
        jvm::stand_in_for_libjvm(&libjava)?;
        let libjava = Library::open(&libjava)?;
        PROCESS.get_or_init(|| Process { vm, libjava, settings: self.settings.clone() });
        Ok(())
    }
}

impl Natives for JdkNatives {
    fn start(&self, thread: &mut Thread) -> Result<()> {
        linux::signals::survive_failed_writes();
        if !self.settings.leaves_faults {
            linux::truncation::install_handler();
        }
        self.open_libraries(thread.vm()).map_err(|problem| thread.throw("java/lang/UnsatisfiedLinkError", problem))
    }

    fn transform(&self, thread: &mut Thread, origin: &ClassOrigin<'_>, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
        instrument::transform_on_load(thread, origin, bytes)
    }

    fn link(&self, thread: &mut Thread, method: MethodRef) -> Result<&'static Native> {
        if method.linker.is_some() {
            return Ok(&foreign::DOWNCALL);
        }
        let own = || method.class.loader.is_boot().then(|| binding::find(&self.tables, method))?;
        (self.settings.host_natives)(thread.vm(), method).or_else(own).map_or_else(|| jni::link(thread, method), Ok)
    }

    fn direct_call(&self, thread: &Thread, method: MethodRef, entry_point: Option<Obj<'_>>) -> Option<DirectCall> {
        if method.linker.is_some() {
            return foreign::direct_call(method, entry_point?);
        }
        // The library's own natives are in Rust, or else spend their time in the kernel.
        let is_in_c = !method.class.loader.is_boot() && (self.settings.host_natives)(thread.vm(), method).is_none();
        is_in_c.then(|| jni::direct_call(method))?
    }

    fn finish_direct_call(&self, thread: &mut Thread, method: MethodRef, bits: u64) -> Result<u64> {
        jni::finish_direct_call(thread, method, bits)
    }

    fn shortcut(&self, thread: &Thread, method: MethodRef) -> Option<LeafFn> {
        method.class.loader.is_boot().then(|| shortcuts::find(thread, method))?
    }
}
