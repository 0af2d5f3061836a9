import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;

/** A short tour of the VM: a hot loop, garbage, threads and an exception. */
public class Tour {
    record Tree(Tree left, Tree right) {
        static Tree of(int depth) {
            return depth == 0 ? null : new Tree(of(depth - 1), of(depth - 1));
        }

        int size() {
            return 1 + (left == null ? 0 : left.size() + right.size());
        }
    }

    static boolean isPrime(int number) {
        for (int divisor = 2; divisor * divisor <= number; divisor++) {
            if (number % divisor == 0) return false;
        }
        return true;
    }

    public static void main(String[] args) throws Exception {
        System.out.printf("Hello from %s %s, running the class library of Java %d.%n",
                System.getProperty("java.vm.name"), System.getProperty("java.vm.version"), Runtime.version().feature());

        Map<String, Callable<Long>> jobs = new TreeMap<>(Map.of(
                "primes below two million", () -> IntStream.range(2, 2_000_000).filter(Tour::isPrime).count(),
                "tree nodes allocated", () -> IntStream.range(0, 200).mapToLong(round -> Tree.of(16).size()).sum()));
        ExecutorService pool = Executors.newFixedThreadPool(jobs.size());
        var results = pool.invokeAll(jobs.values()).iterator();
        for (String name : jobs.keySet()) {
            System.out.printf("%,12d %s%n", results.next().get(), name);
        }
        pool.shutdown();

        try {
            List.of(Tree.of(1)).forEach(leaf -> leaf.left().size());
        } catch (NullPointerException e) {
            System.out.println("Caught: " + e.getMessage());
        }
    }
}
