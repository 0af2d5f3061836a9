// Old garbage is found by a cycle that starts by itself at the given occupancy, long before the heap is full.
// jdk: 8
// flags: -Xms128m -Xmx128m -Xmn8m -XX:MaxTenuringThreshold=1 -XX:CMSInitiatingOccupancyFraction=20 -XX:+UseCMSInitiatingOccupancyOnly
// pairs: parnew+cms serial+cms

import static support.Out.show;

import java.lang.ref.*;
import support.Heap;

public class ConcurrentCycle {
    static byte[][] data;

    static Reference<Object> promoted() {
        data = new byte[40 * Heap.KB][];
        for (int i = 0; i < data.length; i++) data[i] = new byte[Heap.KB];
        Reference<Object> probe = new WeakReference<>(data[0]);
        for (int i = 0; i < 3; i++) Heap.minor();
        return probe;
    }

    public static void main(String[] args) throws Exception {
        Reference<Object> probe = promoted();
        show("promoted", Heap.used("Old") > 38 * Heap.MB);
        data = null;
        while (Heap.used("Old") > 20 * Heap.MB) {
            Heap.minor();
            Thread.sleep(20);
        }
        show("swept without System.gc", probe.get() == null);
    }
}
