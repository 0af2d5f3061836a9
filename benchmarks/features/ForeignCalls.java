// jdk: 25

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/** Calls the C library through java.lang.foreign, and lets qsort call back. */
public final class ForeignCalls extends Kernel {
    private static final Linker LINKER = Linker.nativeLinker();
    private static final MethodHandle ABS = link("abs", FunctionDescriptor.of(JAVA_INT, JAVA_INT));
    private static final MethodHandle STRLEN = link("strlen", FunctionDescriptor.of(JAVA_LONG, ADDRESS));
    private static final MethodHandle QSORT = link("qsort", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS));

    private int[] values, unsorted;
    private MemorySegment word, comparator;

    private static MethodHandle link(String name, FunctionDescriptor type) {
        return LINKER.downcallHandle(LINKER.defaultLookup().findOrThrow(name), type);
    }

    static int compare(MemorySegment left, MemorySegment right) {
        return Integer.compare(left.get(JAVA_INT, 0), right.get(JAVA_INT, 0));
    }

    void setUp(Rng rng, int scale) throws Exception {
        values = rng.ints(scale * 1000, 1000);
        unsorted = rng.ints(scale * 20, 1000);
        word = Arena.global().allocateFrom(rng.word());
        var type = FunctionDescriptor.of(JAVA_INT, ADDRESS.withTargetLayout(JAVA_INT), ADDRESS.withTargetLayout(JAVA_INT));
        MethodHandle compare = MethodHandles.lookup().findStatic(ForeignCalls.class, "compare", type.toMethodType());
        comparator = LINKER.upcallStub(compare, type, Arena.global());
    }

    long iterate() throws Throwable {
        long sum = 0;
        for (int value : values) sum += (int) ABS.invokeExact(value - 500) + (long) STRLEN.invokeExact(word);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment array = arena.allocateFrom(JAVA_INT, unsorted);
            QSORT.invokeExact(array, (long) unsorted.length, JAVA_INT.byteSize(), comparator);
            return Rng.mix(sum, array.getAtIndex(JAVA_INT, unsorted.length / 2));
        }
    }

    public static void main(String[] args) throws Throwable {
        new ForeignCalls().measure(args);
    }
}
