//! The compiler at its limits: whole modules, huge methods, and more code than the cache holds.

use crate::harness::{JDKS, Scratch, compile, java_folder, merapi, run};

/// Runs a program that checks itself, and gives the log of its compilations.
fn compilations(source: String, flags: &str) -> String {
    let (jdk, scratch) = (&JDKS[0], Scratch::new());
    let classes = compile(jdk, &[], &[scratch.write("Main.java", source)]);
    let flags = format!("-Xshare:off -Xbatch -XX:+PrintCompilation -XX:CompileOnly=Main.work {flags} -cp");
    run(merapi(jdk).args(flags.split(' ')).arg(classes).arg("Main")).succeeded()
}

#[test]
fn a_method_of_the_largest_size_is_compiled_in_both_tiers() {
    let steps: String = (0..2500)
        .map(|step| format!("if ((n & {}) == 0) n = n * 3 + m; else n ^= n >> 3;\n", 1 << (step % 6)))
        .collect();
    let source = format!(
        "public class Main {{ static int work(int n, int m) {{ {steps} return n; }}
        public static void main(String[] args) {{ int[] first = new int[99];
        for (int i = 0; i < 3000; i++) if (i < 99) first[i] = work(i, 5); else if (work(i % 99, 5) != first[i % 99]) throw new Error(); }} }}"
    );
    for (flag, tier) in [("-XX:TieredStopAtLevel=1", 1), ("-XX:-TieredCompilation", 2)] {
        let (log, heading) = (compilations(source.clone(), flag), format!(" {tier} 'int Main.work(int, int)' ("));
        assert!(log.lines().any(|line| line.contains(&heading) && line.contains(" bytes in ")), "{log}");
    }
}

#[test]
fn a_loop_that_becomes_long_only_in_tier_one_reaches_tier_two() {
    let source = "public class Main {
        static long work(int rounds) { long sum = 0; for (int i = 0; i < rounds; i++) sum += i; return sum; }
        public static void main(String[] args) { for (int call = 0; call < 5000; call++) work(1);
        if (work(20_000_000) != 10_000_000L * 19_999_999) throw new Error(); } }";
    let log = compilations(source.to_owned(), "-XX:+TieredCompilation");
    let line_of = |text| log.lines().position(|line| line.contains(text)).unwrap_or_else(|| panic!("{log}"));
    assert!(line_of(" 1 'long Main.work(int)' (") < line_of(" 2 'long Main.work(int)' @ "), "{log}");
}

#[test]
fn cold_code_makes_room_and_hot_code_stays() {
    const METHODS: usize = 200;
    let body = "n = n * 31 + (n >> 3) ^ n / 7;".repeat(20);
    let methods: String =
        (0..METHODS).map(|number| format!("static int work{number}(int n) {{ {body} return n; }}\n")).collect();
    let phase =
        |number| format!("for (int i = 0; i < 4000; i++) if (work{number}(i) != workAlways(i)) throw new Error();\n");
    let phases: String = (0..METHODS).chain([0]).map(phase).collect();
    let source = format!(
        "public class Main {{ {methods} static int workAlways(int n) {{ {body} return n; }}
        public static void main(String[] args) {{ {phases} }} }}"
    );
    let log = compilations(source, "-XX:TieredStopAtLevel=1 -XX:CompileThreshold=300 -XX:ReservedCodeCacheSize=64k");
    let count =
        |name: &str, event: &str| log.lines().filter(|line| line.contains(name) && line.contains(event)).count();
    assert!((1..METHODS).all(|number| count(&format!("work{number}("), " bytes in ") == 1), "{log}");
    assert_eq!((count("work0(", "is evicted") > 0, count("work0(", " bytes in ")), (true, 2), "{log}");
    assert_eq!((count("workAlways(", "is evicted"), count("workAlways(", " bytes in ")), (0, 1), "{log}");
}

/// Compiles every method of the classes of `java.base` whose names start with `prefix`.
fn compile_classes(prefix: &str, least_methods: usize) {
    let jdk = &JDKS[0];
    let classes = compile(jdk, &[], &[java_folder().join("world/World.java")]);
    let mut vm = merapi(jdk);
    vm.args(["-Xshare:off", "-XX:ReservedCodeCacheSize=1g", "-XX:CompileAllAt=World.loaded"]);
    // All of the module takes longer than the harness waits.
    let output =
        vm.arg(format!("-XX:CompileOnly={prefix}")).arg("-cp").arg(classes).args(["World", prefix]).output().unwrap();
    let log = String::from_utf8_lossy(&output.stdout);
    println!("{log}");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    // Callers expand these two in place.
    let is_expanded = |line: &&str| line.contains("java.lang.Object.<init>") || line.contains(".reachabilityFence");
    let counts =
        log.lines().filter(|line| !is_expanded(line)).map(|line| line.split(' ').nth(3)?.parse::<usize>().ok());
    assert!(
        matches!(counts.collect::<Vec<_>>()[..], [Some(quick), Some(optimized)] if quick.min(optimized) >= least_methods)
    );
}

#[test]
fn every_method_of_a_package_compiles() {
    compile_classes("java.util.regex.", 400);
}

#[test]
#[ignore = "takes minutes"]
fn every_method_of_the_base_module_compiles() {
    compile_classes("", 50_000);
}
