//! `-XX:GCReport` and `--compare-collectors`.

use std::fs;

use crate::harness::{JDKS, Outcome, Scratch, merapi, run, tool};
use crate::programs::PAIRS;
use crate::tools::{Patient, assert_has, classes};

fn launch(scratch: &Scratch, line: &str) -> Outcome {
    run(merapi(&JDKS[0]).current_dir(&scratch.0).env("CLASSPATH", classes()).args(line.split(' ')))
}

#[test]
fn the_report_agrees_with_the_log() {
    let scratch = Scratch::new();
    let options = "-Xmx32m -Xmn4m -XX:+UseConcMarkSweepGC -XX:GCReport=page.html -Xlog:gc -Dpassword=secret";
    let log = launch(&scratch, &format!("{options} Hoarder <b>")).succeeded();
    let (page, pauses) = (fs::read_to_string(scratch.0.join("page.html")).unwrap(), log.matches(" Pause ").count());
    assert_has(
        &page,
        &[&format!("<b>{pauses}</b>\n<small>pauses"), "Hoarder &lt;b&gt;", "CMS Old Gen, MiB", "Premature promotion"],
    );
    assert!(!page.contains("secret") && !page.contains("src=") && !page.contains("href="));
    launch(&scratch, "-XX:GCReport=absent/page.html Hoarder some")
        .failed_with("Cannot write the GC report absent/page.html");
}

#[test]
fn a_running_program_reports_on_request() {
    let patient = Patient::start(&JDKS[0], "-XX:GCReport=%p.html");
    patient.examine(tool(&JDKS[0], "jcmd"), "PID GC.report");
    assert_has(&fs::read_to_string(patient.folder.0.join(format!("{}.html", patient.pid))).unwrap(), &["<svg"]);
}

#[test]
fn every_pair_is_compared() {
    let scratch = Scratch::new();
    let table = launch(&scratch, "--compare-collectors -Xmx48m Hoarder some").succeeded();
    let page = fs::read_to_string(scratch.0.join("merapi-collectors.html")).unwrap();
    for (_, pair) in PAIRS {
        let row = table.lines().find_map(|row| row.strip_prefix(&format!("{pair}  "))).unwrap();
        let figures: Vec<f64> = row.split_whitespace().map(|figure| figure.parse().unwrap()).collect();
        let [seconds, pauses, total, median, _, _, longest, peak] = figures[..] else { panic!("{row}") };
        assert!(
            pauses >= 3.0 && median <= longest && longest <= total && total < seconds * 1e3 && peak > 16.0,
            "{row}"
        );
        assert_has(&page, &[&format!("<td>{pair}</td>")]);
    }
}

#[test]
fn a_comparison_that_cannot_be_made_says_why() {
    let scratch = Scratch::new();
    launch(&scratch, "--compare-collectors=page.html -Xmx16m Hoarder all").failed_with("java.lang.OutOfMemoryError");
    assert_has(&fs::read_to_string(scratch.0.join("page.html")).unwrap(), &["<td>failed</td>"]);
    launch(&scratch, "--compare-collectors -XX:+UseG1GC Hoarder").failed_with("choose no collector");
    launch(&scratch, "--compare-collectors").failed_with("needs a program");
    launch(&scratch, "-Xmx16m --compare-collectors Hoarder").failed_with("must be the first argument");
}
