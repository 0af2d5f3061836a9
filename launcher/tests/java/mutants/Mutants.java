// Prints what damaged classes do, one a line. The arguments are a seed, the first mutant's number and the end.

import java.lang.annotation.*;
import java.lang.reflect.*;
import java.util.*;
import java.util.function.*;

public class Mutants {
    @Retention(RetentionPolicy.RUNTIME)
    public @interface Tag { String[] value(); }

    @Tag("modern")
    public record Modern<T>(@Tag({"a", "b"}) int count, String name) implements Supplier<Object> {
        static final long LIMIT = 1L << 40;

        public Modern() { this(3, "three"); }

        public Object get() {
            IntFunction<String> describe = value -> name + value + LIMIT;
            return switch (count) { case 1, 2 -> this; case 3 -> describe.apply(hashCode()); default -> toString(); };
        }
    }

    public static class Plain extends ArrayList<Object> implements Supplier<Object> {
        static int calls;
        private double ratio = 1.5;
        protected long[][] grid = new long[2][3];

        synchronized long weigh(long value, Object key) { return key instanceof String text ? text.length() * value : -value; }

        public Object get() {
            try {
                synchronized (grid) { grid[1][calls++ % 3] = weigh((long) (ratio * 4), size() > 0 ? this : "key"); }
                add(new StringBuilder().append(grid[1][0]).append((char) calls));
                return 10 / (size() - 1);
            } catch (ArithmeticException e) {
                return new Object[] {e, (float) ratio, getClass()};
            } finally {
                ratio = -ratio;
            }
        }
    }

    public static class Numeric implements Supplier<Object> {
        private final int[] table = {3, -1, 4, 1, -5, 9, 2, 6};
        private final byte[] bytes = new byte[5];
        private long state = 17;

        static double mix(int whole, long wide, float part) { return whole % 7 + (wide >>> 40) * part - (short) wide / 3.0; }

        public Object get() {
            long sum = state++;
            for (int i = 0; i < table.length; i++) {
                int value = table[i] * 31 + (int) sum;
                switch (value & 3) {
                    case 0: sum += (long) value << i; break;
                    case 1: sum ^= (long) mix(value, sum, 0.75f);
                    case 2: bytes[i % 5] += (byte) (value >> 2); break;
                    default: sum = sum * 5 - (char) value;
                }
                try {
                    table[i] = value / (bytes[i & 3] & 7) | 1;
                } catch (ArithmeticException e) {
                    sum -= (float) sum < value ? 1 : Math.abs(value);
                }
            }
            return sum + Arrays.hashCode(table) + Arrays.hashCode(bytes);
        }
    }

    static final class Definer extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    /** Enough for a mutant to be compiled with a profile, and then to run compiled. */
    static final int CALLS = 400;
    static volatile String outcome;

    /** The class of a result or an exception, or a number's value: nothing that depends on identity. */
    static String attempt(Supplier<?> action) {
        try {
            Object result = action.get();
            return result == null || result instanceof Long ? String.valueOf(result) : result.getClass().getName();
        } catch (StackOverflowError | OutOfMemoryError exhausted) {
            throw exhausted;
        } catch (Throwable thrown) {
            thrown.getStackTrace();
            thrown.getMessage();
            return thrown.getClass().getName();
        }
    }

    static String exercise(byte[] bytes) throws ReflectiveOperationException {
        Class<?> type = new Definer().define(bytes);
        List<Function<Class<?>, Object>> queries = List.of(Class::getDeclaredMethods, Class::getDeclaredFields, Class::getAnnotations,
                Class::getRecordComponents, Class::getNestMembers, Class::getDeclaredClasses, Class::toGenericString, Class::getSimpleName);
        queries.forEach(query -> attempt(() -> query.apply(type)));
        Supplier<?> instance = (Supplier<?>) type.getConstructor().newInstance();
        int digest = 0;
        for (int call = 0; call < CALLS; call++) digest = digest * 31 + attempt(instance).hashCode();
        return "ran " + digest;
    }

    static byte[] bytesOf(String name, boolean withStackMaps) throws Exception {
        byte[] bytes = Mutants.class.getResourceAsStream("Mutants$" + name + ".class").readAllBytes();
        if (!withStackMaps) bytes[7] = 49;
        return bytes;
    }

    static byte[] mutate(byte[] victim, Random random) {
        byte[] bytes = victim.clone();
        for (int change = random.nextInt(4) / 3; change >= 0; change--) {
            // Much of a file is its constant pool, so the code after it gets more than its share.
            int at = bytes.length - 1 - random.nextInt(random.nextBoolean() ? bytes.length / 2 : bytes.length);
            bytes[at] = (byte) (random.nextBoolean() ? random.nextInt(256) : bytes[at] + random.nextInt(7) - 3);
        }
        return bytes;
    }

    public static void main(String[] args) throws Exception {
        byte[][] victims = {bytesOf("Modern", true), bytesOf("Plain", true), bytesOf("Plain", false), bytesOf("Numeric", true), bytesOf("Numeric", false)};
        for (int number = Integer.parseInt(args[1]); number < Integer.parseInt(args[2]); number++) {
            long seed = new SplittableRandom(Long.parseLong(args[0]) << 32 | number).nextLong();
            byte[] bytes = mutate(victims[number % victims.length], new Random(seed));
            outcome = "exhausted";
            Thread runner = new Thread(() -> {
                try {
                    outcome = exercise(bytes);
                } catch (StackOverflowError | OutOfMemoryError exhausted) {
                    // The outcome says so already.
                } catch (Throwable refused) {
                    outcome = "refused with " + refused.getClass().getName();
                }
            });
            runner.setDaemon(true);
            runner.start();
            runner.join(2000);
            System.out.println(outcome);
            if (runner.isAlive()) {
                // Even a loop without end must let the world stop.
                System.gc();
                return;
            }
        }
    }
}
