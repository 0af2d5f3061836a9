/** Each comment says how often an operation is in the optimised SSA form of the method below it. */
public class Passes {
    static final class Point {
        int x, y;
        Point next;
        Point(int x, int y) { this.x = x; this.y = y; }
        synchronized int sum() { return x + y; }
    }

    static class Shape { int sides() { return 3; } }

    static final int LIMIT = Integer.parseInt("40");
    static volatile int flag;

    // 1 Load, 1 Guard, 1 Binary(Mul)
    static int repeated(Point p, int n) { return p.x * n + p.x * n; }

    // 3 Load
    static int acrossVolatile(Point p) { return p.x + flag + p.x; }

    // 0 Load, 0 Branch
    static int folded(int n) { return LIMIT > 10 ? n + LIMIT : 0; }

    // 0 Call, 0 HasClass
    static int neverOverridden(Shape shape) { return shape.sides(); }

    // 0 New, 0 Lock, 0 Load
    static int local(int n) { return new Point(n, 2).sum() + new int[] {n, 1}[0]; }

    // 1 Lock, 1 Unlock
    static int lockedOnce(Point p) { int sum = p.sum(); synchronized (p) { return sum + p.sum(); } }

    // 0 New, 0 Call
    static int boxed(int n) { Integer box = n; return box + 1; }

    // 1 New, 3 Initializing
    static Point fresh(Point next) { Point p = new Point(1, 2); p.next = next; return p; }

    // 0 Fault(Bounds), 0 Poll, 1 Vectorized
    static int total(int[] values) { int sum = 0; for (int value : values) sum += value; return sum; }

    // 0 Fault(Bounds), 0 Vectorized
    static void prefixSums(int[] values) { for (int i = 1; i < values.length; i++) values[i] += values[i - 1]; }

    // 0 Fault(Bounds), 0 Element in the loop
    static int sometimes(int[] values, int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) if (i < values.length) sum += values[2];
        return sum;
    }

    // 1 Poll
    static int uncounted(int n) { while (n > 1) n >>= 1; return n; }

    public static void main(String[] args) {
        Point point = new Point(1, 2);
        for (int n = 0; n < 100_000; n++) {
            repeated(point, n);
            acrossVolatile(point);
            folded(n);
            neverOverridden(new Shape());
            local(n);
            lockedOnce(point);
            boxed(n & 255);
            fresh(point);
            total(new int[3]);
            prefixSums(new int[3]);
            sometimes(new int[3], 5);
            uncounted(n & 7);
        }
    }
}
