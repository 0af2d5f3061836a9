import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.function.IntSupplier;

/** What a framework asks of classes that it has not seen at compile time. */
public final class Introspection extends Kernel {
    private static final String[] NAMES = {
        "java.util.ArrayList", "java.util.HashMap", "java.lang.StringBuilder", "java.util.TreeSet", "java.util.Date",
        "java.util.concurrent.ConcurrentHashMap", "java.util.BitSet", "java.io.StringWriter",
    };

    private int[] choices;
    private long counter;

    void setUp(Rng rng, int scale) {
        choices = rng.ints(scale * 100, NAMES.length);
    }

    long iterate() throws Exception {
        Field field = Introspection.class.getDeclaredField("counter");
        counter = 0;
        long sum = 0;
        for (int choice : choices) {
            Class<?> type = Class.forName(NAMES[choice]);
            Object instance = type.getConstructor().newInstance(), array = Array.newInstance(type, 2);
            Array.set(array, 1, instance);
            Method method = Array.get(array, 1).getClass().getMethod("equals", Object.class);
            Object proxy = Proxy.newProxyInstance(null, new Class<?>[] {IntSupplier.class}, (self, called, arguments) -> choice);
            sum += ((IntSupplier) proxy).getAsInt() + ((Boolean) method.invoke(instance, instance) ? 1 : 0);
            sum += type.getModifiers() + type.getInterfaces().length + type.getSuperclass().getSimpleName().length();
            sum += type.getDeclaredFields().length + (Iterable.class.isAssignableFrom(type) ? 1 : 0);
            sum += (type.getEnclosingClass() == null ? 1 : 0) + (type.isAnnotationPresent(Deprecated.class) ? 1 : 0);
            field.setLong(this, field.getLong(this) + choice);
        }
        return sum + counter;
    }

    public static void main(String[] args) throws Throwable {
        new Introspection().measure(args);
    }
}
