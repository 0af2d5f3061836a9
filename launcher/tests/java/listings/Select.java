// A branch that goes both ways, and only chooses a value, becomes a conditional move.
// flags: -Xshare:off -Xbatch -XX:-TieredCompilation -XX:-UseOnStackReplacement -XX:CompileOnly=Select.example -XX:PrintPass=select

public class Select {
    static int example(int n, int m) {
        if (n < m) m = n + 7;
        return m * m;
    }

    public static void main(String[] args) {
        for (int n = 0; n < 9999; n++) example(n % 3, 1);
    }
}
