// Values of every kind go out through a downcall and come straight back through an upcall.
// jdk: 25
// flags: --enable-native-access=ALL-UNNAMED

import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.util.*;

public class ForeignRoundTrips {
    static final Linker LINKER = Linker.nativeLinker();
    static final Arena ARENA = Arena.ofAuto();

    static MethodHandle roundTrip(MethodHandle target, FunctionDescriptor type) {
        return LINKER.downcallHandle(LINKER.upcallStub(target.asType(type.toMethodType()), type, Arena.global()), type);
    }

    static MethodHandle libc(String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(LINKER.defaultLookup().find(name).orElseThrow(), type, options);
    }

    static float print(Object... values) {
        System.out.println(Arrays.toString(values));
        return -2.5f;
    }

    static void onForeignThread(MemorySegment argument) {
        System.out.println("on a foreign thread: " + argument.address() + " " + Thread.currentThread().isDaemon());
    }

    public static void main(String[] args) throws Throwable {
        List<MemoryLayout> layouts = new ArrayList<>();
        List<Object> values = new ArrayList<>();
        for (int round = 0; round < 5; round++) {
            layouts.addAll(List.of(JAVA_BYTE, JAVA_FLOAT, JAVA_LONG, JAVA_DOUBLE, JAVA_CHAR, JAVA_BOOLEAN));
            values.addAll(List.of((byte) -round, round + 0.5f, -1L << 40 + round, round + 0.25, (char) ('a' + round), round % 2 == 0));
        }
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        MethodHandle print = lookup.findStatic(ForeignRoundTrips.class, "print", MethodType.methodType(float.class, Object[].class));
        System.out.println(roundTrip(print, FunctionDescriptor.of(JAVA_FLOAT, layouts.toArray(MemoryLayout[]::new))).invokeWithArguments(values));

        for (MemoryLayout struct : List.of(
                MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG), MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_LONG),
                MemoryLayout.structLayout(JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT), MemoryLayout.unionLayout(JAVA_INT, JAVA_FLOAT),
                MemoryLayout.structLayout(MemoryLayout.sequenceLayout(23, JAVA_BYTE)))) {
            MemorySegment sent = ARENA.allocate(struct);
            for (int at = 0; at < struct.byteSize(); at++) sent.set(JAVA_BYTE, at, (byte) (at + 1));
            MethodHandle echo = roundTrip(MethodHandles.identity(MemorySegment.class), FunctionDescriptor.of(struct, struct));
            System.out.println(struct.byteSize() + " bytes came back: " + (((MemorySegment) echo.invoke(ARENA, sent)).mismatch(sent) < 0));
        }

        FunctionDescriptor routine = FunctionDescriptor.ofVoid(ADDRESS);
        MemorySegment start = LINKER.upcallStub(lookup.findStatic(ForeignRoundTrips.class, "onForeignThread", routine.toMethodType()), routine, Arena.global());
        MemorySegment thread = ARENA.allocate(JAVA_LONG);
        libc("pthread_create", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, ADDRESS, JAVA_LONG)).invoke(thread, MemorySegment.NULL, start, 42L);
        libc("pthread_join", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, ADDRESS)).invoke(thread.get(JAVA_LONG, 0), MemorySegment.NULL);
        System.gc();

        byte[] onHeap = new byte[5];
        libc("memset", FunctionDescriptor.ofVoid(ADDRESS, JAVA_INT, JAVA_LONG), Linker.Option.critical(true))
                .invoke(MemorySegment.ofArray(onHeap).asSlice(1), 7, 3L);
        System.out.println(Arrays.toString(onHeap));
    }
}
