// Loads the native libraries that link against libjvm.so, tries HotSpot itself, and prints what is mapped.

import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.Deflater;

public class Mappings {
    public static void main(String[] args) throws Exception {
        new Deflater().end();
        java.net.InetAddress.getLoopbackAddress();
        ManagementFactory.getRuntimeMXBean().getUptime();
        try {
            System.load(System.getProperty("java.home") + "/lib/server/libjvm.so");
        } catch (UnsatisfiedLinkError expected) {
            System.out.println("refused to load HotSpot");
        }
        Files.readAllLines(Path.of("/proc/self/maps")).forEach(System.out::println);
    }
}
