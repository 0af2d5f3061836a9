// An access to a mapped file beyond its end throws, and the mapping works again once the file has grown back.

import static support.Out.attempt;
import static support.Out.perform;

import java.io.RandomAccessFile;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;

public class TruncatedMapping {
    public static void main(String[] args) throws Exception {
        try (RandomAccessFile file = new RandomAccessFile("mapped", "rw")) {
            file.setLength(1 << 16);
            MappedByteBuffer buffer = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 1 << 16);
            file.setLength(0);
            perform("read", () -> { buffer.getLong(8192); file.length(); });
            perform("write", () -> { buffer.putShort(8192, (short) 1); file.length(); });
            perform("copy", () -> { buffer.get(0, new byte[1 << 16]); file.length(); });
            file.seek(8192);
            file.write(7);
            attempt("grown back", () -> buffer.get(8192));
        }
    }
}
