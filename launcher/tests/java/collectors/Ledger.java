import java.lang.ref.WeakReference;
import java.util.*;

/** Keeps a changing map of strings beside a plain array of what it should hold, and prints whether the two agree. */
public class Ledger {
    public static void main(String[] args) {
        Random random = new Random(7);
        int[] expected = new int[2000];
        Map<String, WeakReference<List<String>>> weak = new TreeMap<>();
        Map<String, List<String>> strong = new HashMap<>();
        for (int step = 1; step <= Integer.parseInt(args[0]); step++) {
            int account = random.nextInt(expected.length);
            List<String> entry = new ArrayList<>(Collections.nCopies(40, Integer.toString(step)));
            strong.put(Integer.toString(account), entry);
            weak.put(Integer.toString(account), new WeakReference<>(entry));
            expected[account] = step;
        }
        System.gc();
        boolean agrees = true;
        for (var entry : strong.entrySet()) {
            int step = expected[Integer.parseInt(entry.getKey())];
            agrees &= Collections.frequency(entry.getValue(), Integer.toString(step)) == 40;
            agrees &= weak.get(entry.getKey()).get() == entry.getValue();
        }
        System.out.println(agrees ? "agrees" : "differs");
    }
}
