// A fresh object needs no barrier and no zeros, a replaced store goes, and a leaf needs no stack check.
// flags: -Xshare:off -Xbatch -XX:-TieredCompilation -XX:-UseOnStackReplacement -XX:CompileOnly=Finish.example -XX:PrintPass=finish

public class Finish {
    Object next;
    int x, y;

    static Finish example(Object next, int n) {
        Finish made = new Finish();
        made.x = 0;
        made.y = 1;
        made.y = n;
        made.next = next;
        return made;
    }

    public static void main(String[] args) {
        for (int n = 0; n < 9999; n++) example(args, n);
    }
}
