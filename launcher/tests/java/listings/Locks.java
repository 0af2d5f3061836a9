// Two locked regions that follow each other become one.
// flags: -Xshare:off -Xbatch -XX:-TieredCompilation -XX:-UseOnStackReplacement -XX:CompileOnly=Locks.example -XX:PrintPass=locks

public class Locks {
    int x, y;

    static void example(Locks locks) {
        synchronized (locks) { locks.x++; }
        synchronized (locks) { locks.y++; }
    }

    public static void main(String[] args) {
        for (int n = 0; n < 9999; n++) example(new Locks());
    }
}
