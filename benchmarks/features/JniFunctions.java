/** C code that reads arrays, strings and fields, makes objects and calls back. */
public final class JniFunctions extends Kernel {
    private int[] values;
    private String[] words;
    int total;

    native int sum(int[] values, int count);

    native String reverse(String word);

    native void visit(int value);

    int accept(int value) {
        return value & 7;
    }

    void setUp(Rng rng, int scale) {
        System.loadLibrary("features");
        values = rng.ints(64, 1000);
        words = new String[scale * 200];
        for (int i = 0; i < words.length; i++) words[i] = rng.word();
    }

    long iterate() {
        long sum = total = 0;
        for (String word : words) {
            sum = Rng.mix(sum, sum(values, word.length()) + reverse(word).hashCode());
            visit(word.length());
        }
        return sum + total;
    }

    public static void main(String[] args) throws Throwable {
        new JniFunctions().measure(args);
    }
}
