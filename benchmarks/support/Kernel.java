/** A piece of work that is timed in its steady state. Arguments: SEED SCALE WARM_UP_MS MEASURE_MS. */
abstract class Kernel {
    private long checksum;

    /** Makes the input. The work of an iteration should grow about in step with the scale. */
    abstract void setUp(Rng rng, int scale) throws Throwable;

    /** One iteration. Returns a checksum, the same every time. */
    abstract long iterate() throws Throwable;

    /** True where HotSpot has about a second of compiling to do: the warm-up is then three times as long. */
    boolean slowToWarm() {
        return false;
    }

    final void measure(String[] args) throws Throwable {
        setUp(new Rng(Long.parseLong(args[0])), Integer.parseInt(args[1]));
        cpuNanos(); // loads its classes before anything is compiled
        checksum = iterate();
        repeat(Long.parseLong(args[2]) * (slowToWarm() ? 3 : 1), 1);
        long start = System.nanoTime(), cpuAtStart = cpuNanos();
        int done = repeat(Long.parseLong(args[3]), 3);
        long nanos = System.nanoTime() - start, cpu = cpuNanos() - cpuAtStart;
        System.out.println("checksum ".concat(Long.toString(checksum)));
        System.out.println("iteration_ns ".concat(Long.toString(nanos / done)));
        System.out.println("iteration_cpu_ns ".concat(Long.toString(cpu / done)));
    }

    /** Of all the process's threads. */
    private static long cpuNanos() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
    }

    /** Returns the number of iterations. Their mean is the figure, so that collections count. */
    private int repeat(long millis, int atLeast) throws Throwable {
        long start = System.nanoTime();
        for (int done = 1; ; done++) {
            if (iterate() != checksum) throw new AssertionError("the checksum changed between iterations");
            long elapsed = System.nanoTime() - start;
            if (done >= atLeast && elapsed >= millis * 1_000_000) return done;
        }
    }
}
