import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;

/** Writes, lists, reads and deletes files, through streams and channels. */
public final class FileIo extends Kernel {
    private final byte[] block = new byte[512];
    private final ByteBuffer buffer = ByteBuffer.allocate(4096);
    private int[] blocks;
    private Path folder;

    void setUp(Rng rng, int scale) throws Exception {
        for (int i = 0; i < block.length; i++) block[i] = (byte) rng.below(256);
        blocks = rng.ints(20, scale * 10);
        folder = Files.createTempDirectory(Path.of("."), "files");
    }

    long iterate() throws Exception {
        for (int i = 0; i < blocks.length; i++) {
            try (var out = new FileOutputStream(folder.resolve("file" + i).toFile())) {
                for (int left = blocks[i]; left > 0; left--) out.write(block);
            }
        }
        long sum = 0;
        try (var files = Files.newDirectoryStream(folder)) {
            for (Path file : files) {
                try (var in = new FileInputStream(file.toFile()); var channel = FileChannel.open(file)) {
                    while (in.read(buffer.array(), 0, 256) > 0) sum += buffer.clear().get(7);
                    while (channel.read(buffer.clear()) > 0) sum += buffer.position();
                }
                sum += Files.size(file) + Files.readAllBytes(file).length + (file.toFile().isFile() ? 1 : 0);
                Files.delete(file);
            }
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        new FileIo().measure(args);
    }
}
