// A loop that only counts gives way to a product.
// flags: -Xshare:off -Xbatch -XX:-TieredCompilation -XX:-UseOnStackReplacement -XX:CompileOnly=Collapse.example -XX:PrintPass=collapse

public class Collapse {
    static int example(int n, int step) {
        int total = 5;
        for (int i = 0; i < n; i++) total += step;
        return total;
    }

    public static void main(String[] args) {
        for (int n = 0; n < 9999; n++) example(4, n);
    }
}
