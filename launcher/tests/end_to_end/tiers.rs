//! Holds the compiler against the interpreter, on generated methods. `MERAPI_TIER_SEED` chooses other ones.

use crate::harness::{JDKS, Scratch, compile, merapi, run};

const METHODS: usize = 120;
/// The methods that others may call. They call none themselves, which bounds the running time.
const LEAVES: usize = 20;

const PRELUDE: &str = "
public class Generated {
    static class Cell { int i; long l; byte b; Cell next; int f(int x) { return x + i; } }
    static class Twice extends Cell { int f(int x) { return i += 2 * x; } }
    static class Locked extends Cell { synchronized int f(int x) { return i / x; } }
    static int shared;
    static volatile long published;
    static Cell kept;
    static int first(int... values) { return values[0] + values.length; }
    static Cell pick(int n) { return n % 61 == 60 ? null : n > 330 ? new Locked() : n > 260 ? new Twice() : new Cell(); }
    interface Method { long run(int a, int b, long l, double d, int[] xs, byte[] bs, double[] ds, Cell o); }
    static void report(int number, Method method) {
        long sum = 0, seed = number;
        for (int n = 0; n < 400; n++) {
            seed = seed * 6364136223846793005L + 1442695040888963407L;
            int[] xs = new int[n % 53 == 52 ? 3 : 45];
            byte[] bs = new byte[n % 59 == 58 ? 5 : 77];
            double[] ds = new double[45];
            for (int i = 0; i < xs.length; i++) ds[i] = bs[i % bs.length] = (byte) (xs[i] = (int) (seed >> i));
            Cell o = pick(n);
            try {
                sum += method.run((int) (seed >> 33) >> n % 32, n % 9 - 2, seed, n % 40 == 39 ? Double.NaN : n / 3.0, xs, bs, ds, o);
            } catch (RuntimeException e) {
                sum += e.getClass().getName().length() + String.valueOf(e.getMessage()).hashCode();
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
    "Long.numberOfLeadingZeros($L)", "Integer.rotateLeft($I, $I)",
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
    "$L > $L", "$D < $D", "$D >= $D", "!($D <= $D)", "($B && $B)", "($B || $B)",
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

fn program(seed: u64) -> String {
    let (mut generator, mut text) = (Generator { state: seed, names: 0, may_call: false }, PRELUDE.to_owned());
    for number in 0..METHODS {
        generator.may_call = number >= LEAVES;
        let body = generator.expand(if generator.may_call { "$S\n$S\n$S\n$S\n$S" } else { "$S\n$S" }, 3);
        text += &format!(
            "static long m{number}(int a, int b, long l, double d, int[] xs, byte[] bs, double[] ds, Cell o) {{
            int c = 1; Integer boxed = a; Cell p = new Cell();\n{body}
            return a + 3L * c + l + Double.doubleToLongBits(d) + boxed + p.i + p.l + p.b; }}\n"
        );
    }
    let calls: String = (0..METHODS).map(|number| format!("report({number}, Generated::m{number});\n")).collect();
    text + "public static void main(String[] args) {\n" + &calls + "}}\n"
}

#[test]
fn every_tier_agrees_with_the_interpreter() {
    const EAGER: &str = "-Xbatch -XX:CompileThreshold=20 -XX:BackEdgeThreshold=200";
    let seed = std::env::var("MERAPI_TIER_SEED").map_or(1, |seed| seed.parse().expect("the seed is a number"));
    let (jdk, scratch) = (&JDKS[0], Scratch::new());
    let classes = compile(jdk, &[], &[scratch.write("Generated.java", program(seed))]);
    let output =
        |flags: &str| run(merapi(jdk).args(flags.split(' ')).arg("-cp").arg(&classes).arg("Generated")).succeeded();
    let expected = output("-Xint");
    assert_eq!(expected.lines().count(), METHODS);
    for flags in [
        format!("{EAGER} -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256k"),
        format!("{EAGER} -XX:-TieredCompilation -Xmn1m"),
        format!("{EAGER} -XX:-TieredCompilation -XX:+DeoptimizeALot -XX:DeoptimizeALotInterval=37 -XX:+UseG1GC"),
        "-Xcomp -XX:-TieredCompilation -XX:CompileOnly=Generated -XX:+ScavengeALot -XX:ScavengeALotInterval=500"
            .to_owned(),
    ] {
        let found = output(&flags);
        let difference = found.lines().zip(expected.lines()).find(|(found, expected)| found != expected);
        assert!(found == expected, "seed {seed} in {} under {flags}: {difference:?}", classes.display());
    }
}
