// An invariant load, a null check and a range check move before the loop.
// flags: -Xshare:off -Xbatch -XX:-TieredCompilation -XX:-UseOnStackReplacement -XX:CompileOnly=Hoist.example -XX:PrintPass=hoist

public class Hoist {
    int factor;

    static void example(Hoist hoist, int[] values, int n) {
        for (int i = 0; i < n; i++) values[i + 1] = hoist.factor * i;
    }

    public static void main(String[] args) {
        for (int n = 0; n < 9999; n++) example(new Hoist(), new int[9], 4);
    }
}
