import java.io.IOException;

/** What tests/embedding.rs calls, and implements. */
public class Guest {
    private final RuntimeException failure = new IllegalStateException();

    static native String mix(byte a, long b, double c, boolean d, String e);
    static native int twice(int value);
    static native String twice(String text);
    native void callBack();
    static native int mistyped();
    static native void panics();
    static native Object blocks(Object kept);
    static native void missing();

    public static String choose(int value) { return "int"; }
    public static String choose(double value) { return "double"; }
    public static String choose(Object value) { return "Object"; }
    public static String choose(String value) { return "String"; }
    public static String choose(Thread value) { return "Thread"; }

    void fail() {
        throw failure;
    }

    static String useNatives() {
        int answer = 0;
        for (int round = 0; round < 200_000; round++) answer = twice(21);
        String values = mix((byte) -1, 1L << 40, 0.5, true, null) + " " + answer + " " + twice("ab");
        Guest guest = new Guest();
        try {
            guest.callBack();
            return values;
        } catch (IllegalStateException caught) {
            return values + (caught == guest.failure ? " same" : " another");
        }
    }

    static String describeOrigin() throws IOException {
        ClassLoader context = Thread.currentThread().getContextClassLoader();
        try (var note = context.getResourceAsStream("a note.txt")) {
            return Guest.class.getClassLoader().getName() + " " + new String(note.readAllBytes()) + " "
                    + context.getResource("absent.txt");
        }
    }

    static int allocate(int bytes) {
        return new byte[bytes].length;
    }
}

/** Is moved to a boot source. */
class Trusted {
    static boolean hasBootLoader() { return Trusted.class.getClassLoader() == null; }
}
