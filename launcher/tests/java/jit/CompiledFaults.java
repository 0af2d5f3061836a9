// Compiled code that reads or writes beyond the end of a mapped file throws at that access.
// flags: -Xbatch

import static support.Out.show;

import java.io.RandomAccessFile;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;

public class CompiledFaults {
    static int reached;

    static long read(MappedByteBuffer buffer) {
        long sum = 0;
        for (reached = 0; reached < buffer.limit(); reached += 512) sum += buffer.getLong(reached);
        return sum;
    }

    static void write(MappedByteBuffer buffer) {
        for (reached = 0; reached < buffer.limit(); reached += 512) buffer.put(reached, (byte) 1);
    }

    public static void main(String[] args) throws Exception {
        try (RandomAccessFile file = new RandomAccessFile("mapped", "rw")) {
            MappedByteBuffer buffer = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 1 << 16);
            for (Runnable access : new Runnable[] {() -> read(buffer), () -> write(buffer)}) {
                file.setLength(1 << 16);
                for (int call = 0; call < 20_000; call++) access.run();
                file.setLength(1 << 14);
                try {
                    access.run();
                } catch (InternalError fault) {
                    show("faulted at", reached);
                }
            }
        }
    }
}
