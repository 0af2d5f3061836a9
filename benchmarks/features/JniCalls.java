/** Calls a C function that does next to nothing. */
public final class JniCalls extends Kernel {
    private int[] values;

    static native int add(int left, int right);

    native long twice(long value);

    void setUp(Rng rng, int scale) {
        System.loadLibrary("features");
        values = rng.ints(scale * 2000, 1000);
    }

    long iterate() {
        long sum = 0;
        for (int value : values) sum += add(value, 3) + twice(value);
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        new JniCalls().measure(args);
    }
}
