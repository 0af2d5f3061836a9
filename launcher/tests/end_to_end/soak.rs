//! The stress programs under every collector pair, with rare paths forced, the heap verifier on and more threads than
//! cores. It runs each pair once, and then goes on for what is left of `MERAPI_SOAK_MINUTES`.

use std::time::{Duration, Instant};

use crate::programs::{PAIRS, read_group};

/// Their number shares no factor with that of the programs, the pairs or the JDKs, so all combinations come up.
const FORCING: [&str; 7] = [
    "-XX:+PromotionFailureALot",
    "-XX:+ConcurrentCycleALot -XX:+DeoptimizeALot",
    "-XX:+ScavengeALot -XX:ScavengeALotInterval=50021",
    "-XX:+ConcurrentCycleALot -XX:+PromotionFailureALot -XX:+ExplicitGCInvokesConcurrent",
    "-XX:+FullGCALot -XX:FullGCALotInterval=200003 -Xbatch",
    "-XX:CompileThreshold=20 -XX:Tier4InvocationThreshold=200 -XX:+VerifyBeforeGC",
    // The programs allocate arrays of 1 KiB until a young collection comes, so those must stay young.
    "-XX:PretenureSizeThreshold=2000 -XX:TieredStopAtLevel=1",
];

#[test]
fn the_stress_programs_give_their_results_under_every_pair() {
    let minutes: u64 = std::env::var("MERAPI_SOAK_MINUTES").map_or(0, |minutes| minutes.parse().unwrap());
    let (programs, start, mut failures) = (read_group("stress"), Instant::now(), Vec::new());
    let workers = 2 * std::thread::available_parallelism().unwrap().get() + 1;
    let mut runs = 0;
    while runs < PAIRS.len() || start.elapsed() < Duration::from_secs(60 * minutes) {
        let forcing = FORCING[runs % FORCING.len()];
        let mode = format!("-XX:+VerifyAfterGC -XX:ParallelGCThreads={workers} -XX:ConcGCThreads=3 {forcing}");
        // A turn picks the pair and the JDK. It skips one now and then, lest a program always meet the same JDK.
        let failure = programs[runs % programs.len()].check(&programs, &mode, runs + runs / PAIRS.len());
        failures.extend(failure.inspect(|failure| eprintln!("{failure}")));
        runs += 1;
    }
    println!("{runs} runs in {:.0?}", start.elapsed());
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
