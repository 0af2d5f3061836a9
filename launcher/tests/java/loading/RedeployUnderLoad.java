// Threads load, run hot, throw from and drop their own copies of some classes, through shared call sites, while
// collections unload the copies that others have dropped.
// flags: -Xmx48m -XX:MaxMetaspaceSize=24m
import static support.Out.show;

import java.lang.invoke.*;
import java.lang.ref.WeakReference;
import java.lang.reflect.Proxy;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.*;
import support.Loader;

public class RedeployUnderLoad {
    public abstract static class Service implements IntUnaryOperator {
        public int scale() { return 1; }
    }

    public static class Plugin extends Service {
        static final Plugin[] RECENT = new Plugin[4];
        static int calls;

        @Override public int scale() { return 3; }

        public int applyAsInt(int x) {
            RECENT[calls++ & 3] = new Plugin();
            IntUnaryOperator twice = y -> y * 2 + RECENT.length;
            if (x % 997 == 0) throw new IllegalStateException("at " + x);
            synchronized (Plugin.class) { return twice.applyAsInt(x) * scale(); }
        }
    }

    static long drive(Service service, List<Throwable> kept) {
        long sum = 0;
        for (int x = 1; x < 3000; x++) {
            try {
                sum += service.applyAsInt(x) + service.scale();
            } catch (IllegalStateException error) {
                kept.add(error);
            }
        }
        return sum;
    }

    static long deploy(Queue<WeakReference<Object>> loaders, List<Throwable> kept) throws Throwable {
        Loader loader = new Loader().copy("RedeployUnderLoad$Plugin");
        loaders.add(new WeakReference<>(loader));
        Service service = (Service) loader.create("RedeployUnderLoad$Plugin");
        MethodHandle scale = MethodHandles.publicLookup().findVirtual(service.getClass(), "scale", MethodType.methodType(int.class));
        IntSupplier proxy = (IntSupplier) Proxy.newProxyInstance(loader, new Class<?>[] {IntSupplier.class}, (self, method, arguments) -> scale.invoke(service));
        long sum = drive(service, kept);
        for (int i = 0; i < 40; i++) sum += proxy.getAsInt() + (int) service.getClass().getMethod("scale").invoke(service);
        return sum;
    }

    public static void main(String[] args) throws Exception {
        int rounds = args.length > 0 ? Integer.parseInt(args[0]) : 100;
        Queue<WeakReference<Object>> loaders = new ConcurrentLinkedQueue<>();
        Callable<Set<String>> worker = () -> {
            Set<String> seen = new TreeSet<>();
            List<Throwable> kept = new ArrayList<>();
            for (int round = 0; round < rounds; round++) {
                try {
                    seen.add("sum " + deploy(loaders, kept));
                } catch (Throwable error) {
                    seen.add(error.toString());
                }
                if (round % 25 == 0) System.gc();
                // A trace outlives everything else of its deployment.
                while (kept.size() > 20) seen.add(kept.remove(0).getStackTrace()[0].getMethodName());
            }
            return seen;
        };
        ExecutorService pool = Executors.newFixedThreadPool(4);
        for (Future<Set<String>> result : pool.invokeAll(Collections.nCopies(4, worker))) show("worker", result.get());
        pool.shutdown();
        // Only running out of memory is sure to clear the library's soft caches.
        try {
            for (List<long[]> hog = new ArrayList<>(); ; ) hog.add(new long[100_000]);
        } catch (OutOfMemoryError expected) {
            System.gc();
        }
        show("most are unloaded", loaders.stream().filter(loader -> loader.get() != null).count() < 10);
    }
}
