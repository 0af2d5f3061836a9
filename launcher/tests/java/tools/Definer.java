// Dumps the heap, as often as its argument says, while other threads are in the middle of defining classes.

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;

public class Definer extends ClassLoader {
    public static void main(String[] args) throws Exception {
        byte[] bytes = Definer.class.getResourceAsStream("Hoarder.class").readAllBytes();
        for (int i = 0; i < 4; i++) {
            Thread thread = new Thread(() -> {
                while (true) new Definer().defineClass(null, bytes, 0, bytes.length).arrayType();
            });
            thread.setDaemon(true);
            thread.start();
        }
        var bean = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        for (int i = 0; i < Integer.parseInt(args[0]); i++) bean.dumpHeap(i + ".hprof", true);
    }
}
