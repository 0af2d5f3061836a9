// Calls hot_calls.c from compiled code, in every way that a call can end.

import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntConsumer;

public class HotCalls {
    static final int ROUNDS = 30_000;
    static final String CONSTANT = "constant";

    static class Base {
        int answer() {
            return 1;
        }
    }

    static class Late extends Base {
        @Override
        int answer() {
            return 2;
        }
    }

    static Base base = new Base();
    static volatile boolean done;
    static Runnable action;
    int field = 7;

    static native double weigh(int a, float b, long c, double d, byte e, float f, char g);

    static native float half(float value);

    static native boolean asBoolean(int bits);

    static native byte asByte(int bits);

    static native char asChar(int bits);

    static native short asShort(int bits);

    static native int countNulls(Object first, Object second, Object third);

    /** Runs the action if asked, and then adds up the receiver's field and the lengths. */
    native long afterAction(boolean runs, int[] array, String text);

    /** Spins in C, without a word to the VM, and then reads the array. */
    static native int afterSpinning(int turns, int[] array);

    static native int failIf(boolean fails);

    static native void leaveFrameOpen();

    static native long addressOf(ByteBuffer buffer);

    static native int peek(long address);

    static native int version();

    static native void register(int version);

    static void act() {
        action.run();
    }

    static void check(boolean holds, int round) {
        if (!holds) throw new AssertionError("round " + round);
    }

    static void repeat(String title, IntConsumer body) {
        for (int round = 0; round < ROUNDS; round++) body.accept(round);
        System.out.println(title);
    }

    static long whileActing(int round) {
        return new HotCalls().afterAction(round % 5000 == 4999, new int[round % 9], CONSTANT) * 10 + base.answer();
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("hot_calls");
        repeat("numbers", n -> {
            check(weigh(-n, 0.5f, -1L << 40, 0.25, (byte) -3, n, '\uffff') == -n + 1 - 3.0 * (1L << 40) + 1 - 15 + 6.0 * n + 7 * 0xffff, n);
            check(half(n) == n / 2f, n);
        });
        repeat("narrow results", n -> {
            int bits = n * 0x10101 & ~1;
            check(asBoolean(bits) == ((byte) bits != 0) && asByte(bits) == (byte) bits, n);
            check(asChar(bits) == (char) bits && asShort(bits) == (short) bits, n);
        });
        repeat("nulls", n -> check(countNulls(null, n % 2 == 0 ? null : base, CONSTANT) == 2 - n % 2, n));

        action = System::gc;
        repeat("collections inside", n -> check(whileActing(n) == (15 + n % 9) * 10 + 1, n));

        List<String> frames = new ArrayList<>();
        action = () -> {
            frames.clear();
            for (StackTraceElement frame : new Throwable().getStackTrace()) frames.add(frame.getMethodName() + " " + frame.isNativeMethod());
            check(countNulls(null, null, null) == 3, 0);
        };
        repeat("frames", HotCalls::whileActing);
        System.out.println(frames.subList(1, 4));

        action = () -> {
            try {
                base = (Base) Class.forName("HotCalls$Late").getDeclaredConstructor().newInstance();
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
        };
        repeat("an assumption ends inside", n -> check(whileActing(n) == (15 + n % 9) * 10 + (n < 4999 ? 1 : 2), n));

        repeat("exceptions", n -> {
            try {
                check(failIf(n % 7 == 0) == 5 && n % 7 != 0, n);
            } catch (IllegalStateException e) {
                check(n % 7 == 0 && e.getStackTrace()[0].getMethodName().equals("failIf"), n);
            }
        });
        repeat("open frames", n -> leaveFrameOpen());
        try (RandomAccessFile file = new RandomAccessFile("mapped", "rw")) {
            ByteBuffer mapping = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 8192);
            file.setLength(4096);
            long address = addressOf(mapping.put(0, (byte) 9));
            repeat("faults", n -> {
                boolean isBeyond = n % 1000 == 999;
                try {
                    check(peek(address + (isBeyond ? 4096 : 0)) == mapping.get(0) && !isBeyond, n);
                } catch (InternalError e) {
                    check(isBeyond && e.getStackTrace()[0].getMethodName().equals("peek"), n);
                }
            });
        }
        repeat("registration", n -> {
            if (n % 1000 == 0) register(n / 1000 % 3);
            check(version() == n / 1000 % 3, n);
        });

        Thread collector = new Thread(() -> {
            while (!done) {
                System.gc();
                java.util.concurrent.locks.LockSupport.parkNanos(2_000_000);
            }
        });
        collector.start();
        try {
            repeat("collections beside", n -> {
                int[] kept = {n};
                check(afterSpinning(3000, n % 2 == 0 ? null : new int[] {n}) == n % 2 * n && kept[0] == n, n);
            });
        } finally {
            done = true;
        }
    }
}
