// A thread is in every list of threads as soon as `start` has returned, though it may not have run yet.

import java.lang.management.*;
import java.util.concurrent.CountDownLatch;

public class SeenAtOnce {
    public static void main(String[] args) throws Exception {
        ThreadMXBean bean = ManagementFactory.getThreadMXBean();
        int unseen = 0;
        for (int round = 0; round < 300; round++) {
            CountDownLatch end = new CountDownLatch(1);
            Thread thread = new Thread(() -> {
                try {
                    end.await();
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
            });
            thread.start();
            boolean seen = switch (round % 3) {
                case 0 -> bean.getThreadInfo(thread.getId()) != null;
                case 1 -> bean.getThreadCpuTime(thread.getId()) >= 0;
                default -> Thread.getAllStackTraces().containsKey(thread);
            };
            if (!seen) unseen++;
            end.countDown();
            thread.join();
        }
        System.out.println("unseen: " + unseen);
    }
}
