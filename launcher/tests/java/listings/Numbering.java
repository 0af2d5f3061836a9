// A repeated load, check and product go, and so does a test whose answer is known. A volatile load ends all that.
// flags: -Xshare:off -Xbatch -XX:-TieredCompilation -XX:-UseOnStackReplacement -XX:CompileOnly=Numbering.example -XX:PrintPass=numbering

public class Numbering {
    int x;
    volatile int flag;

    static int example(Numbering n, int k) {
        int sum = n.x * k + n.x * k;
        if (k > 0 && 0 < k) sum += n.flag + n.x;
        return sum;
    }

    public static void main(String[] args) {
        for (int k = 0; k < 9999; k++) example(new Numbering(), k % 3);
    }
}
