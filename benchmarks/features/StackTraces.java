/** Reads the stack as loggers do: from an exception, and with a StackWalker. */
public final class StackTraces extends Kernel {
    private int[] depths;

    void setUp(Rng rng, int scale) {
        depths = rng.ints(50, scale * 8);
    }

    private long descend(int depth) {
        if (depth > 0) return descend(depth - 1) + 1;
        long sum = 0;
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            if (frame.getMethodName().equals("descend")) sum += frame.getLineNumber();
        }
        sum += StackWalker.getInstance().walk(frames -> frames.skip(1).findFirst()).get().getClassName().length();
        return sum + StackWalker.getInstance().walk(frames -> frames.filter(frame -> frame.getMethodName().equals("descend")).count());
    }

    long iterate() {
        long sum = 0;
        for (int depth : depths) sum += descend(depth);
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        new StackTraces().measure(args);
    }
}
