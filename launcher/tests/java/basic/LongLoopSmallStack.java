// A long loop over every kind of instruction takes no stack: each of the interpreter's handlers jumps to the next.
// flags: -Xint -Xss256k
import static support.Out.show;

import java.util.function.IntUnaryOperator;

public class LongLoopSmallStack implements IntUnaryOperator {
    static byte sb; static char sc; static short ss; static int si; static long sl; static Object so; static volatile long sv;
    boolean z; byte b; char c; short s; int i; long l; Object o; volatile int v;

    public int applyAsInt(int x) { return x + 1; }
    int getter() { return i; }
    synchronized long locked(long x) { return x ^ l; }
    static void nothing() { }

    long step(int n, Object[] objects, IntUnaryOperator operator) {
        int k = n | 1;
        long w = (long) n * k + 3, y = w | 1;
        float f = (n + 0.5f) * n / k - n % 2.5f;
        double d = (w - 0.25) * f / y + -f % 3.0;
        i = (n + k - 3) * k / k % 7 << k >> 2 >>> k & n ^ -n | n / 3 + n % k << 1 >> k >>> 3 ^ 5;
        l = (w + y - 3 - w) * y / y % 7 << k >> 2 >>> k & w ^ -w | w / 3 + w % y << 1 >> k >>> 3 ^ 5 & w * 9;
        z = f < d; b = (byte) i; c = (char) l; s = (short) f; o = objects; v = (int) d;
        sb = b; sc = c; ss = s; si = (int) (float) w; sl = (long) f + (long) -d; so = z ? "constant" : null; sv = l;
        byte[] bytes = {b, 1}; char[] chars = {c, 2}; short[] shorts = {s, 3}; int[] ints = {i, 4}; long[] longs = {l, 5};
        objects[n & 1] = n % 3 == 0 ? null : new Object();
        switch (n & 7) { case 0: si++; break; case 1: sl--; break; case 2: sb = 1; break; default: o = null; }
        switch (n) { case 10: si = 7; break; case 100_000: sl = 9; break; default: nothing(); }
        int back = 2;
        do back--; while (back > 0);
        if (w > y || w == 5 || (float) d >= f || n == k || objects[0] == objects[1]) si += Long.compare(w, y);
        if (o instanceof Object[] && ((Object[]) o).length > 0 && so instanceof String) si += ((String) so).length();
        return bytes[0] + chars[0] + shorts[0] + ints[0] + longs[0] + sb + sc + ss + si + sl + sv + v + getter()
                + locked(w) + operator.applyAsInt(n) + Math.max(n, k) + (long) Math.sqrt(k);
    }

    public static void main(String[] args) {
        LongLoopSmallStack self = new LongLoopSmallStack();
        IntUnaryOperator[] operators = {self, x -> x * 2, x -> -x};
        long sum = 0;
        for (int n = 0; n < 300_000; n++) sum = sum * 31 + self.step(n, new Object[2], operators[n % 3]);
        show("sum", sum);
    }
}
