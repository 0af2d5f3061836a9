// Foreign functions, called from compiled code.
// jdk: 25
// flags: --enable-native-access=ALL-UNNAMED -Xbatch

import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;

public class HotForeignCalls {
    static final Linker LINKER = Linker.nativeLinker();
    static final MethodHandle LABS = libc("labs", FunctionDescriptor.of(JAVA_LONG, JAVA_LONG));
    static final MethodHandle LDEXP = libc("ldexp", FunctionDescriptor.of(JAVA_DOUBLE, JAVA_DOUBLE, JAVA_INT));
    static final MethodHandle FMAF = libc("fmaf", FunctionDescriptor.of(JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT));
    static final MethodHandle LOW_BYTE = libc("abs", FunctionDescriptor.of(JAVA_BYTE, JAVA_INT));
    static final MethodHandle STRLEN = libc("strlen", FunctionDescriptor.of(JAVA_LONG, ADDRESS), Linker.Option.critical(true));
    static final MethodHandle SPRINTF =
            libc("sprintf", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, JAVA_DOUBLE, JAVA_INT), Linker.Option.firstVariadicArg(2));
    static final MethodHandle THERE_AND_BACK;

    static {
        FunctionDescriptor type = FunctionDescriptor.of(JAVA_DOUBLE, JAVA_INT, JAVA_DOUBLE);
        try {
            MethodHandle target = MethodHandles.lookup().findStatic(HotForeignCalls.class, "calledBack", type.toMethodType());
            THERE_AND_BACK = LINKER.downcallHandle(LINKER.upcallStub(target, type, Arena.global()), type);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static MethodHandle libc(String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(LINKER.defaultLookup().find(name).orElseThrow(), type, options);
    }

    static double calledBack(int round, double value) {
        if (round % 5000 == 4999) System.gc();
        try {
            return (double) LDEXP.invokeExact(value, 1) + round;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    static String round(int n, MemorySegment buffer, MemorySegment format) throws Throwable {
        byte[] text = {'a', 'b', (byte) (n % 2), 0};
        boolean right = (long) LABS.invokeExact((long) -n << 32) == (long) n << 32
                && (double) LDEXP.invokeExact(n + 0.5, 3) == 8 * n + 4
                && (float) FMAF.invokeExact((float) n, 2f, 0.5f) == 2 * n + 0.5f
                && (byte) LOW_BYTE.invokeExact(-n) == (byte) n
                && (double) THERE_AND_BACK.invokeExact(n, 0.25) == n + 0.5
                && (long) STRLEN.invokeExact(MemorySegment.ofArray(text)) == 2 + n % 2;
        if (!right) throw new AssertionError("round " + n);
        return (int) SPRINTF.invokeExact(buffer, format, n / 4.0, n) + " " + buffer.getString(0);
    }

    public static void main(String[] args) throws Throwable {
        MemorySegment buffer = Arena.global().allocate(64), format = Arena.global().allocateFrom("%g/%d");
        for (int n = 0; n < 30_000; n++) {
            String result = round(n, buffer, format);
            if (n % 10_000 == 9_998) System.out.println(result);
        }
    }
}
