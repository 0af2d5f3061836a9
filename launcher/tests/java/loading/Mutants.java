// Damaged classes are refused or run, and nothing that they do ends the VM. An argument sets the number of mutants.
// javac: -g
// flags: -Xmx64m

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

    static final class Definer extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    static int loaded, ran;

    static void attempt(Runnable action) {
        try {
            action.run();
        } catch (Throwable refused) {
            // Any exception is a fair answer to a damaged class.
        }
    }

    static void exercise(byte[] bytes) {
        Class<?> type = new Definer().define(bytes);
        loaded++;
        List<Function<Class<?>, Object>> queries = List.of(Class::getDeclaredMethods, Class::getDeclaredFields, Class::getAnnotations,
                Class::getRecordComponents, Class::getNestMembers, Class::getDeclaredClasses, Class::toGenericString, Class::getSimpleName);
        queries.forEach(query -> attempt(() -> query.apply(type)));
        try {
            Supplier<?> instance = (Supplier<?>) type.getConstructor().newInstance();
            ran++;
            instance.get();
        } catch (ReflectiveOperationException | RuntimeException e) {
            e.getStackTrace();
            e.getMessage();
        }
    }

    static byte[] bytesOf(String name) throws Exception {
        return Mutants.class.getResourceAsStream("Mutants$" + name + ".class").readAllBytes();
    }

    public static void main(String[] args) throws Exception {
        byte[] inferred = bytesOf("Plain");
        inferred[7] = 49;
        byte[][] victims = {bytesOf("Modern"), bytesOf("Plain"), inferred};
        int count = args.length > 0 ? Integer.parseInt(args[0]) : 6000;
        Random random = new Random(count);
        for (int round = 0; round < count; round++) {
            byte[] bytes = victims[round % victims.length].clone();
            // Most of a file is its constant pool, so the second half gets more than its share.
            int at = bytes.length - 1 - random.nextInt(random.nextBoolean() ? bytes.length / 3 : bytes.length);
            bytes[at] = (byte) (random.nextBoolean() ? random.nextInt(256) : bytes[at] + random.nextInt(7) - 3);
            // A mutant may never return.
            Thread runner = new Thread(() -> attempt(() -> exercise(bytes)));
            runner.setDaemon(true);
            runner.start();
            runner.join(2000);
        }
        System.out.println("some were refused: " + (loaded < count) + ", some ran: " + (ran > count / 20));
    }
}
