import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** Dumps a heap of small objects and strings to a file. */
public final class HeapDumps extends Kernel {
    private final Map<Integer, String> live = new HashMap<>();

    void setUp(Rng rng, int scale) {
        for (int key = 0; key < scale * 10_000; key++) live.put(key, rng.word());
    }

    long iterate() throws Exception {
        Path file = Path.of("heap.hprof");
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap(file.toString(), true);
        boolean isComplete = Files.size(file) > live.size() * 100L;
        Files.delete(file);
        return isComplete ? live.size() : -1;
    }

    public static void main(String[] args) throws Throwable {
        new HeapDumps().measure(args);
    }
}
