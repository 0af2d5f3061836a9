// Once it is optimised, a loop over objects, boxes and locks that do not escape allocates nothing.
// flags: -Xshare:off -XX:TieredStopAtLevel=4

import static support.Out.show;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;

public class NoAllocation {
    record Point(int x, int y) {
        Point plus(Point other) { return new Point(x + other.x, y + other.y); }
    }

    static final class Counter {
        long total;
        synchronized void add(long amount) { total += amount; }
    }

    static long work(List<Integer> steps) {
        Point position = new Point(0, 0);
        Long sum = 0L;
        for (int round = 0; round < 1000; round++) {
            Counter counter = new Counter();
            for (int step : steps) position = position.plus(new Point(step, round));
            int[] pair = {position.x, position.y};
            counter.add(pair[0] ^ pair[1]);
            sum += counter.total;
        }
        return sum;
    }

    public static void main(String[] args) {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        List<Integer> steps = new java.util.ArrayList<>(List.of(1, 2, 3));
        long first = -1, bytes = -1, result = 0;
        for (int attempt = 0; attempt < 20_000 && bytes != 0; attempt++) {
            long before = threads.getCurrentThreadAllocatedBytes();
            for (int call = 0; call < 10; call++) result = work(steps);
            bytes = threads.getCurrentThreadAllocatedBytes() - before;
            if (attempt == 0) first = bytes;
        }
        show("the interpreter allocates", first > 100_000);
        show("result and bytes", result, bytes);
        show("compiling took time", ManagementFactory.getCompilationMXBean().getTotalCompilationTime() > 0);
    }
}
