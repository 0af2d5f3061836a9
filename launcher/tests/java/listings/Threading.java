// Each path that settles a later test gets its own copy of it.
// flags: -Xshare:off -Xbatch -XX:-TieredCompilation -XX:-UseOnStackReplacement -XX:CompileOnly=Threading.example -XX:PrintPass=threading

public class Threading {
    static int example(int n, int m) {
        boolean isLarger = n > m;
        m *= 7;
        return isLarger ? m + 1 : m - n;
    }

    public static void main(String[] args) {
        for (int n = 0; n < 9999; n++) example(n % 3, 1);
    }
}
