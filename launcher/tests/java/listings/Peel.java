// A loop of two rounds is copied until nothing is left of it.
// flags: -Xshare:off -Xbatch -XX:-TieredCompilation -XX:-UseOnStackReplacement -XX:CompileOnly=Peel.example -XX:PrintPass=peel

public class Peel {
    static int example(int n) {
        for (int i = 0; i < 2; i++) n = n * n + i;
        return n;
    }

    public static void main(String[] args) {
        for (int n = 0; n < 9999; n++) example(n);
    }
}
