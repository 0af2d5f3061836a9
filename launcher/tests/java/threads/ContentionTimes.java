// The thread bean times blocking and waiting once it is asked to, the stall under way included.

import java.lang.management.*;
import java.util.function.ToLongFunction;

public class ContentionTimes {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    static void awaitGrowth(Thread thread, ToLongFunction<ThreadInfo> time) throws InterruptedException {
        while (time.applyAsLong(THREADS.getThreadInfo(thread.getId())) < 5) Thread.sleep(1);
    }

    public static void main(String[] args) throws Exception {
        long own = Thread.currentThread().getId();
        System.out.println("off: " + THREADS.getThreadInfo(own).getBlockedTime() + " " + THREADS.isThreadContentionMonitoringEnabled());
        THREADS.setThreadContentionMonitoringEnabled(true);
        Object lock = new Object();
        Thread other = new Thread(() -> {
            synchronized (lock) {
                try {
                    lock.wait();
                } catch (InterruptedException end) {
                    System.out.println("interrupted");
                }
            }
        });
        synchronized (lock) {
            other.start();
            awaitGrowth(other, ThreadInfo::getBlockedTime);
            System.out.println("waited while blocked: " + THREADS.getThreadInfo(other.getId()).getWaitedTime());
        }
        awaitGrowth(other, ThreadInfo::getWaitedTime);
        System.out.println("the blocked time stays: " + (THREADS.getThreadInfo(other.getId()).getBlockedTime() >= 5));
        other.interrupt();
        other.join();
    }
}
