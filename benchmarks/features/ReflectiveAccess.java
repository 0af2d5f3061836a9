import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;

/** Makes, fills and reads beans through members that were looked up once, with the access check left on. */
public final class ReflectiveAccess extends Kernel {
    public static final class Bean {
        public int count;
        public Object label;

        public int plus(int more) {
            return count + more;
        }
    }

    private int[] values;
    private Constructor<Bean> constructor;
    private Field count, label;
    private Method plus;

    void setUp(Rng rng, int scale) throws Exception {
        values = rng.ints(scale * 200, 1000);
        constructor = Bean.class.getConstructor();
        count = Bean.class.getField("count");
        label = Bean.class.getField("label");
        plus = Bean.class.getMethod("plus", int.class);
    }

    long iterate() throws Exception {
        long sum = 0;
        for (int value : values) {
            Object bean = constructor.newInstance();
            count.setInt(bean, value);
            label.set(bean, values);
            sum += count.getInt(bean) + (Integer) plus.invoke(bean, value) + (label.get(bean) == values ? 1 : 0);
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        new ReflectiveAccess().measure(args);
    }
}
