// Lives until its input ends, with things for tools to find. It answers each line with a word that an agent can change.

import java.io.*;
import java.util.concurrent.locks.ReentrantLock;

public class Patient {
    static class Sample {
        final long weight;

        Sample(long weight) { this.weight = weight; }
    }

    static final class Specimen extends Sample {
        final int number;
        final short[] marks = {0x102, -2};

        Specimen(int number) {
            super(-1L - number);
            this.number = number;
        }
    }

    static final class Label {
        String alpha = "before", omega = "after";

        String word() { return alpha; }

        String other() { return omega; }
    }

    static final Specimen[] SPECIMENS = new Specimen[1234];
    static final Label LABEL = new Label();

    static String hotWord() {
        String word = null;
        for (int round = 0; round < 3_000_000; round++) word = LABEL.word();
        return word;
    }

    /** The one thread holds a monitor and wants a lock, and the other the reverse. */
    static void deadlock() throws InterruptedException {
        Object monitor = new Object();
        ReentrantLock lock = new ReentrantLock();
        Thread second = new Thread(() -> {
            lock.lock();
            while (!lock.hasQueuedThreads()) Thread.yield();
            synchronized (monitor) { lock.unlock(); }
        }, "second");
        Thread first = new Thread(() -> {
            while (!lock.isLocked()) Thread.yield();
            synchronized (monitor) { lock.lock(); }
        }, "first");
        for (Thread thread : new Thread[] {first, second}) {
            thread.setDaemon(true);
            thread.start();
        }
        while (first.getState() != Thread.State.WAITING || second.getState() != Thread.State.BLOCKED) Thread.sleep(1);
    }

    public static void main(String[] args) throws Exception {
        for (int number = 0; number < 2 * SPECIMENS.length; number++) SPECIMENS[number / 2] = new Specimen(number / 2);
        deadlock();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        do System.out.println(hotWord());
        while (input.readLine() != null);
    }
}
