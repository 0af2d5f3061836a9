//! The code cache: installs code, tells the runtime about its frames, and invalidates it.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use merapi_bytecode::Index;
use merapi_classloader::{Arena, MethodRef};
use merapi_compiler::ir::{Callee, Op};
use merapi_compiler::{Backend, Broker, Options, Outcome, Refusal, Unit};
use merapi_memory::{Address, RootVisitor, Slot};
use merapi_runtime::parts::CodeCache;
use merapi_runtime::{Activation, CodeId, Frame, Result, Stopped, Thread, Vm};
use parking_lot::Mutex;

use crate::code::{Compiled, part};
use crate::deoptimize::{run_code, run_loop};
use crate::eviction::Inventory;
use crate::lower::{Emitted, Lowerer, MACHINE_CODE, Target};
use crate::space::CodeSpace;
use crate::x86_64::{self, Link, Stub};

/// The compiler and its code, as a part of a VM.
pub struct Jit {
    installed: &'static Installed,
}

/// What the stubs and the compiler's thread share.
pub(crate) struct Installed {
    pub space: CodeSpace,
    pub options: Options,
    broker: OnceLock<(Broker, &'static Vm)>,
    lowerers: Mutex<Vec<Lowerer>>,
    pub inventory: Mutex<Inventory>,
    perf_map: Option<File>,
}

impl Jit {
    /// Reserves memory for code. The compiler's thread starts when there is work for it.
    pub fn new(options: Options) -> std::result::Result<Jit, String> {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let perf_map = options.perf_map.then(|| File::create(&path)).transpose();
        let installed = Installed {
            space: CodeSpace::new(options.code_cache_bytes)?,
            perf_map: perf_map.map_err(|error| format!("Could not write {path}: {error}"))?,
            options,
            broker: OnceLock::new(),
            lowerers: Mutex::default(),
            inventory: Mutex::default(),
        };
        Ok(Jit { installed: Box::leak(Box::new(installed)) })
    }
}

impl Installed {
    /// The cache whose code a thread runs.
    pub fn of(thread: &Thread) -> &'static Installed {
        let cache = thread.vm().code_cache().expect("compiled code has a cache");
        // SAFETY: only a `Jit` makes code that calls the stubs, and a VM has one cache.
        unsafe { &*std::ptr::from_ref(cache).cast::<Jit>() }.installed
    }

    fn started(&self) -> &(Broker, &'static Vm) {
        self.broker.get().expect("the cache is started before Java code runs")
    }

    pub fn broker(&self) -> &Broker {
        &self.started().0
    }

    /// Sends the calls of a method to `code`, or else to the interpreter.
    fn link(&self, method: MethodRef, code: Option<usize>) {
        method.compiled_entry.store(code.unwrap_or(Stub::Interpret.address()) as *mut (), Release);
        self.started().1.parts.engine.set_compiled(method, code.is_some());
    }

    /// Whether `code` is the one to enter for its task.
    pub fn is_current(&self, code: &Compiled) -> bool {
        self.broker().current_code(code.task.method, code.task.loop_header) == Some(code.address)
    }

    /// Keeps calls from entering `code`, and has each of its frames deoptimise when control comes back to it.
    pub fn invalidate(&self, _stopped: &Stopped<'_>, code: &Compiled) {
        if code.is_invalid.swap(true, Relaxed) {
            return;
        }
        if code.task.loop_header.is_none() && self.is_current(code) {
            self.link(code.task.method, None);
        }
        self.broker().retired(code.task, code.address);
        for address in code.tables.sites.iter().map(|site| code.address + site.offset as usize) {
            // SAFETY: every thread in this code is stopped at a site, and no two sites are closer than a patch is long.
            unsafe { self.space.write(address, &x86_64::near_call(address, self.space.stub(Stub::Invalid))) };
        }
    }
}

impl Backend for Installed {
    fn name_thread(&self, name: &CStr) {
        // SAFETY: the call only reads the name.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }

    fn running_time(&self) -> Duration {
        merapi_memory::thread_cpu_time()
    }

    fn install(
        &self,
        thread: &mut Thread,
        unit: Unit,
        installed: &dyn Fn(usize),
    ) -> std::result::Result<Outcome, Refusal> {
        let (vm, task) = (thread.vm(), unit.task);
        if self.is_sweep_due() {
            thread.stop_the_world(|stopped| self.make_room(stopped));
        }
        let target = Target::new(vm, &self.space);
        let emitted = thread.blocking(|| {
            let idle = self.lowerers.lock().pop();
            let mut lowerer = idle.map_or_else(Lowerer::new, Ok)?;
            let emitted = lowerer.emit(&unit, &target);
            self.lowerers.lock().push(lowerer);
            emitted
        })?;
        let Some(Emitted { address, bytes, tables, piece }) = emitted else {
            self.inventory.lock().is_full = true;
            return Ok(Outcome::NoRoom);
        };
        let code = Compiled {
            task,
            address,
            bytes,
            unloadable: unit.unloadable,
            tables,
            objects: unit.objects,
            held: (!unit.watches.is_empty()).then(Default::default),
            piece: piece.into(),
            is_invalid: false.into(),
            is_dormant: false.into(),
            exits: 0.into(),
        };
        let code: &'static Compiled = Box::leak(Box::new(code));
        self.space.register(code);
        if let Some(mut map) = self.perf_map.as_ref() {
            // A full disk costs only the names in a profile.
            let _ = map.write_all(format!("{address:x} {bytes:x} {} [{}]\n", task.method, task.tier as u8).as_bytes());
        }
        let is_valid = vm.dependencies.install(CodeId(address as u64), &unit.assumptions, &unit.watches, || {
            installed(address);
            if task.loop_header.is_none() {
                self.link(task.method, Some(address));
            }
        });
        code.is_invalid.fetch_or(!is_valid, Relaxed);
        self.inventory.lock().add(code);
        Ok(if is_valid { Outcome::Installed(bytes) } else { Outcome::Outdated })
    }
}

pub(crate) fn link_of(anchor: &Activation) -> Link {
    Link { fp: anchor.compiled_frame, return_address: anchor.ip.addr() }
}

// SAFETY: every call during which a walk can happen is a site, which lists its frames and each live reference's home.
unsafe impl CodeCache for Jit {
    fn initial_entry(&self) -> usize {
        Stub::Interpret.address()
    }

    fn start(&self, vm: &'static Vm) {
        let installed = self.installed;
        installed.broker.get_or_init(|| (Broker::new(vm, installed.options.clone(), installed), vm));
    }

    fn first_call(&self, thread: &mut Thread, method: MethodRef) {
        self.installed.broker().first_call(thread, method);
    }

    fn counted(&self, thread: &mut Thread, method: MethodRef, loop_header: Option<Index>) -> Option<usize> {
        self.installed.broker().counted(thread, method, loop_header)
    }

    fn store(&self, thread: &Thread) {
        let Some(cache) = thread.vm().cache() else { return };
        for code in &self.installed.inventory.lock().code {
            if let Some((key, piece)) = code.piece.lock().take() {
                cache.put(MACHINE_CODE, key, piece.into_vec());
            }
        }
        self.installed.broker().store_recipes();
    }

    fn time_spent(&self) -> Duration {
        self.installed.broker().time_spent()
    }

    unsafe fn call(&self, thread: &mut Thread, method: MethodRef, arguments: *mut u32) -> Result<u64> {
        let (code, first) = (method.compiled_entry.load(Acquire).addr(), std::ptr::from_ref(method) as usize);
        // SAFETY: as the caller's.
        unsafe { run_code(thread, code, first, arguments, method.argument_slots.into()) }
    }

    unsafe fn enter_loop(&self, thread: &mut Thread, entry: usize, frame: *mut u32) -> Result<u64> {
        self.installed.note_use(entry);
        // SAFETY: as the caller's.
        unsafe { run_loop(thread, entry, frame) }
    }

    unsafe fn walk(&self, anchor: &Activation, visit: &mut dyn FnMut(Frame) -> ControlFlow<()>) -> ControlFlow<()> {
        // SAFETY: as the caller's.
        let mut frames = unsafe { self.installed.frames(link_of(anchor)) };
        frames.try_for_each(|frame| {
            if let Op::Call(Callee::C(method)) = frame.site.op {
                visit(Frame { method, instruction: None })?;
            }
            frame.frames().try_for_each(|info| visit(Frame { method: info.method, instruction: Some(info.at) }))
        })
    }

    unsafe fn visit_roots(&self, anchor: &Activation, visit: &mut RootVisitor<'_>) {
        // SAFETY: the thread is stopped, and a site's roots are homes in its frame.
        unsafe {
            for frame in self.installed.frames(link_of(anchor)) {
                for &offset in part(&frame.code.tables.roots, &frame.site.roots) {
                    visit(std::slice::from_ref(Slot::at(Address(frame.home(offset)))));
                }
                frame.held_constants().into_iter().for_each(&mut *visit);
            }
        }
    }

    fn invalidate(&self, thread: &mut Thread, code: &[CodeId]) {
        let installed = self.installed;
        // An id may have passed to other code since, which is then compiled again for nothing.
        let affected = || {
            code.iter()
                .filter_map(|id| installed.space.code_at(id.0 as usize))
                .filter(|code| !code.is_invalid.load(Relaxed) || code.may_lose_constants())
        };
        if affected().next().is_some() {
            thread.stop_the_world(|stopped| {
                for code in affected() {
                    installed.invalidate(stopped, code);
                    installed.hold_constants(stopped, code);
                }
            });
        }
    }

    fn invalidate_all(&self, stopped: &Stopped<'_>) {
        self.installed.inventory.lock().code.iter().for_each(|code| self.installed.invalidate(stopped, code));
    }

    unsafe fn deoptimize(&self, stopped: &Stopped<'_>, anchor: &Activation) {
        // SAFETY: as the caller's.
        let running: Vec<_> = unsafe { self.installed.frames(link_of(anchor)) }.map(|frame| frame.code).collect();
        running
            .into_iter()
            .filter(|code| !code.is_invalid.load(Relaxed))
            .for_each(|code| self.installed.invalidate(stopped, code));
    }

    fn unload(&self, stopped: &Stopped<'_>, is_dead: &dyn Fn(&Arena) -> bool) {
        self.installed.broker().forget(is_dead);
        for code in self.installed.inventory.lock().code.iter().filter(|code| !code.is_invalid.load(Relaxed)) {
            code.tables.inline_caches.iter().for_each(|cache| cache.clear());
            if code.unloadable.iter().any(|class| is_dead(class.arena)) {
                self.installed.invalidate(stopped, code);
            }
        }
        self.installed.sweep(stopped);
    }
}
