//! Puts a VM together from its parts.

use std::path::PathBuf;
use std::sync::Arc;

use merapi_classloader::source::{ClassLoader, SearchPath};
use merapi_gc_shared::generational::{OldConstructor, YoungConstructor, compose};
use merapi_host::{ClassSources, HostNatives, Java, NativeFunction};
use merapi_interpreter::Interpreter;
use merapi_memory::{
    Allocator, AllocatorConstructor, Collector, ConfigError, Heap, HeapContext, Listener, Machine, Span,
};
use merapi_natives::{JdkNatives, Settings};
use merapi_runtime::{BootSources, Options, Parts, Vm};

use crate::collectors::Collectors;
use crate::{Jdk, LaunchError, Result, VmOptions, cache, properties, services};

type Built = std::result::Result<Arc<dyn Collector>, ConfigError>;

/// Makes a VM from options, and from any parts that a custom build brings.
///
/// A host program calls [`start`](Self::start). A custom `merapi` command gets its builder from [`run`](crate::run).
pub struct VmBuilder {
    jdk: Jdk,
    options: VmOptions,
    collectors: Collectors,
    allocator: Option<Arc<AllocatorConstructor>>,
    listeners: Vec<Arc<dyn Listener>>,
    boot_sources: Vec<Arc<dyn ClassLoader>>,
    class_sources: ClassSources,
    natives: HostNatives,
}

impl VmBuilder {
    /// A VM that runs `jdk`'s class library.
    pub fn new(jdk: Jdk, options: VmOptions) -> Self {
        let (collectors, allocator, listeners, boot_sources, class_sources, natives) = Default::default();
        Self { jdk, options, collectors, allocator, listeners, boot_sources, class_sources, natives }
    }

    /// Uses this collector, whichever the flags name.
    pub fn with_collector(mut self, constructor: impl Fn(HeapContext) -> Built + Send + Sync + 'static) -> Self {
        self.collectors.fixed = Some(Box::new(constructor));
        self
    }

    /// Uses this young collector over this old one, whichever the flags name.
    pub fn with_pair(self, young: YoungConstructor, old: OldConstructor) -> Self {
        self.with_collector(move |context| compose(context, young, old))
    }

    /// Adds a collector that `-XX:+<flag>` chooses. The flag's name has the form `UseSemispaceGC`.
    pub fn with_collector_flag(
        mut self,
        flag: &'static str,
        constructor: impl Fn(HeapContext) -> Built + Send + Sync + 'static,
    ) -> Self {
        self.collectors.flagged.push((flag, Box::new(constructor)));
        self
    }

    /// Has threads take their memory from the allocator that `constructor` builds over eden after each collection.
    pub fn with_allocator<A: Allocator + 'static>(
        mut self,
        constructor: impl Fn(Span) -> A + Send + Sync + 'static,
    ) -> Self {
        self.allocator = Some(Arc::new(move |memory| Box::new(constructor(memory))));
        self
    }

    /// Tells `listener`, which may be a closure, of each pause and concurrent phase.
    pub fn with_gc_listener(mut self, listener: impl Listener + 'static) -> Self {
        self.listeners.push(Arc::new(listener));
        self
    }

    /// Appends `source` to the class path, for classes and resources.
    pub fn with_class_source(mut self, source: impl ClassLoader + 'static) -> Self {
        self.class_sources.push(source);
        self
    }

    /// Lets the boot loader, and so every loader that delegates to it, find classes in `source` too.
    pub fn with_boot_source(mut self, source: impl ClassLoader + 'static) -> Self {
        self.boot_sources.push(Arc::new(source));
        self
    }

    /// Implements a `native` method in Rust. A descriptor after the method's name tells overloads apart.
    pub fn with_native<P>(mut self, class: &str, method: &str, function: impl NativeFunction<P>) -> Self {
        self.natives.add(class, method, function);
        self
    }

    /// Runs the interpreter alone, as `-Xint`.
    pub fn without_compiler(mut self) -> Self {
        self.options.flags.compiler.use_compiler = false;
        self
    }

    /// Boots the VM inside a host program, with the calling thread as its main thread. The process keeps its signal
    /// handlers and its panic hook. It can start only one VM.
    pub fn start(mut self) -> Result<Java> {
        if merapi_natives::created_vm().is_some() {
            return Err(LaunchError::new("this process already has a VM"));
        }
        (self.options.is_embedded, self.options.flags.runtime.reduce_signal_usage) = (true, true);
        let options = self.options.clone();
        Ok(Java::start(self.build()?, |thread| options.boot(thread))?)
    }

    /// The table that `-XX:+PrintFlagsFinal` prints, with the collector and the sizes that the VM would choose.
    pub fn flag_table(&self) -> Result<String> {
        let mut settled = self.options.flags.clone();
        self.collectors.settle(&mut settled, self.options.flags.machine())?;
        Ok(settled.table(self.collectors.describe(&settled)))
    }

    /// The options that choose each collector of this build.
    pub(crate) fn collector_options(&self) -> Vec<String> {
        self.collectors.spellings()
    }

    /// Makes the VM, which has yet to boot.
    pub fn build(mut self) -> Result<&'static Vm> {
        let flags = &self.options.flags;
        let (machine, mut settled) = (flags.machine(), flags.clone());
        let (collector, allocator) = (self.collectors.settle(&mut settled, machine)?, self.allocator.clone());
        let heap = Heap::new(flags.heap.config(machine), |context| collector(HeapContext { allocator, ..context }));
        let parts = Parts {
            heap: heap.map_err(LaunchError::new)?,
            engine: Box::new(Interpreter::default()),
            code_cache: flags.compiler.code_cache(machine.cpus)?,
            natives: Box::new(JdkNatives::new(self.native_settings(machine), services::NATIVES)),
            sources: self.sources()?,
        };
        let vm = Vm::new(parts, self.runtime_options()).map_err(LaunchError::new)?;
        services::start(vm, &self.options, settled)?;
        cache::attach(vm, &self.jdk, &self.options, services::cache_log(vm, &self.options)?);
        self.listeners.into_iter().for_each(|listener| vm.heap().events().subscribe(listener));
        self.class_sources.install(vm, &mut self.natives);
        self.natives.install(vm);
        Ok(vm)
    }

    fn sources(&self) -> Result<BootSources> {
        let search = |paths: &[PathBuf]| -> Result<Arc<dyn ClassLoader>> {
            let mut search_path = SearchPath::default();
            paths.iter().try_for_each(|path| search_path.push_path(path))?;
            Ok(Arc::new(search_path))
        };
        let patches = self.options.patched_modules.iter().map(|(module, paths)| Ok((module.clone(), search(paths)?)));
        Ok(BootSources {
            image: Arc::new(self.jdk.image.clone()),
            patches: patches.collect::<Result<_>>()?,
            appended: [&[search(&self.options.boot_class_path)?], &self.boot_sources[..]].concat().into(),
        })
    }

    fn native_settings(&self, machine: Machine) -> Settings {
        let (options, flags) = (&self.options, &self.options.flags.runtime);
        Settings {
            library_folder: self.jdk.libraries.clone(),
            image: self.jdk.image.clone(),
            arguments: options.arguments.clone(),
            assertions: options.assertions.clone(),
            processors: machine.cpus,
            container_support: flags.use_container_support,
            null_messages: flags.show_code_details,
            reduced_signals: flags.reduce_signal_usage,
            leaves_faults: options.is_embedded,
            host_natives: HostNatives::link,
            on_quit: services::on_quit,
        }
    }

    fn runtime_options(&self) -> Options {
        let (options, flags) = (&self.options, &self.options.flags.runtime);
        let defaults = Options::default();
        Options {
            properties: properties::of_vm(&self.jdk, options),
            stack_bytes: if flags.thread_stack_size == 0 {
                defaults.stack_bytes
            } else {
                flags.thread_stack_size << 10
            },
            verification: options.verification,
            enable_preview: options.preview,
            finalization: !options.finalization_disabled,
            exit_on_out_of_memory: flags.exit_on_out_of_memory,
            log_classes: options.verbose_class,
            links_common_sites: flags.link_common_call_sites && !properties::tunes_call_sites(options),
            max_trace_depth: if flags.max_trace_depth == 0 { usize::MAX } else { flags.max_trace_depth },
            max_metadata_bytes: flags.max_metaspace_size.map(|size| size.0),
        }
    }
}
