import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.FutureTask;

/** Two threads hand values back and forth, by wait and notify and through a blocking queue. */
public final class HandOffs extends Kernel {
    private final BlockingQueue<Integer> replies = new ArrayBlockingQueue<>(1);
    private int[] values;
    private Integer request;

    void setUp(Rng rng, int scale) {
        values = rng.ints(scale * 50, 1000);
    }

    private synchronized void send(int value) {
        request = value;
        notify();
    }

    private synchronized int receive() throws InterruptedException {
        while (request == null) wait();
        int value = request;
        request = null;
        return value;
    }

    long iterate() throws Exception {
        var server = new FutureTask<Void>(() -> {
            for (int left = values.length; left > 0; left--) replies.put(receive() + 1);
            return null;
        });
        new Thread(server).start();
        long sum = 0;
        for (int value : values) {
            send(value);
            sum = Rng.mix(sum, replies.take());
        }
        server.get();
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        new HandOffs().measure(args);
    }
}
