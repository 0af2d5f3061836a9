import java.nio.file.*;

/** Fills much of the heap, lets go, and prints whether the memory went back to the system, on request or when idle. */
public class Shrinks {
    static byte[][] hoard = new byte[3000][];

    static long residentMiB() throws Exception {
        return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]) / 256;
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < hoard.length; i++) java.util.Arrays.fill(hoard[i] = new byte[40_000], (byte) 1);
        long full = residentMiB();
        hoard = null;
        if (args.length > 0) {
            while (residentMiB() > full - 40) Thread.sleep(100);
            System.out.println("shrank when idle");
            return;
        }
        System.gc();
        boolean shrank = Runtime.getRuntime().totalMemory() < 32 << 20 && residentMiB() < full - 90;
        System.out.println(shrank ? "shrank" : "kept " + residentMiB() + " of " + full + " MiB");
    }
}
