// Threads, loaders, compiled code and finalizable objects come and go, while their callers stay hot.
// flags: -Xmx48m -Xmn4m

import static support.Out.show;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.IntUnaryOperator;
import support.Loader;
import support.Threads;

public class ShortLives {
    static final int PARENTS = 5, CHILDREN = 60, CALLS = 8_000;

    public static class Plugin implements IntUnaryOperator {
        static final int[] TABLE = {1, 2, 3, 4, 5, 6, 7};

        public int applyAsInt(int value) {
            if (value % 1_000 == 999) throw new IllegalStateException(Integer.toString(value));
            return ("#" + value).length() + TABLE[value % TABLE.length];
        }
    }

    static final class Mortal {
        static final AtomicInteger FINALIZED = new AtomicInteger(), DAMAGED = new AtomicInteger();
        final IntUnaryOperator plugin;
        final int expected;

        Mortal(IntUnaryOperator plugin) {
            this.plugin = plugin;
            expected = plugin.applyAsInt(42);
        }

        @Override
        @SuppressWarnings({"deprecation", "removal"})
        protected void finalize() {
            if (plugin.applyAsInt(42) != expected) DAMAGED.incrementAndGet();
            FINALIZED.incrementAndGet();
        }
    }

    static long use(IntUnaryOperator plugin, int depth) {
        if (depth > 0) return use(plugin, depth - 1) + new int[depth].length;
        long sum = new Mortal(plugin).expected;
        for (int value = 0; value < CALLS; value++) {
            try {
                sum += plugin.applyAsInt(value);
            } catch (IllegalStateException thrown) {
                sum += Integer.parseInt(thrown.getMessage()) + thrown.getStackTrace()[0].getMethodName().length();
            }
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        var total = new LongAdder();
        String name = Plugin.class.getName();
        Threads.parallel(PARENTS, id -> {
            for (int child = 0; child < CHILDREN; child++) {
                int depth = child * 5;
                Threads.start(() -> total.add(use((IntUnaryOperator) new Loader().copy(name).create(name), depth))).join();
                if (child % 20 == id) System.gc();
            }
        });
        while (Mortal.FINALIZED.get() < PARENTS * CHILDREN) {
            System.gc();
            Thread.sleep(10);
        }
        show("total, finalized and damaged", total, Mortal.FINALIZED, Mortal.DAMAGED);
    }
}
