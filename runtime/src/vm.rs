//! One virtual machine: its parts, and the state that its threads share.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use merapi_classloader::source::ClassLoader;
use merapi_classloader::{EntryPoints, Registry};
use merapi_memory::{ConfigError, Heap};
use parking_lot::Mutex;

use crate::classes::{Derivations, Initializers, Unloadables};
use crate::heap::{OutOfMemoryErrors, PendingReferences};
use crate::lock::WaitQueues;
use crate::parts::{CodeCache, Engine, Natives};
use crate::roots::RootTable;
use crate::safepoint::Safepoints;
use crate::strings::StringTable;
use crate::thread::Census;
use crate::{Dependencies, InvokeFields, Known, Stopped, VmCache};

/// Which classes are checked before they run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verification {
    /// None.
    None,
    /// All but the JDK's own.
    #[default]
    Remote,
    /// All.
    All,
}

/// Where the boot loader finds classes.
pub struct BootSources {
    /// The JDK's modules.
    pub image: Arc<dyn ClassLoader>,
    /// Sources that come before the image, each for the module that it names.
    pub patches: Vec<(String, Arc<dyn ClassLoader>)>,
    /// Classes outside every module of the boot loader.
    pub appended: Mutex<Vec<Arc<dyn ClassLoader>>>,
}

/// How the runtime behaves.
#[derive(Clone, Debug)]
pub struct Options {
    /// The system properties that the VM supplies, in order.
    pub properties: Vec<(String, String)>,
    /// A thread's stack size, unless it asks for another.
    pub stack_bytes: usize,
    /// Which classes are checked.
    pub verification: Verification,
    /// Whether classes may use the JDK's preview features.
    pub enable_preview: bool,
    /// Whether finalizers run.
    pub finalization: bool,
    /// Whether the process ends when the heap runs out.
    pub exit_on_out_of_memory: bool,
    /// Whether to print a line for each class that is loaded or unloaded.
    pub log_classes: bool,
    /// Whether the VM itself links ordinary lambdas and string concatenations, rather than ask the library.
    pub links_common_sites: bool,
    /// The most frames that an exception records.
    pub max_trace_depth: usize,
    /// The most bytes of metadata that classes may take.
    pub max_metadata_bytes: Option<usize>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            properties: Vec::new(),
            stack_bytes: 1 << 20,
            verification: Verification::default(),
            enable_preview: false,
            finalization: true,
            exit_on_out_of_memory: false,
            log_classes: false,
            links_common_sites: true,
            max_trace_depth: 1024,
            max_metadata_bytes: None,
        }
    }
}

/// What a VM is put together from.
pub struct Parts {
    /// The heap, with its collector.
    pub heap: Heap,
    /// The interpreter.
    pub engine: Box<dyn Engine>,
    /// The compiler, if there is one.
    pub code_cache: Option<Box<dyn CodeCache>>,
    /// The native methods.
    pub natives: Box<dyn Natives>,
    /// Where the boot loader finds classes.
    pub sources: BootSources,
}

/// Hears of each stop of the world that a collector asked for: its name, the threads, and how long it took.
pub(crate) type StopListener = Box<dyn Fn(&str, &Stopped<'_>, Duration) + Send + Sync>;

/// A virtual machine. It lasts as long as the process.
pub struct Vm {
    /// What it is put together from.
    pub parts: Parts,
    /// How it behaves.
    pub options: Options,
    /// Its loaders and classes.
    pub registry: Registry,
    /// What compiled code assumes.
    pub dependencies: Dependencies,
    /// When it was made.
    pub started: Instant,
    pub(crate) has_booted: AtomicBool,
    pub(crate) cache: OnceLock<VmCache>,
    pub(crate) known: OnceLock<Known>,
    pub(crate) invoke_fields: OnceLock<InvokeFields>,
    pub(crate) safepoints: Safepoints,
    pub(crate) stop_listener: OnceLock<StopListener>,
    pub(crate) census: Census,
    pub(crate) strong_roots: RootTable,
    pub(crate) weak_roots: RootTable,
    pub(crate) strings: StringTable,
    pub(crate) wait_queues: WaitQueues,
    pub(crate) derivations: Derivations,
    pub(crate) initializers: Initializers,
    pub(crate) unloadables: Unloadables,
    pub(crate) pending_references: PendingReferences,
    pub(crate) out_of_memory: OutOfMemoryErrors,
    extensions: Mutex<Vec<&'static (dyn Any + Send + Sync)>>,
}

impl Vm {
    /// Makes a VM. Start a thread with [`Vm::spawn`] or [`Vm::attach`], and call [`Thread::boot`](crate::Thread::boot).
    pub fn new(parts: Parts, options: Options) -> Result<&'static Vm, ConfigError> {
        let entries = EntryPoints {
            interpreter: parts.engine.initial_entry(),
            compiled: parts.code_cache.as_ref().map_or(0, |code| code.initial_entry()),
        };
        let vm: &'static Vm = Box::leak(Box::new(Vm {
            registry: Registry::new(parts.heap.shapes().clone(), entries)?,
            parts,
            options,
            dependencies: Dependencies::default(),
            started: Instant::now(),
            has_booted: AtomicBool::new(false),
            cache: OnceLock::new(),
            known: OnceLock::new(),
            invoke_fields: OnceLock::new(),
            safepoints: Safepoints::default(),
            stop_listener: OnceLock::new(),
            census: Census::default(),
            strong_roots: RootTable::default(),
            weak_roots: RootTable::default(),
            strings: StringTable::default(),
            wait_queues: WaitQueues::default(),
            derivations: Derivations::default(),
            initializers: Initializers::default(),
            unloadables: Unloadables::default(),
            pending_references: PendingReferences::default(),
            out_of_memory: OutOfMemoryErrors::default(),
            extensions: Mutex::default(),
        }));
        if let Some(code) = vm.code_cache() {
            code.start(vm);
        }
        Ok(vm)
    }

    /// The heap.
    #[inline]
    pub fn heap(&self) -> &Heap {
        &self.parts.heap
    }

    /// The compiler, if there is one.
    #[inline]
    pub fn code_cache(&self) -> Option<&dyn CodeCache> {
        self.parts.code_cache.as_deref()
    }

    /// The compiler, once the module system has started. What runs until then is over too soon to repay compiling.
    #[inline]
    pub fn counting_code_cache(&self) -> Option<&dyn CodeCache> {
        self.code_cache().filter(|_| self.has_booted.load(Relaxed))
    }

    /// Whether the module system has started, so that any of the library can run.
    pub fn has_booted(&self) -> bool {
        self.has_booted.load(Relaxed)
    }

    /// The classes and fields that the VM uses most.
    #[inline]
    pub fn known(&self) -> &Known {
        self.known.get().expect("the first classes are loaded before anything else happens")
    }

    /// Sets who hears of each stop of the world that a collector asks for. Only the first call counts.
    pub fn on_stop(&self, listener: impl Fn(&str, &Stopped<'_>, Duration) + Send + Sync + 'static) {
        self.stop_listener.get_or_init(|| Box::new(listener));
    }

    /// State of type `T` that a part above the runtime keeps with this VM, made on first use.
    pub fn extension<T: Default + Send + Sync + 'static>(&self) -> &'static T {
        let mut extensions = self.extensions.lock();
        extensions.iter().find_map(|&extension| extension.downcast_ref()).unwrap_or_else(|| {
            let made: &'static T = Box::leak(Box::default());
            extensions.push(made);
            made
        })
    }
}
