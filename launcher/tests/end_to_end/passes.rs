//! Checks what the compiler's passes leave in the SSA form, against the comments in `Passes.java`.

use crate::harness::{JDKS, compile, java_folder, merapi, run};

#[test]
fn each_pass_leaves_what_its_example_says() {
    let (jdk, source) = (&JDKS[0], java_folder().join("passes/Passes.java"));
    let (text, classes) = (std::fs::read_to_string(&source).unwrap(), compile(jdk, &[], &[source]));
    let flags = "-Xbatch -XX:-TieredCompilation -XX:-UseOnStackReplacement -XX:CompileOnly=Passes. -XX:+PrintIR -cp";
    let listings = run(merapi(jdk).args(flags.split(' ')).arg(classes).arg("Passes")).succeeded();
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let examples: Vec<_> = lines.windows(2).filter_map(|pair| Some((pair[0].strip_prefix("// ")?, pair[1]))).collect();
    assert!(!examples.is_empty());
    for (counts, method) in examples {
        let name = method.split(['(', ' ']).nth(2).unwrap();
        let listing = listings.split_once(&format!(" Passes.{name}(")).expect(name).1;
        let graph = listing.split("\n\n").nth(1).unwrap();
        for (count, operation) in counts.split(", ").map(|count| count.split_once(' ').unwrap()) {
            let (operation, graph) = match operation.strip_suffix(" in the loop") {
                Some(operation) => (operation, graph.split_once("Phi").unwrap().1),
                None => (operation, graph),
            };
            assert_eq!(graph.matches(operation).count().to_string(), count, "{operation} in {name}:\n{graph}");
        }
    }
}
