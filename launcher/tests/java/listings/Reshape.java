// Long counted loops run in strips between polls: one on vectors, and one unrolled.
// flags: -Xshare:off -Xbatch -XX:-TieredCompilation -XX:-UseOnStackReplacement -XX:CompileOnly=Reshape.example -XX:PrintPass=reshape

public class Reshape {
    static int exampleOfVectors(int[] values) {
        int sum = 0;
        for (int value : values) sum += value;
        return sum;
    }

    static int exampleOfUnrolling(int n) {
        int hash = 0;
        for (int i = 0; i < n; i++) hash = hash * 31 + i;
        return hash;
    }

    public static void main(String[] args) {
        for (int n = 0; n < 999; n++) exampleOfVectors(new int[200]);
        for (int n = 0; n < 999; n++) exampleOfUnrolling(200);
    }
}
