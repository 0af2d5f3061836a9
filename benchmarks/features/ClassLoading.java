import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** A new loader defines and verifies classes of the Java compiler, and whatever they need. */
public final class ClassLoading extends Kernel {
    private final Map<String, byte[]> files = new TreeMap<>();
    private final Loader trial = new Loader();
    private List<String> wanted;

    private final class Loader extends ClassLoader {
        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            byte[] bytes = files.get(name);
            if (bytes == null) return super.loadClass(name, resolve);
            Class<?> loaded = findLoadedClass(name);
            return loaded != null ? loaded : defineClass(name, bytes, 0, bytes.length);
        }
    }

    void setUp(Rng rng, int scale) throws Exception {
        Path module = Path.of(URI.create("jrt:/jdk.compiler"));
        try (var paths = Files.walk(module.resolve("com/sun/tools/javac"))) {
            for (Path path : paths.filter(file -> file.toString().endsWith(".class")).toList()) {
                files.put(module.relativize(path).toString().replace('/', '.').replace(".class", ""), Files.readAllBytes(path));
            }
        }
        wanted = files.keySet().stream().filter(name -> rng.below(100) < scale).filter(this::links).toList();
    }

    /** A few of the classes extend ones that only the compiler's own module may use. */
    private boolean links(String name) {
        try {
            return trial.loadClass(name).getDeclaredConstructors() != null;
        } catch (ClassNotFoundException | IllegalAccessError refused) {
            return false;
        }
    }

    long iterate() throws Exception {
        Loader loader = new Loader();
        long sum = 0;
        // Asking for its members links a class.
        for (String name : wanted) sum = Rng.mix(sum, loader.loadClass(name).getDeclaredConstructors().length);
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        new ClassLoading().measure(args);
    }
}
