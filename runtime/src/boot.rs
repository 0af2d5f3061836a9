//! Starting the class library, and ending it.

use merapi_classfile::BasicType;
use merapi_memory::PAGE_BYTES;

use crate::{Handle, Known, Result, Thread, args};

/// Ends a VM that cannot get far enough to throw.
pub(crate) fn fail(cause: &str) -> ! {
    eprintln!("Error occurred during initialization of VM\n{cause}");
    std::process::exit(1)
}

impl Thread {
    /// Makes this thread the main one and starts the class library. The error is a description of what it threw, and
    /// is empty where the library has printed the cause itself.
    pub fn boot(&mut self) -> std::result::Result<(), String> {
        match self.run_boot_phases() {
            Ok(true) => Ok(()),
            Ok(false) => Err(String::new()),
            Err(_) => Err(self.describe_exception()),
        }
    }

    fn run_boot_phases(&mut self) -> Result<bool> {
        self.load_first_classes()?;
        self.vm().parts.natives.start(self)?;
        self.initialize_all(&["java/lang/String", "java/lang/System", "java/lang/Class", "java/lang/ThreadGroup"])?;
        let main_group = self.create_thread_groups()?;
        self.become_java_thread(Some("main"), &main_group, false)?;
        self.initialize_all(&["java/lang/Module"])?;
        self.set_unsafe_constants()?;
        self.initialize_all(&["java/lang/reflect/Method", "java/lang/ref/Finalizer"])?;
        self.call_static("java/lang/System", "initPhase1", "()V", args![])?;
        self.initialize_all(&["java/lang/StackOverflowError"])?;
        self.prepare_out_of_memory_errors()?;
        // Where reflection is built on method handles, it refuses to work until this class has been initialised.
        if self.boot_class("jdk/internal/misc/VM")?.field("javaLangInvokeInited").is_some() {
            self.initialize_all(&["java/lang/invoke/MethodHandleNatives"])?;
        }
        let start_modules = |thread: &mut Thread| {
            Ok(thread.call_static("java/lang/System", "initPhase2", "(ZZ)I", args![false, false])?.int() == 0)
        };
        if !self.with_cached_modules(start_modules)? {
            return Ok(false);
        }
        self.vm().has_booted.store(true, std::sync::atomic::Ordering::Relaxed);
        self.call_static("java/lang/System", "initPhase3", "()V", args![])?;
        Ok(true)
    }

    fn load_first_classes(&mut self) -> Result<()> {
        let vm = self.vm();
        let object = self.boot_class("java/lang/Object")?;
        self.boot_class("java/lang/Class")?;
        let mut primitives = [object; 9];
        for (class, ty) in primitives.iter_mut().zip(BasicType::PRIMITIVES.into_iter().chain([BasicType::Void])) {
            let defined = vm.registry.define_primitive(ty).and_then(|class| vm.registry.publish(class));
            *class = defined.map_err(|error| self.raise(error))?;
        }
        let thread = self.boot_class("java/lang/Thread")?;
        let holder = thread.field("holder");
        let holder_class = holder.and_then(|field| field.descriptor().class_name());
        let status_class = holder_class.map_or(Ok(thread), |name| self.load_class(vm.registry.boot, name))?;
        let status = self.library_field(status_class, "threadStatus")?;
        let known = Known::load(self, primitives, holder, status)?;
        vm.known.get_or_init(|| known);
        vm.registry.classes().into_iter().try_for_each(|class| self.create_mirror(class, None).map(drop))
    }

    fn initialize_all(&mut self, names: &[&str]) -> Result<()> {
        names.iter().try_for_each(|name| self.boot_class(name).and_then(|class| self.initialize(class)))
    }

    fn create_thread_groups(&mut self) -> Result<Handle> {
        let class = self.boot_class("java/lang/ThreadGroup")?;
        let (system, name) = (self.construct(class, "()V", args![])?, self.new_string("main")?);
        let main = self.construct(class, "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", args![&system, &name])?;
        let groups = [&system, &main].map(|group| crate::Global::new(self.get(group)));
        self.vm().extension::<ThreadGroups>().0.get_or_init(|| groups);
        Ok(main)
    }

    /// The root of all thread groups, and the main thread's group.
    pub fn thread_groups(&self) -> [&'static crate::Root; 2] {
        let groups = self.vm().extension::<ThreadGroups>().0.get().expect("the groups are made before any thread");
        [&groups[0], &groups[1]]
    }

    /// The library declares these with dummy values, for the VM to overwrite before `Unsafe` reads them.
    fn set_unsafe_constants(&mut self) -> Result<()> {
        let class = self.boot_class("jdk/internal/misc/UnsafeConstants")?;
        self.initialize(class)?;
        for (name, value) in [("ADDRESS_SIZE0", size_of::<usize>()), ("PAGE_SIZE", PAGE_BYTES)] {
            let field = self.library_field(class, name)?;
            self.mirror(class).set(field, value as i32);
        }
        let field = self.library_field(class, "UNALIGNED_ACCESS")?;
        self.mirror(class).set(field, true);
        Ok(())
    }

    /// What follows `main`: ends this thread's `java.lang.Thread`, reporting any pending exception, waits for every
    /// thread that is not a daemon, and runs the shutdown hooks.
    pub fn shut_down(&mut self) {
        self.end_java_thread();
        let vm = self.vm();
        self.blocking(|| vm.census.await_user_threads(0));
        let [_, main_group] = self.thread_groups();
        let hooks = self
            .become_java_thread(Some("DestroyJavaVM"), main_group, false)
            .and_then(|_| self.call_static("java/lang/Shutdown", "shutdown", "()V", args![]));
        if hooks.is_err() {
            self.take_exception();
        }
        self.save_cache();
    }
}

#[derive(Default)]
struct ThreadGroups(std::sync::OnceLock<[crate::Global; 2]>);
