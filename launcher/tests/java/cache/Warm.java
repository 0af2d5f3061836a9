import java.util.*;

/** Runs long enough to be compiled, on values from the command line and the environment. */
public class Warm {
    static final long FACTOR = Long.getLong("factor", 1);

    interface Shape { long area(); }
    record Square(int side) implements Shape { public long area() { return (long) side * side; } }
    record Strip(int length) implements Shape { public long area() { return length; } }

    static long scale(long value) { return value * FACTOR; }

    static long total(List<Shape> shapes) {
        long sum = 0;
        for (Shape shape : shapes) sum += shape.area();
        return sum;
    }

    public static void main(String[] args) throws Exception {
        boolean hasStrips = args.length > 0;
        List<Shape> shapes = new ArrayList<>();
        for (int i = 0; i < 20; i++) shapes.add(hasStrips && i % 2 == 1 ? new Strip(i) : new Square(i));
        long sum = 0;
        for (int round = 0; round < 2; round++) {
            for (int i = 0; i < 100_000; i++) sum += scale(total(shapes)) - scale(total(shapes) - 1);
            // The compiler has its own thread, which a quick program would leave behind.
            if (Boolean.getBoolean("patient")) Thread.sleep(500);
        }
        System.out.println(sum / 200_000 + " " + total(shapes) + " " + String.join(",", args) + " " + System.getenv("WARM_NOTE"));
    }
}
