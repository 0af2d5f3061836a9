// Threads relink, copy, lock and hash one graph of self-checking nodes, some of them large or weakly held.
// flags: -Xmx48m -Xmn3m -XX:MaxTenuringThreshold=2

import static support.Out.show;

import java.lang.ref.Reference;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.atomic.LongAdder;
import support.Threads;

public class SharedGraph {
    static final int THREADS = 7, STEPS = 60_000, PLACES = 2_000, GENERATION_STEPS = 3_000;

    static final class Node {
        final int generation, hash = System.identityHashCode(this);
        final long[] payload;
        final Node[] edges;
        Reference<Node> loose;
        int visits, visitsAgain;

        Node(int generation, int words, int fanOut) {
            this.generation = generation;
            payload = new long[words];
            edges = new Node[fanOut];
            for (int i = 0; i < words; i++) payload[i] = (long) hash * (i + 1);
        }

        synchronized void check() {
            int last = payload.length - 1;
            if (hash != System.identityHashCode(this) || payload[0] != hash || payload[last] != (long) hash * (last + 1)
                    || visits++ != visitsAgain++) {
                throw new AssertionError("a node has changed");
            }
        }
    }

    public static void main(String[] args) throws Exception {
        var places = new AtomicReferenceArray<Node>(PLACES);
        for (int i = 0; i < PLACES; i++) places.set(i, new Node(0, 1, 1));
        var steps = new LongAdder();
        Threads.parallel(THREADS, id -> {
            var random = new SplittableRandom(id);
            for (int step = 0; step < STEPS; step++) {
                steps.increment();
                Node from = places.get(random.nextInt(PLACES)), to = places.get(random.nextInt(PLACES));
                int edge = random.nextInt(from.edges.length);
                // Edges stay within a generation, so that whole generations die, cycles and all.
                if (from.generation == to.generation) {
                    if (step % 2 == 0) from.edges[edge] = to;
                    else System.arraycopy(to.edges, 0, from.edges, edge, Math.min(to.edges.length, from.edges.length - edge));
                }
                if (step % 8 == 0) from.loose = step % 512 == 0 ? new SoftReference<>(to) : new WeakReference<>(to);
                Node[] path = {from.edges.length < 10 ? from.edges.clone()[edge] : to, to.loose == null ? null : to.loose.get()};
                for (Node node : path) {
                    for (int hops = 0; node != null && hops < 4; hops++, node = node.edges[0]) node.check();
                }
                int size = random.nextInt(4_000), generation = (int) (steps.sum() / GENERATION_STEPS);
                places.set(random.nextInt(PLACES),
                        new Node(generation, size == 0 ? 70_000 : 1 + size % 40, size == 1 ? 30_000 : 1 + size % 5));
            }
        });
        for (int i = 0; i < PLACES; i++) places.get(i).check();
        show("steps", steps);
    }
}
