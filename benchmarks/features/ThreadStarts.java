import java.util.concurrent.atomic.AtomicLong;

/** Starts threads that do next to nothing, a batch at a time, and joins them. */
public final class ThreadStarts extends Kernel {
    private int batch;

    void setUp(Rng rng, int scale) {
        batch = scale;
    }

    long iterate() throws Exception {
        AtomicLong sum = new AtomicLong();
        Thread[] threads = new Thread[batch];
        for (int round = 0; round < 10; round++) {
            for (int i = 0; i < batch; i++) (threads[i] = new Thread(() -> sum.addAndGet(new int[batch].length))).start();
            for (Thread thread : threads) thread.join();
        }
        return sum.get();
    }

    public static void main(String[] args) throws Throwable {
        new ThreadStarts().measure(args);
    }
}
