// Thread.stop ends a thread that spins or sleeps, and Thread.suspend holds one still, where the JDK has them.
// javac: -Xlint:-removal
import static support.Out.show;

import java.lang.reflect.InvocationTargetException;
import java.util.concurrent.CountDownLatch;

public class StopAndSuspend {
    static volatile long turns;

    /** Says whether the JDK supports the method. */
    static boolean call(String name, Thread thread) throws ReflectiveOperationException {
        try {
            Thread.class.getMethod(name).invoke(thread);
            return true;
        } catch (NoSuchMethodException removed) {
            return false;
        } catch (InvocationTargetException error) {
            if (error.getCause() instanceof UnsupportedOperationException) return false;
            throw error;
        }
    }

    static Thread start(Runnable body, CountDownLatch cleanedUp) {
        Thread thread = new Thread(() -> {
            try {
                synchronized (StopAndSuspend.class) { body.run(); }
            } finally {
                cleanedUp.countDown();
            }
        });
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    public static void main(String[] args) throws Exception {
        CountDownLatch cleanedUp = new CountDownLatch(2);
        Thread spinner = start(() -> { while (true) turns++; }, cleanedUp);
        while (turns < 5_000_000) Thread.onSpinWait();
        boolean supported = call("suspend", spinner);
        long before = turns;
        Thread.sleep(30);
        show("suspended", !supported || turns == before);
        call("resume", spinner);
        while (turns == before) Thread.onSpinWait();
        if (supported) {
            call("stop", spinner);
            Thread sleeper = start(() -> { while (true) try { Thread.sleep(60_000); } catch (InterruptedException ignored) { } }, cleanedUp);
            while (sleeper.getState() != Thread.State.TIMED_WAITING) Thread.yield();
            call("stop", sleeper);
            cleanedUp.await();
        }
        show("stopped", !supported || cleanedUp.getCount() == 0);
    }
}
