// Every way of feeding a checksum gives the same sum.

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Random;
import java.util.zip.*;

public class Checksums {
    public static void main(String[] args) {
        byte[] bytes = new byte[70_000];
        new Random(1).nextBytes(bytes);
        ByteBuffer direct = ByteBuffer.allocateDirect(bytes.length).put(bytes);
        for (Checksum sum : List.of(new CRC32(), new Adler32())) {
            sum.update(bytes);
            long whole = sum.getValue();
            sum.reset();
            sum.update(bytes[0]);
            sum.update(bytes, 1, 0);
            sum.update(bytes, 1, 30);
            sum.update(direct.position(31));
            System.out.println(Long.toHexString(whole) + " " + (sum.getValue() == whole));
        }
    }
}
