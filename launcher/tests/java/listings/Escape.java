// An object is made only on the path where it escapes, and one that never does loses its lock too.
// flags: -Xshare:off -Xbatch -XX:-TieredCompilation -XX:-UseOnStackReplacement -XX:CompileOnly=Escape.example -XX:PrintPass=escape

public class Escape {
    Escape kept;
    int x;

    static int exampleOfRarePath(int n, Escape keeper) {
        Escape made = new Escape();
        made.x = n;
        if (n % 4 != 0) return made.x;
        keeper.kept = made;
        return 0;
    }

    static int exampleOfLock(int n) {
        Escape made = new Escape();
        synchronized (made) {
            made.x = 100 / n;
        }
        return made.x;
    }

    public static void main(String[] args) {
        for (int n = 1; n < 9999; n++) exampleOfRarePath(n, new Escape());
        for (int n = 1; n < 9999; n++) exampleOfLock(n);
    }
}
