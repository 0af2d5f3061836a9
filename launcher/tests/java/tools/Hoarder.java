// Keeps a sliding window of arrays, so that some are promoted and die. With the argument "all" it keeps every one.
// Further arguments are flags to switch on first.

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayDeque;

public class Hoarder {
    static final ArrayDeque<long[]> KEPT = new ArrayDeque<>();

    public static void main(String[] args) {
        boolean keepsAll = args[0].equals("all");
        for (int i = 1; i < args.length; i++) {
            ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).setVMOption(args[i], "true");
        }
        for (int round = 0; round < 150_000; round++) {
            KEPT.add(new long[120]);
            if (!keepsAll && KEPT.size() > 8_000) KEPT.remove();
        }
    }
}
