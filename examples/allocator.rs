//! An allocator of one's own under the Serial collector: it fills eden from the top down.
#![allow(unsafe_code)]

use std::error::Error;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use merapi_gc_check::Check;
use merapi_launcher::gc_serial::serial;
use merapi_launcher::memory::{Address, Allocator, Span};
use merapi_launcher::{Jdk, VmBuilder, VmOptions};

static REFILLS: AtomicUsize = AtomicUsize::new(0);

struct TopDown {
    floor: usize,
    /// Everything from here up has been handed out.
    bottom: AtomicUsize,
}

impl TopDown {
    fn new(memory: Span) -> Self {
        Self { floor: memory.start.0, bottom: AtomicUsize::new(memory.end.0) }
    }
}

// SAFETY: the bottom only goes down, atomically and by multiples of 8, and never below the floor.
unsafe impl Allocator for TopDown {
    fn refill(&self, least: usize, desired: usize) -> Option<Span> {
        REFILLS.fetch_add(1, Relaxed);
        let below = |bottom: usize| bottom - desired.min(bottom - self.floor);
        let lower = |bottom: usize| (bottom - self.floor >= least).then(|| below(bottom));
        let end = self.bottom.fetch_update(Relaxed, Relaxed, lower).ok()?;
        Some(Span::new(Address(below(end)), Address(end)))
    }

    /// The unused end of a buffer is still zero, which is walkable, and the next collection gets it back.
    unsafe fn retire(&self, _unused: Span) {}
}

fn main() -> Result<(), Box<dyn Error>> {
    let coverage = Check::new(|context| serial(context.with_allocator(TopDown::new))).run()?;
    println!("gc-check: {} operations and {} refills", coverage.operations, REFILLS.swap(0, Relaxed));

    let options = VmOptions::parse(["-XX:+UseSerialGC", "-Xmx16m", "-XX:+VerifyBeforeGC"])?;
    let mut java = VmBuilder::new(Jdk::find()?, options).with_allocator(TopDown::new).start()?;
    let number = java.new_object("java.math.BigInteger", &[&"7"])?;
    let power = java.call(&number, "pow", &[&100_000])?;
    let digits: String = java.call(&power, "toString", &[])?;
    println!("Java: 7^100000 has {} digits, which took {} refills", digits.len(), REFILLS.load(Relaxed));
    assert!(digits.len() == 84_510 && digits.ends_with("0001") && REFILLS.load(Relaxed) > 0);
    Ok(())
}

#[test]
fn it_passes_gc_check_and_runs_java() {
    main().unwrap();
}
