// Litmus tests of the memory model, in optimised code: two threads race over many fresh states, and no state may end
// in a forbidden way. Each shape tempts either the processor or the compiler to reorder.
// flags: -Xbatch

import static support.Out.show;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.function.Consumer;
import java.util.function.Predicate;
import support.Threads;

public class Litmus {
    static final int STATES = 20_000, ROUNDS = 8, STATES_PER_MEETING = 1_000;
    static final VarHandle X = handle("x"), Y = handle("y");

    static final class Box {
        final int value;
        final int[] values;

        Box(int value) {
            this.value = value;
            values = new int[] {value};
        }
    }

    static final class State {
        int x, y, first, second, third;
        volatile int a, b;
        volatile long wide;
        Box box;
    }

    static VarHandle handle(String field) {
        try {
            return MethodHandles.lookup().findVarHandle(State.class, field, int.class);
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }

    static void race(String name, Consumer<State> left, Consumer<State> right, Predicate<State> isForbidden) throws Exception {
        int forbidden = 0;
        for (int round = 0; round < ROUNDS; round++) {
            State[] states = new State[STATES];
            for (int i = 0; i < STATES; i++) states[i] = new State();
            var progress = new AtomicIntegerArray(2);
            Threads.parallel(2, id -> {
                for (int i = 0; i < STATES; i++) {
                    if (i % STATES_PER_MEETING == 0) {
                        progress.set(id, i + 1);
                        for (int spins = 0; progress.get(1 - id) <= i; spins++) if (spins > 2_000) Thread.yield();
                    }
                    (id == 0 ? left : right).accept(states[i]);
                }
            });
            for (State state : states) if (isForbidden.test(state)) forbidden++;
        }
        show(name, forbidden);
    }

    /** A loop that reads nothing else must still see the write. */
    static void spin(String name, Consumer<State> awaitWrite, Consumer<State> write) throws Exception {
        for (int round = 0; round < 3; round++) {
            State state = new State();
            Thread waiter = Threads.start(() -> awaitWrite.accept(state));
            Thread.sleep(30);
            write.accept(state);
            waiter.join();
        }
        show(name, "ends");
    }

    public static void main(String[] args) throws Exception {
        Predicate<State> neitherSaw = s -> s.first == 0 && s.second == 0, sawOnlyFlag = s -> s.first == 1 && s.second == 0;
        race("store buffering, volatile", s -> { s.a = 1; s.first = s.b; }, s -> { s.b = 1; s.second = s.a; }, neitherSaw);
        race("store buffering, setVolatile",
                s -> { X.setVolatile(s, 1); s.first = (int) Y.getVolatile(s); },
                s -> { Y.setVolatile(s, 1); s.second = (int) X.getVolatile(s); }, neitherSaw);
        race("store buffering, full fence",
                s -> { s.third = s.y; s.x = 1; VarHandle.fullFence(); s.first = s.y; },
                s -> { s.y = 1; VarHandle.fullFence(); s.second = s.x; }, neitherSaw);
        race("load buffering, volatile", s -> { s.first = s.a; s.b = 1; }, s -> { s.second = s.b; s.a = 1; },
                s -> s.first == 1 && s.second == 1);
        race("message passing, volatile", s -> { s.x = 1; s.a = 1; s.x = 2; },
                s -> { s.third = s.x; s.first = s.a; s.second = s.x; }, sawOnlyFlag);
        race("message passing, release and acquire", s -> { s.x = 1; Y.setRelease(s, 1); s.x = 2; },
                s -> { s.third = s.x; s.first = (int) Y.getAcquire(s); s.second = s.x; }, sawOnlyFlag);
        race("message passing, fences", s -> { s.x = 1; VarHandle.releaseFence(); s.y = 1; s.x = 2; },
                s -> { s.third = s.x; s.first = s.y; VarHandle.acquireFence(); s.second = s.x; }, sawOnlyFlag);
        race("message passing, lock", s -> { s.x = 1; synchronized (s) { s.y = 1; } s.x = 2; },
                s -> { s.third = s.x; synchronized (s) { s.first = s.y; } s.second = s.x; }, sawOnlyFlag);
        race("coherence, opaque", s -> X.setOpaque(s, 1),
                s -> { s.third = s.x; s.first = (int) X.getOpaque(s); s.second = (int) X.getOpaque(s); }, sawOnlyFlag);
        Consumer<State> count = s -> { X.getAndAdd(s, 1); synchronized (s) { s.y++; } synchronized (s) { s.y++; } };
        race("atomic updates", count, count, s -> s.x != 2 || s.y != 4);
        race("one compare-and-set wins", s -> s.first = X.compareAndSet(s, 0, 1) ? 1 : 0,
                s -> s.second = X.compareAndSet(s, 0, 2) ? 1 : 0, s -> s.first == s.second);
        race("no tearing", s -> s.wide = -1, s -> s.first = Long.bitCount(s.wide), s -> s.first % 64 != 0);
        race("final fields", s -> s.box = new Box(1),
                s -> { Box box = s.box; s.first = box == null ? 2 : box.value + box.values[0]; }, s -> s.first != 2);

        spin("spin on a volatile", s -> { while (s.a == 0) {} }, s -> s.a = 1);
        spin("spin on an opaque read", s -> { while ((int) X.getOpaque(s) == 0) {} }, s -> X.setOpaque(s, 1));
        spin("spin under a lock", s -> { while (true) synchronized (s) { if (s.x != 0) return; } },
                s -> { synchronized (s) { s.x = 1; } });
    }
}
