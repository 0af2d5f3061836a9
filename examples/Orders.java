import java.util.stream.IntStream;

/** The Java side of embed.rs. */
public class Orders {
    /** The host knows the prices. */
    static native long priceOf(String item);

    public static long total(String[] items, int[] counts) {
        return IntStream.range(0, items.length).parallel().mapToLong(i -> priceOf(items[i]) * counts[i]).sum();
    }
}
