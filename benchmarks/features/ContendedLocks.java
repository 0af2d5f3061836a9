import java.util.Arrays;
import java.util.stream.IntStream;

/** Four threads take turns at one monitor, with a little work outside it. */
public final class ContendedLocks extends Kernel {
    private static final int THREADS = 4;

    private final long[] totals = new long[16];
    private int[] amounts;

    void setUp(Rng rng, int scale) {
        amounts = rng.ints(scale * 10_000, 1000);
    }

    private void work() {
        for (int amount : amounts) {
            long mixed = amount;
            for (int round = 0; round < 10; round++) mixed = Rng.mix(mixed, round);
            synchronized (totals) {
                totals[amount % totals.length] += mixed;
            }
        }
    }

    long iterate() throws Exception {
        Arrays.fill(totals, 0);
        var threads = IntStream.range(0, THREADS).mapToObj(index -> new Thread(this::work)).toList();
        threads.forEach(Thread::start);
        for (Thread thread : threads) thread.join();
        return Arrays.stream(totals).reduce(0, Rng::mix);
    }

    public static void main(String[] args) throws Throwable {
        new ContendedLocks().measure(args);
    }
}
