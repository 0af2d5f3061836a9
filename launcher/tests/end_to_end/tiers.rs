//! Holds every tier against the JDK's own VM, on generated methods.
//!
//! `MERAPI_TIER_SEED` chooses other ones, and `MERAPI_TIER_METHODS` asks for more.

use std::process::Command;

use crate::harness::{JDKS, Scratch, merapi, run, tool};

/// How many methods there are by default, and at most in one program, which has a seed of its own.
const METHODS: u64 = 300;
const METHODS_PER_PROGRAM: u64 = 2000;
/// The methods that others may call. They call none themselves, which bounds the running time.
const LEAVES: usize = 40;

const PRELUDE: &str = "
public class Generated {
    static class Cell { int i; long l; byte b; Cell next; int f(int x) { return x + i; } }
    static class Twice extends Cell { int f(int x) { return i += 2 * x; } }
    static class Locked extends Cell { synchronized int f(int x) { return i / x; } }
    static int shared;
    static volatile long published;
    static Cell kept;
    static int first(int... values) { return values[0] + values.length; }
    static Cell pick(int n) { return n % 61 == 60 ? null : n > 115 ? new Locked() : n > 100 ? new Twice() : new Cell(); }
    static Cell copy(Cell from, int i) { Cell made = new Cell(); made.i = i; made.l = from.l; return made; }
    // How a variable is named in a message is up to the VM.
    static String cause(String message) { int end = message.indexOf(\" because\"); return end < 0 ? message : message.substring(0, end); }
    enum Side { LEFT, RIGHT, UP }
    static final String[] TEXTS = {\"\", \"ab\", \"ab\\0\", \"ab\\u00e9d\", \"a\\u03bbcd\", \"abcdefgh\", \"abcdefghi\", \"abcdefgh\\u00ff\"};
    static String text(int n) { return TEXTS[n & 7]; }
    static boolean isOdd(int n) { return n % 2 != 0; }
    static void report(int number) {
        long sum = 0, seed = number;
        for (int n = 0; n < 128; n++) {
            seed = seed * 6364136223846793005L + 1442695040888963407L;
            int[] xs = new int[n % 53 == 52 ? 3 : 45];
            byte[] bs = new byte[n % 59 == 58 ? 5 : 77];
            double[] ds = new double[45];
            for (int i = 0; i < xs.length; i++) ds[i] = bs[i % bs.length] = (byte) (xs[i] = (int) (seed >> i));
            Cell o = pick(n);
            try {
                sum += run(number, (int) (seed >> 33) >> n % 32, n % 9 - 2, seed, n % 40 == 39 ? Double.NaN : n / 3.0, xs, bs, ds, o);
            } catch (RuntimeException e) {
                sum += e.getClass().getName().length() + cause(String.valueOf(e.getMessage())).hashCode();
            }
            sum = sum * 31 + shared + published + (o == null ? 0 : o.i + o.l + o.b) + (kept == null ? 0 : kept.i);
            sum += java.util.Arrays.hashCode(xs) + java.util.Arrays.hashCode(bs) + java.util.Arrays.hashCode(ds);
        }
        System.out.println(number + \" \" + sum);
    }
";

/// In a template, `$I`, `$L`, `$D`, `$B` and `$S` stand for an `int`, `long`, `double`, condition and statement; `$K`
/// for a constant, `$O` for an object, `$M` for a method's number and `$N` for a name that is the template's own.
/// Those before the first with a `$I` or the like end the recursion.
#[rustfmt::skip]
const INTS: &[&str] = &[
    "a", "b", "c", "$K", "$O.i", "$O.b", "xs.length", "shared", "(int) boxed", "($I + $I)", "($I - $I)", "($I * $I)",
    "($I / $I)", "($I / $K)", "($I % $K)", "($I << $I)", "($I >> $K)", "($I >>> $K)", "($I & $K)", "($I ^ $I)",
    "(byte) $I", "(char) $I", "(int) $L", "(int) $D", "($B ? $I : $I)", "xs[$I & 3]", "bs[b + 2]", "$O.f($I)",
    "Math.max($I, $I)", "Math.abs($I)", "Long.compare($L, $L)", "first($I, $I)", "(c = $I)", "$O.i++", "xs[$I & 1]++",
    "Long.numberOfLeadingZeros($L)", "Integer.rotateLeft($I, $I)", "(a < $I ? a + 1 : c)", "($B ? 1 : 0)",
    "text($I).charAt($I & 3)", "text($I).compareTo(text($I))", "Side.values()[$I & 3].ordinal()",
];
#[rustfmt::skip]
const LONGS: &[&str] = &[
    "l", "$O.l", "published", "0x7654321089L", "(long) $I", "($L + $L)", "($L * $L)", "($L / $K)", "($L % $L)",
    "($L % 1000000007L)", "($L >>> $I)", "($L - $K)", "(long) $D", "$O.l++", "Math.min($L, $L)",
];
#[rustfmt::skip]
const DOUBLES: &[&str] = &[
    "d", "0.5", "-0.0", "ds[b + 2]", "(double) $I", "(double) (float) $L", "($D + $D)", "($D * $D)", "($D / $D)",
    "($D % $D)", "Math.sqrt($D)", "Math.min($D, $D)", "(-($D))",
];
#[rustfmt::skip]
const CONDITIONS: &[&str] = &[
    "$O == null", "$O instanceof Twice", "o == p", "boxed == Integer.valueOf(c)", "$I < $I", "$I == $K", "$I >= $K",
    "$L > $L", "$D < $D", "$D >= $D", "isOdd($I)", "!($D <= $D)", "($B && $B)", "($B || $B)",
];
#[rustfmt::skip]
const STATEMENTS: &[&str] = &[
    "p = new Cell();", "p = new Twice();", "p = o;", "kept = p;", "p.next = o;", "o = (Cell) (Object) p;",
    "a = $I;", "c += $I;", "l ^= $L;", "d = $D;", "$O.i = $I;", "$O.l = $L;", "$O.b += $I;", "xs[$I & 3] = $I;",
    "shared = $I;", "published = $L;", "boxed = (int) $I;", "if ($B) { $S $S }", "if ($B) { $S } else { $S }",
    "if ($B && b == 6) return $L;", "if ($I == $K) throw new IllegalStateException();", "if ($B) c += ((Twice) $O).i;",
    "for (int $N = 0; $N < b; $N++) { $S c += xs[$N + 1]; $S }",
    "for (int $N = b; $N >= 0; $N -= 2) { xs[$N] += $I; if ($B) continue; $S }",
    "for (int $N = 0; $N < 4; $N++) { $S if ($B) break; $S }",
    "for (int $N = b & 3; $N < 45; $N++) xs[$N] = xs[$N] * a + (xs[$N] >> $K) ^ $K;",
    "for (int $N = 0; $N < bs.length; $N++) bs[$N] += (byte) (a ^ bs[$N]) - $I;",
    "for (int $N = 1; $N < ds.length; $N++) ds[$N] = ds[$N] * d - $D;",
    "for (int $N = 0; $N < xs.length; $N++) c += xs[$N] & $I;",
    "for (int $N = 0; $N < xs.length; $N++) a = Math.min(a, xs[$N] - $I);",
    "try { $S $S } catch (ArithmeticException | NullPointerException $N) { $S }",
    "try { $S $S } catch (RuntimeException $N) { c++; }", "try { $S } finally { $S }", "synchronized ($O) { $S $S }",
    "switch ($I & 7) { case 0: $S case 1: $S break; case 2: case 3: case 5: $S break; default: $S }",
    "switch ((int) $I) { case -1: $S break; case 1: case 100: case 5000: case 70000: $S }",
    "p = copy($O, $I);", "p = $B ? copy(p, $I) : new Cell();", "if ($I % 8 == 3) { kept = p; $S }",
    "{ Cell $N = copy(o, $I); $S if (b == 5) $O.next = $N; else $N.i += c; c ^= $N.i; }",
    "{ Cell $N = copy(p, $I); $N.next = copy(p, a); $S if (b == 4) kept = $N.next; else c += $N.next.i - $N.i; }",
    "{ int[] $N = {a, $I, c}; $S if ($B) $N[1]++; if (b == 3) xs[0] = $N[a & 1]; else c += $N[1]; }",
    "for (int $N = 0; $N < b; $N++) { p = copy(p, p.i + $I); $S }",
    "for (int $N = 0; $N < b; $N++) { boxed += $N + $I; $S }", "for (int $N = 3; $N > 0; $N--) { c += $N * $I; $S }",
    "for (int $N = b; $N != 9; $N++) c = c * 3 + bs[2 * $N + 4] + $I;",
    "for (int $N = b & 7; $N <= 40; $N += 3) xs[$N] ^= xs[44 - $N] + $I;",
    "for (int $N = 44; $N > b; $N--) c += xs[$N] > $I ? 1 : bs[$N + 1];",
    "for (int $N = Integer.MAX_VALUE - 7; $N < Integer.MAX_VALUE - 2 + b && $N > 0; $N += 2) c += $N ^ $I;",
    "for (int $N = b == 2 && a % 8 == 0 ? -40000 : 0; $N < b; $N++) c = c * 31 + $N; $S",
    "{ int $N = 0; do { c += xs[$N]; $S } while (++$N < b); }",
    "{ int $N = $I % 99; for (; $N > b; $N -= 7) { l += a; c += $K; } a = $N; }",
    "for (int $N = $I & 15; $N <= b + 9; $N++) for (int k$N = b; k$N < 20; k$N += 3) c += a;",
    "{ String t$N = text($I); for (int $N = 0; $N < t$N.length(); $N++) c = c * 3 + t$N.charAt($N); }",
    "{ var t$N = new StringBuilder(3); for (int $N = 0; $N < b; $N++) t$N.append((char) ($I & 263)); c += (t$N + text(a) + b).hashCode(); }",
    "l += m$M(c, b, $L, d, xs, bs, ds, $O);",
];
const CONSTANTS: &[&str] = &["(-1)", "1", "2", "3", "7", "8", "31", "33", "255", "1000", "(-12)", "Integer.MAX_VALUE"];

struct Generator {
    state: u64,
    names: usize,
    may_call: bool,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    fn choose(&mut self, templates: &[&str], depth: u32) -> String {
        let recurses = |template: &&str| ["$I", "$L", "$D", "$B", "$S"].iter().any(|hole| template.contains(hole));
        let count = templates.iter().position(recurses).filter(|_| depth == 0).unwrap_or(templates.len());
        match templates[self.below(count)] {
            template if template.contains("$M") && !self.may_call => self.choose(templates, depth),
            template => self.expand(template, depth.saturating_sub(1)),
        }
    }

    fn expand(&mut self, template: &str, depth: u32) -> String {
        self.names += 1;
        let (name, mut parts) = (format!("n{}", self.names), template.split('$'));
        let mut text = parts.next().unwrap().to_owned();
        for (hole, rest) in parts.map(|part| part.split_at(1)) {
            let nesting = self.below(3) as u32;
            text += &match hole {
                "I" => self.choose(INTS, depth.min(nesting)),
                "L" => self.choose(LONGS, depth.min(nesting)),
                "D" => self.choose(DOUBLES, depth.min(nesting)),
                "B" => self.choose(CONDITIONS, depth),
                "S" => self.choose(STATEMENTS, depth),
                "K" => self.choose(CONSTANTS, 0),
                "O" => self.choose(&["o", "p", "p"], 0),
                "M" => self.below(LEAVES).to_string(),
                _ => name.clone(),
            };
            text += rest;
        }
        text
    }
}

fn program(seed: u64, methods: usize) -> String {
    const CASES_PER_SWITCH: usize = 50;
    const PARAMETERS: &str = "int a, int b, long l, double d, int[] xs, byte[] bs, double[] ds, Cell o";
    const ARGUMENTS: &str = "a, b, l, d, xs, bs, ds, o";
    let (mut generator, mut text) = (Generator { state: seed, names: 0, may_call: false }, PRELUDE.to_owned());
    for number in 0..methods {
        generator.may_call = number >= LEAVES;
        let statements = if generator.may_call { [1, 1, 2, 2, 2, 5][generator.below(6)] } else { 2 };
        let body = generator.expand(&"$S\n".repeat(statements), 2 + u32::from(statements == 5));
        text += &format!(
            "static long m{number}({PARAMETERS}) {{ int c = 1; Integer boxed = a; Cell p = new Cell();\n{body}
            return a + 3L * c + l + Double.doubleToLongBits(d) + boxed + p.i + p.l + p.b; }}\n"
        );
    }
    let mut groups = String::new();
    for (group, first) in (0..methods).step_by(CASES_PER_SWITCH).enumerate() {
        let case = |number| format!("case {number}: return m{number}({ARGUMENTS});\n");
        let cases: String = (first..methods.min(first + CASES_PER_SWITCH)).map(case).collect();
        text += &format!(
            "static long run{group}(int number, {PARAMETERS}) {{ switch (number) {{ {cases} }} return 0; }}\n"
        );
        groups += &format!("case {group}: return run{group}(number, {ARGUMENTS});\n");
    }
    text + &format!(
        "static long run(int number, {PARAMETERS}) {{ switch (number / {CASES_PER_SWITCH}) {{ {groups} }} return 0; }}
        public static void main(String[] args) {{ for (int number = 0; number < {methods}; number++) report(number); }} }}"
    )
}

fn check_program(seed: u64, methods: usize) {
    const EAGER: &str = "-Xbatch -XX:CompileThreshold=20 -XX:BackEdgeThreshold=2000";
    const OPTIMIZING: &str = "-XX:-TieredCompilation -XX:CompileOnly=Generated.m";
    let (jdk, scratch) = (&JDKS[0], Scratch::new());
    let source = scratch.write("Generated.java", program(seed, methods));
    run(tool(jdk, "javac").arg(&source)).succeeded();
    let output =
        |mut vm: Command, flags: &str| run(vm.args(flags.split(' ')).arg("-cp").arg(&scratch.0).arg("Generated"));
    let expected =
        output(Command::new(jdk.home.join("bin/java")), "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC").succeeded();
    assert_eq!(expected.lines().count(), methods);
    let stress = match seed % 2 {
        0 => format!("{EAGER} {OPTIMIZING} -XX:+DeoptimizeALot -XX:DeoptimizeALotInterval=37 -XX:+UseG1GC"),
        _ => format!("-Xcomp {OPTIMIZING} -XX:+ScavengeALot -XX:ScavengeALotInterval=5000"),
    };
    for flags in [
        "-Xint".to_owned(),
        format!("{EAGER} -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512k"),
        format!("{EAGER} {OPTIMIZING} -Xmn1m"),
        stress,
    ] {
        let found = output(merapi(jdk), &format!("-Xshare:off {flags}"));
        if found.status != Some(0) || found.stdout != expected {
            let kept = scratch.0.with_file_name(format!("generated-{seed}.java"));
            std::fs::copy(&source, &kept).unwrap();
            let difference =
                expected.lines().zip(found.stdout.lines().chain(["<end>"])).find(|(want, got)| want != got);
            panic!("{} under {flags}: expected and got {difference:?}\n{}", kept.display(), found.stderr);
        }
    }
}

#[test]
fn every_tier_agrees_with_the_reference() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let (first_seed, methods) = (setting("MERAPI_TIER_SEED", 1), setting("MERAPI_TIER_METHODS", METHODS));
    let programs = methods.div_ceil(METHODS_PER_PROGRAM).max(2);
    for seed in first_seed..first_seed + programs {
        check_program(seed, LEAVES.max(methods.div_ceil(programs) as usize));
        println!("seed {seed} agrees");
    }
}
