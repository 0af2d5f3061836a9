// Exercises JNI from the C side in jni.c.

import java.nio.ByteBuffer;
import java.util.Arrays;

public class Jni {
    static long total = 40;
    float ratio = 1.5f;
    String text = "field";

    static class Derived extends Jni {
        @Override
        String mix(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object o) {
            return "overridden";
        }
    }

    String mix(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object o) {
        System.gc();
        return Arrays.asList(z, b, c, s, i, j, f, d, o).toString();
    }

    static void fail() {
        throw new IllegalStateException("from Java");
    }

    static String threadName() {
        return Thread.currentThread().getName() + " " + Thread.currentThread().isDaemon();
    }

    static native double spill(int a, double b, long c, float d, int e, int f, int g, byte h, short i, double j, double k,
            double l, double m, double n, double o, float p, double q);
    static native byte narrow(int value);
    static native byte narrow(String overloaded_é);
    static native int registered();
    static native void absent();
    native String[] calls(Object last);
    native void fields();
    static native String strings(String text);
    static native int[] arrays(int[] numbers);
    static native String exceptions();
    static native String references();
    static native String fromAnotherThread();
    static native ByteBuffer buffer(ByteBuffer direct);
    synchronized native boolean holdsOwnLock();

    public static void main(String[] args) {
        System.loadLibrary("jni");
        System.out.println(spill(1, 2, 3, 4, 5, 6, 7, (byte) -8, (short) -9, 10, 11, 12, 13, 14, 15, 16, 17));
        System.out.println(narrow(0x1FF) + " " + narrow("four") + " " + registered());
        System.out.println(String.join("\n", new Derived().calls("last")));
        Jni object = new Jni();
        object.fields();
        System.out.println(total + " " + object.ratio + " " + object.text + " " + object.holdsOwnLock());
        System.out.println(strings("a\0é😀").chars().boxed().toList());
        int[] numbers = {1, 2, 3, 4};
        System.out.println(Arrays.toString(arrays(numbers)) + " " + Arrays.toString(numbers));
        System.out.println(references());
        System.out.println(fromAnotherThread());
        ByteBuffer view = buffer(ByteBuffer.allocateDirect(8).put(2, (byte) 7));
        System.out.println(view.capacity() + " " + view.get(0));
        for (Runnable failing : new Runnable[] {Jni::exceptions, Jni::absent}) {
            try {
                failing.run();
            } catch (RuntimeException | UnsatisfiedLinkError e) {
                System.out.println(e);
            }
        }
    }
}
