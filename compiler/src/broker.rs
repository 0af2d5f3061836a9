//! The tiering policy: what is compiled, when, and how hard.
//!
//! A method that the interpreter finds hot is compiled quickly, with a call counter. The compiler's thread reads
//! those counters, and optimises the hottest methods when no interpreted one needs it more. Both thresholds rise with the
//! compiler's [`Load`].
//! Hot loops go straight to the top tier, as code that runs one is not called again soon. Counting code samples its loops,
//! for those that become hot only later.

mod world;

use std::cell::RefCell;
use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use merapi_archive::Key;
use merapi_bytecode::Index;
use merapi_classloader::{Arena, MethodRef};
use merapi_runtime::{Thread, Vm};
use parking_lot::{Condvar, Mutex};

use crate::ir::Reason;
use crate::load::Load;
use crate::profile::Source;
use crate::recipe::{Guide, Shelf, Trace};
use crate::record::Progress;
use crate::{Options, Record, Refusal, Tier, Unit};

/// How soon an idle compiler looks at the counters again, at first and after a long time without work.
const SHORTEST_NAP: Duration = RANKING_PERIOD;
const LONGEST_NAP: Duration = Duration::from_millis(128);
/// How often the queue is sorted, and the counters are read. Each is a cache miss, so that many more add a period.
const RANKING_PERIOD: Duration = Duration::from_millis(4);
const COUNTERS_PER_PERIOD: u32 = 512;
/// Optimising a method costs more, and saves less on each call, than compiling an interpreted one.
const COMPILED_CALLS_PER_CALL: u32 = 128;
/// The interpreter counts in a method from this fraction of the compile threshold on.
const WARM_FRACTION: u32 = 8;
/// One sample may fall in any loop. So many in one method make it hot.
const SAMPLES_TO_OPTIMIZE: u32 = 4;
/// For each call of the compile threshold, how many samples the whole program takes before anything is compiled.
const SAMPLES_BEFORE_STARTING: u32 = 8;

/// Something to compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    /// The method.
    pub method: MethodRef,
    /// For code that takes over a running loop, the loop's first instruction.
    pub loop_header: Option<Index>,
    /// How hard to try.
    pub tier: Tier,
}

/// How a compilation that was not refused has ended.
#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    /// With this many bytes of code.
    Installed(usize),
    /// A class or a call site has just ended one of its assumptions.
    Outdated,
    /// The code cache has no room, until colder code has been evicted.
    NoRoom,
}

/// Turns graphs into code.
pub trait Backend: Sync {
    /// Tells the operating system what the calling thread is called.
    fn name_thread(&self, name: &CStr);

    /// How long the calling thread has been on a core.
    fn running_time(&self) -> Duration;

    /// Makes and installs the code for an optimised unit. It calls `installed` with the address before anything can
    /// invalidate the code.
    fn install(&self, thread: &mut Thread, unit: Unit, installed: &dyn Fn(usize)) -> Result<Outcome, Refusal>;
}

#[derive(Default)]
struct Work {
    queue: Vec<Task>,
    /// The methods whose code counts its calls, each with its count when it was last read.
    counting: Vec<(MethodRef, &'static Record, u32)>,
    ranked_at: Option<Instant>,
}

/// Decides what to compile, and runs the compiler's thread.
pub struct Broker {
    options: Options,
    work: Mutex<Work>,
    has_work: Condvar,
    load: Load,
    samples: AtomicU32,
    backend: &'static dyn Backend,
    vm: &'static Vm,
    shelf: OnceLock<Option<Shelf>>,
}

/// What the options call a method.
fn name_of(method: MethodRef) -> String {
    format!("{}.{}", method.class, merapi_classloader::names::text(method.name()))
}

impl Broker {
    /// Makes a broker. Its thread starts with the first task.
    pub fn new(vm: &'static Vm, options: Options, backend: &'static dyn Backend) -> Broker {
        let (work, has_work, load, samples, shelf) = Default::default();
        Broker { options, work, has_work, load, samples, backend, vm, shelf }
    }

    /// Where the recipes are. There are none under the options that pin down when and how a method is compiled.
    fn shelf(&self) -> Option<&Shelf> {
        let options = &self.options;
        let is_pinned = !options.in_background || options.compile_at_first_call || options.deoptimize_every.is_some();
        let key = || Key::of(&[format!("{:?}", options.for_code()).as_bytes()]);
        self.shelf
            .get_or_init(|| Some(Shelf { cache: self.vm.cache().filter(|_| !is_pinned)?, options: key() }))
            .as_ref()
    }

    /// Gives the start-up cache the recipes of this run's compilations.
    pub fn store_recipes(&self) {
        let Some(shelf) = self.shelf() else { return };
        for method in self.vm.registry.classes().into_iter().flat_map(|class| class.methods()) {
            if method.state_if_used().is_some_and(|state| state.compiler.get().is_some()) {
                Record::of(method).book.store(shelf, method);
            }
        }
    }

    /// Claims the compilations for which a method that has run this much has recipes to try.
    fn early_tasks(&self, method: MethodRef, work: u32, tier: Tier) -> impl Iterator<Item = Task> {
        let record = Record::of(method);
        let entries = self.shelf().map(|shelf| record.book.due(shelf, method, work)).unwrap_or_default();
        let claim = |progress: &mut Progress| {
            let is_free = !progress.is_queued && !progress.is_refused;
            (progress.is_queued, progress.is_early) = (progress.is_queued || is_free, progress.is_early || is_free);
            is_free
        };
        let claimed = entries.into_iter().filter(move |&loop_header| record.progress(loop_header, claim));
        claimed.map(move |loop_header| Task { method, loop_header, tier })
    }

    /// The interpreter is about to enter `method` for the first time.
    pub fn first_call(&'static self, thread: &mut Thread, method: MethodRef) {
        if self.options.compile_all_at.as_ref().is_some_and(|name| *name == name_of(method)) {
            self.compile_all(thread);
        }
        if self.options.compile_at_first_call {
            self.request(thread, Task { method, loop_header: None, tier: self.options.first_tier }, false);
        }
    }

    /// The interpreter has raised a counter of `method`. Gives the code for the loop, if there is any.
    pub fn counted(&'static self, thread: &mut Thread, method: MethodRef, loop_header: Option<Index>) -> Option<usize> {
        let (options, record) = (&self.options, Record::of(method));
        let has_hot_loop = options.loop_threshold.is_some_and(|limit| method.state().back_edges.load(Relaxed) >= limit);
        let tier = if has_hot_loop { options.top_tier } else { options.first_tier };
        let start = |thread: &mut Thread, loop_header| {
            if record.progress(loop_header, |progress| progress.code.is_none()) {
                self.request(thread, Task { method, loop_header, tier }, options.in_background);
            }
        };
        let work = Record::interpreted_work(method);
        if work >= options.compile_threshold / WARM_FRACTION {
            self.vm.parts.engine.start_counting(thread, method);
        }
        if !self.is_worth_starting() {
            return None;
        }
        if has_hot_loop || work >= self.load.threshold(Tier::Quick, options.compile_threshold) {
            start(thread, None);
        }
        if loop_header.is_some() && has_hot_loop {
            start(thread, loop_header);
        }
        self.early_tasks(method, work, options.first_tier).for_each(|task| self.enqueue(task));
        loop_header.and_then(|_| record.progress(loop_header, |progress| progress.code))
    }

    /// Counts a sample. A program that ends within a few milliseconds would pay for the compiler and gain nothing.
    fn is_worth_starting(&self) -> bool {
        let wanted = self.options.compile_threshold.saturating_mul(SAMPLES_BEFORE_STARTING);
        !self.options.in_background
            || self.samples.load(Relaxed) >= wanted
            || self.samples.fetch_add(1, Relaxed) >= wanted
    }

    /// The code for `task` has left for the interpreter for the `count`th time, at an instruction of `method`.
    pub fn left_code(&'static self, task: Task, reason: Reason, (method, at): (MethodRef, Index), count: u32) {
        let record = Record::of(task.method);
        if self.options.print_compilation && count == 1 {
            merapi_runtime::log_line!(
                "{:8} - {} left its code: {reason:?} at {at} of {method}",
                self.vm.started.elapsed().as_millis(),
                task.method
            );
        }
        match reason {
            Reason::Surprise | Reason::Fault(_) => Record::of(method).note_surprise(at),
            Reason::HoistedCheck(hoisting) => Record::of(method).note_failed_hoisting(at, hoisting),
            _ => {}
        }
        if matches!(reason, Reason::Fault(_) | Reason::Throw) {
            record.catches.store(true, Relaxed);
        }
        // An exit is far cheaper than a compilation, and each one lets the interpreter resolve some more.
        let patience: u32 = if task.loop_header.is_some() || self.options.compile_at_first_call { 2 } else { 32 };
        if count == patience << record.compilations.load(Relaxed).min(20) && self.claim(task) {
            self.enqueue(task);
        }
    }

    /// The counting code of `method` has left a loop for a sample. If that goes on, the interpreter asks for its code.
    pub fn sampled_loop(&self, method: MethodRef) {
        Record::of(method).calls.fetch_add(self.options.optimize_threshold / SAMPLES_TO_OPTIMIZE, Relaxed);
    }

    /// The address of the code to enter for a method or one of its loops.
    pub fn current_code(&self, method: MethodRef, loop_header: Option<Index>) -> Option<usize> {
        Record::of(method).progress(loop_header, |progress| progress.code)
    }

    /// How long all compilations have taken together.
    pub fn time_spent(&self) -> Duration {
        self.load.total()
    }

    /// The code at `address` must not be entered any more.
    pub fn retired(&self, task: Task, address: usize) {
        Record::of(task.method).progress(task.loop_header, |progress| progress.code.take_if(|code| *code == address));
    }

    /// Forgets the methods of classes that are about to be unloaded.
    pub fn forget(&self, is_dead: &dyn Fn(&Arena) -> bool) {
        let mut work = self.work.lock();
        work.queue.retain(|task| !is_dead(task.method.class.arena));
        work.counting.retain(|(method, ..)| !is_dead(method.class.arena));
    }

    fn claim(&self, task: Task) -> bool {
        Record::of(task.method).progress(task.loop_header, |progress| {
            progress.is_early = false;
            !progress.is_refused && !std::mem::replace(&mut progress.is_queued, true)
        })
    }

    fn request(&'static self, thread: &mut Thread, task: Task, in_background: bool) {
        if self.claim(task) {
            if in_background { self.enqueue(task) } else { self.compile(thread, task) }
        }
    }

    fn enqueue(&'static self, task: Task) {
        let mut work = self.work.lock();
        work.queue.push(task);
        self.load.set_waiting(work.queue.len());
        drop(work);
        self.has_work.notify_one();
        self.start_thread();
    }

    fn start_thread(&'static self) {
        if self.load.claim_thread(self.options.cores) && self.vm.spawn(0, |thread| self.serve(thread)).is_err() {
            self.load.lose_thread();
        }
    }

    fn serve(&'static self, thread: &mut Thread) {
        self.backend.name_thread(c"Compiler");
        let mut nap = SHORTEST_NAP;
        loop {
            // A task is taken and begun with no safepoint in between, so its class cannot be unloaded meanwhile.
            if let Some(task) = self.next_task() {
                self.compile(thread, task);
                nap = SHORTEST_NAP;
                continue;
            }
            thread.blocking(|| {
                let mut work = self.work.lock();
                if work.queue.is_empty() {
                    self.has_work.wait_for(&mut work, nap);
                }
            });
            nap = LONGEST_NAP.min(nap * 2);
        }
    }

    fn next_task(&self) -> Option<Task> {
        let mut work = self.work.lock();
        let period = RANKING_PERIOD * (1 + work.counting.len() as u32 / COUNTERS_PER_PERIOD);
        if work.ranked_at.is_none_or(|moment| moment.elapsed() >= period) {
            self.rank(&mut work);
        }
        self.load.set_waiting(work.queue.len().saturating_sub(1));
        work.queue.pop()
    }

    /// Queues the counting methods that have become hot, and puts the most urgent task last.
    fn rank(&self, work: &mut Work) {
        let threshold = self.load.threshold(Tier::Optimizing, self.options.optimize_threshold);
        work.counting.retain_mut(|&mut (method, record, ref mut seen)| {
            let calls = record.calls.load(Relaxed);
            if !record.is_counting.load(Relaxed) {
                return false;
            }
            if std::mem::replace(seen, calls) != calls {
                let runs = Record::interpreted_work(method).saturating_add(calls);
                work.queue.extend(self.early_tasks(method, runs, Tier::Optimizing));
            }
            if calls >= threshold {
                record.is_counting.store(false, Relaxed);
                let task = Task { method, loop_header: None, tier: Tier::Optimizing };
                work.queue.extend(self.claim(task).then_some(task));
            }
            calls < threshold
        });
        work.queue.sort_by_cached_key(|task| {
            let compiled_calls = Record::of(task.method).calls.load(Relaxed);
            Record::interpreted_work(task.method).saturating_add(compiled_calls / COMPILED_CALLS_PER_CALL)
        });
        work.ranked_at = Some(Instant::now());
    }

    fn compile(&'static self, thread: &mut Thread, mut task: Task) {
        let (began, record) = (Instant::now(), Record::of(task.method));
        let _keeps_class = thread.mirror(task.method.class).handle();
        let guide = self.shelf().and_then(|shelf| record.book.follow(shelf, thread, task));
        let is_premature = record.progress(task.loop_header, |progress| {
            let is_premature = std::mem::take(&mut progress.is_early) && guide.is_none();
            progress.is_queued = !is_premature;
            is_premature
        });
        if is_premature {
            return;
        }
        if let Some(guide) = &guide {
            task.tier = guide.tier;
            record.catches.fetch_or(guide.facts.catches, Relaxed);
        }
        let ran_before = self.backend.running_time();
        let (pipeline_began, outcome) = (Instant::now(), self.run_pipeline(thread, task, guide.as_ref()));
        self.load.add_compilation(pipeline_began.elapsed(), self.backend.running_time() - ran_before);
        record.compilations.fetch_add(1, Relaxed);
        if let Ok(Outcome::NoRoom) = outcome {
            Record::cool(task.method);
        }
        record.progress(task.loop_header, |progress| {
            (progress.is_queued, progress.is_refused) = (false, outcome.is_err())
        });
        if outcome.is_ok() && task.tier < self.options.top_tier && !record.is_counting.swap(true, Relaxed) {
            self.work.lock().counting.push((task.method, record, u32::MAX));
            self.start_thread();
        } else if task.tier == self.options.top_tier && task.loop_header.is_none() {
            record.is_counting.store(false, Relaxed);
        }
        if self.options.print_compilation {
            let origin = if guide.is_some() { ", as in an earlier run" } else { "" };
            let place = task.loop_header.map_or(String::new(), |header| format!(" @ {header}"));
            let result = match outcome {
                Ok(Outcome::Installed(bytes)) => format!("{bytes} bytes in {} us{origin}", began.elapsed().as_micros()),
                Ok(Outcome::Outdated) => "outdated already".to_owned(),
                Ok(Outcome::NoRoom) => "put off: the code cache is full".to_owned(),
                Err(refusal) => format!("stays interpreted: {refusal}"),
            };
            merapi_runtime::log_line!(
                "{:8} {} {}{place} ({result})",
                self.vm.started.elapsed().as_millis(),
                task.tier as u8,
                task.method
            );
        }
    }

    fn is_selected(&self, method: MethodRef) -> bool {
        self.options.only.as_ref().is_none_or(|only| name_of(method).contains(only))
    }

    fn run_pipeline(&self, thread: &mut Thread, task: Task, guide: Option<&Guide>) -> Result<Outcome, Refusal> {
        let (options, method) = (&self.options, task.method);
        if !self.is_selected(method) {
            return Err("it is not selected");
        }
        let (shelf, trace) = (self.shelf().filter(|_| guide.is_none()), RefCell::new(Trace::default()));
        let source = guide.map(Source::Guided).or(shelf.map(|_| Source::Traced(&trace))).unwrap_or(Source::Live);
        let (mut unit, _keeps_classes) = crate::build::build(thread, task, options, source)?;
        if let Some(shelf) = shelf {
            Record::of(method).book.add(shelf, task, trace.into_inner().finish(task, unit.facts));
        }
        thread.blocking(|| crate::optimize(&mut unit, options));
        if let Some(code) = method.translated().filter(|_| options.print_ir) {
            merapi_runtime::log_line!("{method}\n{code}\n{}", unit.graph);
        }
        let installed =
            |address| Record::of(method).progress(task.loop_header, |progress| progress.code = Some(address));
        self.backend.install(thread, unit, &installed)
    }
}
