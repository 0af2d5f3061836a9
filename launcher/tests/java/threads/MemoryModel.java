// Volatile accesses are ordered and atomic, final fields are published, and neighbours do not tear.

import static support.Out.show;

import support.Threads;

public class MemoryModel {
    static final int ROUNDS = 400_000;
    static class Frozen { final int[] data; Frozen(int n) { data = new int[] {n, ~n}; } }
    static class Flags { volatile int a, b; int sawA, sawB; }

    static volatile boolean done;
    static volatile int published;
    static volatile long wide;
    static Frozen racy = new Frozen(0);

    public static void main(String[] args) throws Exception {
        int[] plain = new int[ROUNDS], faults = new int[3];
        Threads.parallel(2, id -> {
            if (id == 0) {
                for (int i = 1; i < ROUNDS; i++) { plain[i] = i; published = i; wide = i % 2 == 0 ? 0 : -1; racy = new Frozen(i); }
                done = true;
            }
            while (!done) {
                int n = published;
                long w = wide;
                Frozen f = racy;
                if (plain[n] != n) faults[0]++;
                if (w != 0 && w != -1) faults[1]++;
                if (f.data[0] != ~f.data[1]) faults[2]++;
            }
        });
        show("stale, torn and half-built", faults);
        Flags[] flags = new Flags[20_000];
        int reordered = 0;
        for (int round = 0; round < 20; round++) {
            java.util.Arrays.setAll(flags, i -> new Flags());
            var arrived = new java.util.concurrent.atomic.AtomicInteger();
            Threads.parallel(2, id -> {
                for (arrived.incrementAndGet(); arrived.get() < 2; ) Thread.onSpinWait();
                for (Flags f : flags) if (id == 0) { f.a = 1; f.sawB = f.b; } else { f.b = 1; f.sawA = f.a; }
            });
            for (Flags f : flags) if (f.sawA + f.sawB == 0) reordered++;
        }
        show("a load passed a store", reordered);
        byte[] neighbours = new byte[4];
        Threads.parallel(4, id -> { for (int i = 0; i < ROUNDS + id; i++) { neighbours[id]++; published = i; } });
        show("neighbouring bytes", neighbours);
    }
}
