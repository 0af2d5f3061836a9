/** Builds a linked structure that outgrows the young generation, and collects with all of it alive. */
public final class MuchLiveData extends Kernel {
    private record Node(Node next, long[] payload) {}

    private int count;

    void setUp(Rng rng, int scale) {
        count = scale * 50_000;
    }

    long iterate() {
        Node[] lists = new Node[1024];
        for (int i = 0; i < count; i++) lists[i % lists.length] = new Node(lists[i % lists.length], new long[] {i, 1});
        System.gc();
        long sum = 0;
        for (Node list : lists) {
            for (Node node = list; node != null; node = node.next) sum += node.payload[0];
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        new MuchLiveData().measure(args);
    }
}
