import java.io.IOException;

/** What sqlite_classes.rs keeps in its database. */
public class Greeter {
    record Greeting(String word, String name) {}

    public static String greet(String name) throws IOException {
        try (var word = Greeter.class.getResourceAsStream("/greeting.txt")) {
            return new Greeting(new String(word.readAllBytes()), name).toString();
        }
    }
}
