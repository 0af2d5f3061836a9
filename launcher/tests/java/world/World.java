import java.net.URI;
import java.nio.file.*;

/** Loads and initialises the classes of java.base whose names start with the argument. */
public class World {
    static void loaded() {}

    public static void main(String[] args) throws Exception {
        Path module = FileSystems.getFileSystem(URI.create("jrt:/")).getPath("/modules/java.base");
        for (Path file : Files.walk(module).toList()) {
            String name = module.relativize(file).toString().replace('/', '.');
            if (!name.endsWith(".class") || !name.startsWith(args[0]) || name.equals("module-info.class")) continue;
            try {
                Class.forName(name.substring(0, name.lastIndexOf('.')), true, null);
            } catch (Error refusesToInitialise) {
                // It is loaded all the same.
            }
        }
        loaded();
    }
}
