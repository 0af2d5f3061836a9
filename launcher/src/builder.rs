//! Puts a VM together from its parts.

use std::path::PathBuf;
use std::sync::Arc;

use merapi_classloader::source::{ClassLoader, SearchPath};
use merapi_interpreter::Interpreter;
use merapi_memory::{Constructor, Heap, Machine};
use merapi_natives::{JdkNatives, Settings};
use merapi_runtime::{BootSources, Options, Parts, Vm};
use merapi_services::management;

use crate::{Jdk, LaunchError, Result, VmOptions, properties};

/// Makes a VM from options, and from any parts that a custom build brings.
pub struct VmBuilder {
    jdk: Jdk,
    options: VmOptions,
    collector: Option<Constructor>,
    boot_sources: Vec<Arc<dyn ClassLoader>>,
}

impl VmBuilder {
    /// A VM that runs `jdk`'s class library.
    pub fn new(jdk: Jdk, options: VmOptions) -> Self {
        Self { jdk, options, collector: None, boot_sources: Vec::new() }
    }

    /// Uses this collector, whichever the flags name.
    pub fn with_collector(self, collector: Constructor) -> Self {
        Self { collector: Some(collector), ..self }
    }

    /// Lets the boot loader, and so every loader that delegates to it, find classes in `source` too.
    pub fn with_boot_source(mut self, source: impl ClassLoader + 'static) -> Self {
        self.boot_sources.push(Arc::new(source));
        self
    }

    /// Makes the VM, which has yet to boot.
    pub fn build(self) -> Result<&'static Vm> {
        let flags = &self.options.flags;
        let machine = flags.machine();
        let mut settled = flags.clone();
        let (config, chosen) = settled.heap.settle(machine)?;
        let parts = Parts {
            heap: Heap::new(config, self.collector.unwrap_or(chosen)).map_err(LaunchError::new)?,
            engine: Box::new(Interpreter::default()),
            code_cache: flags.compiler.code_cache()?,
            natives: Box::new(JdkNatives::new(self.native_settings(machine), management::NATIVES)),
            sources: self.sources()?,
        };
        let vm = Vm::new(parts, self.runtime_options()).map_err(LaunchError::new)?;
        merapi_services::log::start(&self.options.log_config()?, vm).map_err(LaunchError::new)?;
        let given = flags.clone();
        management::start(vm, move || settled.with_origins(&given));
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
            on_quit: merapi_services::management::print_thread_dump,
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
            max_trace_depth: if flags.max_trace_depth == 0 { usize::MAX } else { flags.max_trace_depth },
            max_metadata_bytes: flags.max_metaspace_size.map(|size| size.0),
        }
    }
}
