import java.io.File;
import java.lang.module.ModuleDescriptor;
import java.nio.file.spi.FileSystemProvider;
import java.util.*;

/** Prints the module graph, which the cache holds, and what belongs to the process, which it must not. */
public class Surroundings {
    public static void main(String[] args) throws Exception {
        System.out.println(System.getProperty("given") + " " + System.getenv("GIVEN") + " " + new File("").getAbsoluteFile().getName());
        System.out.println(Locale.getDefault() + " " + Runtime.getRuntime().availableProcessors() + " " + List.of(args));
        TreeSet<String> lines = new TreeSet<>();
        for (Module module : ModuleLayer.boot().modules()) {
            ModuleDescriptor descriptor = module.getDescriptor();
            long transitive = descriptor.requires().stream().filter(r -> r.modifiers().contains(ModuleDescriptor.Requires.Modifier.TRANSITIVE)).count();
            long exported = module.getPackages().stream().filter(module::isExported).count();
            long read = ModuleLayer.boot().modules().stream().filter(module::canRead).count();
            ClassLoader loader = module.getClassLoader();
            lines.add(descriptor.toNameAndVersion() + " " + transitive + " " + exported + " " + read + " " + (loader == null ? null : loader.getName())
                    + " " + (module.getName() == module.getName().intern()));
        }
        lines.forEach(System.out::println);
        System.out.println(ModuleLayer.boot().parents().get(0) == ModuleLayer.empty());
        System.out.println(FileSystemProvider.installedProviders().stream().map(FileSystemProvider::getScheme).sorted().toList());
        System.out.println(java.sql.Date.class.getModule() + " " + javax.tools.ToolProvider.getSystemJavaCompiler().name());
        try {
            String.class.getDeclaredField("value").setAccessible(true);
            System.out.println("open");
        } catch (RuntimeException e) {
            System.out.println(e.getClass());
        }
        try {
            new HashMap<>(-1);
        } catch (IllegalArgumentException e) {
            System.out.println(e.getMessage());
        }
    }
}
