//! The collectors' logs, notifications and forcing flags, as a user meets them.

use crate::harness::{JDKS, Outcome, Scratch, compile, java_files, java_folder, merapi, run};
use crate::programs::PAIRS;

fn launch(line: &str) -> Outcome {
    let classes = compile(&JDKS[0], &[], &java_files(&java_folder().join("collectors")));
    run(merapi(&JDKS[0]).arg("-cp").arg(classes).args(line.split_whitespace()))
}

#[track_caller]
fn assert_has(log: &str, parts: &[&str]) {
    for part in parts {
        assert!(log.contains(part), "no \"{part}\" in:\n{log}");
    }
}

#[test]
fn every_pair_survives_its_forced_rare_paths_and_verifies() {
    let forcing = "-XX:+ScavengeALot -XX:ScavengeALotInterval=3001 -XX:+FullGCALot -XX:FullGCALotInterval=20011 \
                   -XX:+PromotionFailureALot -XX:+ConcurrentCycleALot -XX:+VerifyBeforeGC -XX:+VerifyAfterGC";
    for (name, pair) in PAIRS {
        let log = launch(&format!("{pair} {forcing} -Xmx16m -Xlog:gc Ledger 4000")).succeeded();
        let failure = if *name == "g1" { "To-space exhausted" } else { "Promotion failed" };
        assert_has(&log, &["(ScavengeAlot)", "Pause Full (FullGCAlot)", failure, "\nagrees\n"]);
        assert_eq!(log.contains("Concurrent"), name.ends_with("cms") || *name == "g1", "{log}");
    }
}

#[test]
fn the_log_has_a_line_for_each_pause_and_details_on_request() {
    let log = launch("-XX:+UseSerialGC -Xmx16m -verbose:gc Ledger 40000").succeeded();
    assert_has(
        &log,
        &[
            "s][info][gc] Using Serial\n",
            "s][info][gc] GC(0) Pause Young (Allocation Failure) 4M->",
            "Pause Full (System.gc())",
        ],
    );
    assert!(!log.contains("Eden"), "{log}");

    let log =
        launch("-XX:+UseG1GC -Xmx16m -XX:+PrintGCDetails -XX:+PrintTenuringDistribution -Xlog:safepoint Ledger 40000")
            .succeeded();
    assert_has(
        &log,
        &[
            "GC(0) G1 Eden Space: ",
            "GC(0)   Evacuate: ",
            "GC(0) - age   1: ",
            "Safepoint \"CollectFull\", Time since last: ",
        ],
    );
}

#[test]
fn a_log_file_takes_the_place_of_standard_output_and_a_bad_one_is_refused() {
    let scratch = Scratch::new();
    let file = scratch.0.join("gc.log");
    assert_eq!(launch(&format!("-Xloggc:{} Ledger 10", file.display())).succeeded(), "agrees\n");
    assert_has(&std::fs::read_to_string(&file).unwrap(), &["GC(0) Pause Full (System.gc())"]);
    launch(&format!("-Xlog:gc:file={}/below Ledger 10", file.display())).failed_with("Cannot open the log file");
    launch("-Xlog:gc=loud Ledger 10").failed_with("'loud' is not a level");
}

#[test]
fn the_beans_announce_collections_and_thresholds_and_know_who_set_a_flag() {
    let expected = "MarkSweepCompact, end of major GC, System.gc()\ntrue\ntrue\n\
                    java.management.memory.threshold.exceeded\njava.management.memory.collection.threshold.exceeded\n\
                    UseSerialGC VM_CREATION\nParallelGCThreads ERGONOMIC\nNewRatio DEFAULT\n";
    assert_eq!(launch("-XX:+UseSerialGC -Xmx64m Notifications").succeeded(), expected);
}

#[test]
fn every_pair_gives_memory_back() {
    for (name, pair) in PAIRS {
        assert_eq!(launch(&format!("{pair} -Xms8m -Xmx256m Shrinks")).succeeded(), "shrank\n", "under {name}");
        let idle = launch(&format!("{pair} -Xms8m -Xmx256m -XX:IdleGCMillis=150 Shrinks idle"));
        assert_eq!(idle.succeeded(), "shrank when idle\n", "under {name}");
    }
}
