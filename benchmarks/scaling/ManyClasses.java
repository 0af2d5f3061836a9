import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.IntSupplier;

/** One loader defines many small classes under one superclass, and each is instantiated and called. */
public final class ManyClasses extends Kernel {
    private static final String TEMPLATE = "ManyClasses$C0000000";

    public abstract static class Base implements IntSupplier {}

    public static final class C0000000 extends Base {
        public int getAsInt() {
            return 1;
        }
    }

    private static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    private String template;
    private int count;

    void setUp(Rng rng, int scale) throws Exception {
        try (InputStream in = ManyClasses.class.getResourceAsStream(TEMPLATE + ".class")) {
            template = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
        count = scale * 300;
    }

    long iterate() throws Exception {
        Loader loader = new Loader();
        long sum = 0;
        for (int i = 0; i < count; i++) {
            byte[] bytes = template.replace(TEMPLATE, "ManyClasses$C" + (1_000_000 + i)).getBytes(StandardCharsets.ISO_8859_1);
            sum += ((IntSupplier) loader.define(bytes).getConstructor().newInstance()).getAsInt();
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        new ManyClasses().measure(args);
    }
}
