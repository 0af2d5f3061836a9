// A box that is still needed comes from the library's cache, or is new.
// flags: -Xshare:off -Xbatch -XX:-TieredCompilation -XX:-UseOnStackReplacement -XX:CompileOnly=Boxes.example -XX:PrintPass=boxes

public class Boxes {
    static Integer example(int n) {
        return n;
    }

    public static void main(String[] args) {
        for (int n = 0; n < 9999; n++) example(n % 999);
    }
}
