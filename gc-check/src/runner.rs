//! Generating scripts, running them, and shrinking the one that fails.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use merapi_memory::{Collector, ConfigError, Heap, HeapContext};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

use crate::coverage::Observer;
use crate::machine::Machine;
use crate::program::Program;
use crate::{Coverage, Script, generate};

type Build = dyn Fn(HeapContext) -> Result<Arc<dyn Collector>, ConfigError>;

/// A property test of one collector.
pub struct Check {
    build: Box<Build>,
    seed: u64,
    operations: u64,
    duration: Duration,
    threads: usize,
    shrink_attempts: u32,
}

/// A script that the collector gets wrong.
pub struct Failure {
    /// What went wrong.
    pub reason: String,
    /// The shortest script found that goes wrong. [`Check::replay`] runs it again.
    pub script: Script,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{:?}", self.reason, self.script)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}

fn message_of(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<&str>().map(|text| text.to_string());
    text.or_else(|| panic.downcast_ref::<String>().cloned()).unwrap_or_else(|| "the collector panicked".to_owned())
}

impl Check {
    /// Tests the collector that `constructor` builds, with 20,000 operations from a fixed seed.
    pub fn new(constructor: impl Fn(HeapContext) -> Result<Arc<dyn Collector>, ConfigError> + 'static) -> Self {
        Self {
            build: Box::new(constructor),
            seed: 1,
            operations: 20_000,
            duration: Duration::ZERO,
            threads: 1,
            shrink_attempts: 4096,
        }
    }

    /// Generates scripts from this seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Runs at least this many operations.
    pub fn operations(self, operations: u64) -> Self {
        Self { operations, ..self }
    }

    /// Runs for at least this long.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// Deals each script out to this many real threads, with concurrent steps on another. Each thread checks its own
    /// objects. Nothing is checked that needs a still heap, and a failure may not replay.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: threads.max(1), ..self }
    }

    /// Tries at most this many shorter scripts after a failure.
    pub fn shrink_attempts(self, shrink_attempts: u32) -> Self {
        Self { shrink_attempts, ..self }
    }

    /// Runs generated scripts, and says what they reached.
    pub fn run(&self) -> Result<Coverage, Box<Failure>> {
        let (observer, strategy, start) = (Arc::new(Observer::default()), generate::script(), Instant::now());
        for case in 0.. {
            if observer.0.lock().coverage.operations >= self.operations && start.elapsed() >= self.duration {
                break;
            }
            let rng_seed = RngSeed::Fixed(self.seed << 32 | case);
            let config = Config {
                cases: 1,
                rng_seed,
                failure_persistence: None,
                max_shrink_iters: self.shrink_attempts,
                ..Config::default()
            };
            let outcome = TestRunner::new(config)
                .run(&strategy, |script| self.execute(&script, &observer).map_err(TestCaseError::fail));
            if let Err(TestError::Fail(reason, script)) = outcome {
                return Err(Box::new(Failure { reason: reason.to_string(), script }));
            }
        }
        Ok(observer.0.lock().coverage.clone())
    }

    /// Runs one script.
    pub fn replay(&self, script: &Script) -> Result<Coverage, Box<Failure>> {
        let observer = Arc::new(Observer::default());
        self.execute(script, &observer).map_err(|reason| Box::new(Failure { reason, script: script.clone() }))?;
        Ok(observer.0.lock().coverage.clone())
    }

    fn execute(&self, script: &Script, observer: &Arc<Observer>) -> Result<(), String> {
        let heap = Heap::new(script.setup.config(), &self.build).map_err(|error| error.to_string())?;
        heap.events().subscribe(observer.clone());
        {
            let observed = &mut *observer.0.lock();
            observed.coverage.scripts += 1;
            observed.collections.clear();
        }
        let program = Program::new(heap, self.threads);
        let threads = self.threads;
        let run_share = |thread: usize| {
            let ops: Vec<_> = script.ops.iter().copied().skip(thread).step_by(threads).collect();
            let outcome =
                catch_unwind(AssertUnwindSafe(|| Machine::new(&program, &program.tenants[thread], observer).run(&ops)));
            if let Err(fault) = outcome.unwrap_or_else(|panic| Err(message_of(panic))) {
                program.fault.lock().get_or_insert(fault);
            }
        };
        std::thread::scope(|scope| {
            (1..threads).for_each(|thread| _ = scope.spawn(move || run_share(thread)));
            run_share(0);
        });
        program.fault.lock().clone().map_or(Ok(()), Err)
    }
}
