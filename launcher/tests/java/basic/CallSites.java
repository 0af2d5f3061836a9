import java.io.*;
import java.lang.invoke.SerializedLambda;
import java.lang.reflect.*;
import java.util.*;
import java.util.function.*;

/** Lambdas and concatenations that the VM links itself, beside ones that it leaves to the library. */
public class CallSites {
    interface Marker {}
    interface Wide { Object get(); }
    interface Narrow { String get(); }
    interface Bridged extends Wide, Narrow {}
    interface Stored extends Serializable { long apply(int value); }
    interface WithDefault {
        int ANNOUNCED = announce();
        static int announce() { System.out.println("interface initialised"); return 1; }
        void run();
        default void unused() {}
        private String secret() { return "private in interface"; }
        default Supplier<String> reveal() { return this::secret; }
    }
    static class Base { protected String inherited() { return "inherited"; } public String toString() { return null; } }
    static class Derived extends Base { Supplier<String> parent() { return super::inherited; } }
    record Loud(String name) { public String toString() { System.out.println("asked " + name); return name; } }

    private int own = 5;
    private int addOwn(int value) { return value + own; }
    static long twice(long value) { return 2 * value; }
    static double half(double value) { return value / 2; }
    static <T> T same(T value) { return value; }
    static int count(String... words) { return words.length; }

    static void describe(Object lambda) {
        Class<?> type = lambda.getClass();
        TreeSet<String> members = new TreeSet<>();
        for (Field field : type.getDeclaredFields()) members.add(field.getModifiers() + " " + field.getType() + " " + field.getName());
        for (Method method : type.getDeclaredMethods()) members.add((method.getModifiers() & ~Modifier.VOLATILE) + " " + method.getReturnType() + " " + method.getName());
        for (Constructor<?> made : type.getDeclaredConstructors()) members.add(made.getModifiers() + Arrays.toString(made.getParameterTypes()));
        System.out.println(type.getName().replaceAll("Lambda.*", "Lambda") + " " + type.isHidden() + " " + type.isSynthetic() + " "
                + type.getNestHost() + " " + (type.getProtectionDomain() == CallSites.class.getProtectionDomain()) + " "
                + Arrays.toString(type.getInterfaces()) + " " + members);
    }

    static void failure(Runnable action) {
        try {
            action.run();
        } catch (RuntimeException e) {
            System.out.println(e.getClass() + " in " + e.getStackTrace()[0].getMethodName());
        }
    }

    static Runnable nothing() { return () -> {}; }

    @SuppressWarnings({"unchecked", "rawtypes"})
    static void lambdas() throws Exception {
        long big = 1L << 40;
        byte small = -3;
        String text = "text";
        Supplier<String> capturing = () -> text + big + small;
        describe(capturing);
        System.out.println(capturing.get() + " " + (nothing() == nothing()));
        System.out.println(((IntToLongFunction) CallSites::twice).applyAsLong(Integer.MAX_VALUE));
        System.out.println(((Function<Long, Object>) CallSites::twice).apply(4L));
        System.out.println(((Function<Integer, Long>) CallSites::twice).apply(5));
        System.out.println(((LongToDoubleFunction) CallSites::half).applyAsDouble(7));
        System.out.println(((IntUnaryOperator) CallSites::same).applyAsInt(8));
        System.out.println(((ToLongFunction<String>) String::length).applyAsLong("four"));
        System.out.println(((Function<String[], Integer>) CallSites::count).apply(new String[3]));
        System.out.println(((IntUnaryOperator) new CallSites()::addOwn).applyAsInt(1));
        System.out.println(((Function<List<?>, String>) List::toString).apply(List.of(1)));
        System.out.println(((IntFunction<List<?>>) ArrayList::new).apply(3) + new Derived().parent().get());
        System.out.println(((Supplier<java.lang.invoke.MethodHandles.Lookup>) java.lang.invoke.MethodHandles::lookup).get().lookupClass().getNestHost());
        ((LongConsumer) CallSites::twice).accept(1);
        WithDefault withDefault = () -> {};
        System.out.println(withDefault.reveal().get());
        Bridged bridged = (Bridged & Marker) () -> "bridged";
        describe(bridged);
        System.out.println(((Wide) bridged).get() + ((Narrow) bridged).get());
        Function raw = (Function<String, Integer>) String::length;
        failure(() -> raw.apply(1));
        failure(() -> raw.apply(null));
        failure(() -> ((Function<Long, Long>) CallSites::twice).apply(null));

        for (Stored stored : new Stored[] {value -> value + big + small + text.length(), CallSites::twice}) {
            describe(stored);
            Method replace = stored.getClass().getDeclaredMethod("writeReplace");
            replace.setAccessible(true);
            System.out.println(((SerializedLambda) replace.invoke(stored)).toString().replaceAll("lambda\\$[^:]*", "lambda"));
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            new ObjectOutputStream(bytes).writeObject(stored);
            System.out.println(((Stored) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject()).apply(2));
        }
        describe((Runnable & Serializable) () -> {});
    }

    static void concatenations(boolean z, byte b, char c, short s, int i, long j, float f, double d, String text, Object none) {
        System.out.println(z + "" + b + c + s + i + j + f + d + text + none);
        System.out.println("<" + z + "," + b + "," + c + "," + s + "," + i + "," + j + "," + f + "," + d + ">");
        System.out.println(("\u0001" + text + "\u0002\0").chars().sum() + " " + ("" + text == text) + " " + (text + "" + "" + none));
        System.out.println("é" + i + "€" + text + "\ud83d\ude00" + c);
        System.out.println(new Base() + "|" + new Base() + (text + new Base()) + (i + "") + ("" + d) + ("" + c));
        System.out.println("" + new Loud("first") + i + new Loud("second"));
        failure(() -> System.out.println(text + new Object() { public String toString() { throw new IllegalStateException(); } }));
    }

    public static void main(String[] args) throws Exception {
        lambdas();
        concatenations(true, (byte) -1, 'x', (short) -300, Integer.MIN_VALUE, Long.MIN_VALUE, 1.5f, -0.0, "latin", null);
        concatenations(false, (byte) 7, 'ж', (short) 0, 0, 1L << 33, Float.NaN, 1e300, "", "ω");
    }
}
