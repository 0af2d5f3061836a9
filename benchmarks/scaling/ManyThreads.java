import java.util.concurrent.CountDownLatch;

/** Many threads are alive at once, wait on one monitor through a collection, and end. */
public final class ManyThreads extends Kernel {
    private Thread[] threads;
    private boolean isOpen;
    private long passed;

    void setUp(Rng rng, int scale) {
        threads = new Thread[scale * 30];
    }

    private synchronized void pass(CountDownLatch arrivals) {
        arrivals.countDown();
        try {
            while (!isOpen) wait();
        } catch (InterruptedException interruption) {
            throw new AssertionError(interruption);
        }
        passed++;
    }

    long iterate() throws Exception {
        isOpen = false;
        passed = 0;
        CountDownLatch arrivals = new CountDownLatch(threads.length);
        for (int i = 0; i < threads.length; i++) (threads[i] = new Thread(() -> pass(arrivals))).start();
        arrivals.await();
        System.gc();
        synchronized (this) {
            isOpen = true;
            notifyAll();
        }
        for (Thread thread : threads) thread.join();
        return passed;
    }

    public static void main(String[] args) throws Throwable {
        new ManyThreads().measure(args);
    }
}
