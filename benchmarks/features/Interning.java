import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Set;

/** Interns strings, most of them new, and takes the identity hashes of new objects. */
public final class Interning extends Kernel {
    private String[] words;
    private int round;

    void setUp(Rng rng, int scale) {
        words = new String[scale * 500];
        for (int i = 0; i < words.length; i++) words[i] = rng.word();
    }

    long iterate() {
        Set<String> distinct = Collections.newSetFromMap(new IdentityHashMap<>());
        String suffix = Integer.toString(round++);
        for (String word : words) distinct.add(word.concat(suffix).intern());
        return distinct.size();
    }

    public static void main(String[] args) throws Throwable {
        new Interning().measure(args);
    }
}
