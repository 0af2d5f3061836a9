/** Throws new exceptions through many frames, some with finally blocks, and never looks at their traces. */
public final class DeepThrows extends Kernel {
    private int[] depths;
    private long unwound;

    void setUp(Rng rng, int scale) {
        depths = rng.ints(200, scale * 8);
    }

    private int descend(int depth) {
        if (depth == 0) throw new IllegalStateException("at the bottom");
        if (depth % 8 != 0) return descend(depth - 1) + 1;
        try {
            return descend(depth - 1);
        } finally {
            unwound++;
        }
    }

    long iterate() {
        unwound = 0;
        for (int depth : depths) {
            try {
                descend(depth);
            } catch (IllegalStateException thrown) {
                unwound += thrown.getMessage().length();
            }
        }
        return unwound;
    }

    public static void main(String[] args) throws Throwable {
        new DeepThrows().measure(args);
    }
}
