// One interface call meets more classes than it can remember, while some of them are unloaded and others take their place.
// flags: -Xbatch -XX:-TieredCompilation

import static support.Out.show;

import java.lang.invoke.MethodHandles;
import java.util.function.IntSupplier;

public class ManyReceivers {
    static class One implements IntSupplier { public int getAsInt() { return 1; } }

    static class Ten implements IntSupplier { public int getAsInt() { return 10; } }

    static IntSupplier copyOf(String name) throws Exception {
        byte[] bytes = ManyReceivers.class.getResourceAsStream("ManyReceivers$" + name + ".class").readAllBytes();
        return (IntSupplier) MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass().getDeclaredConstructor().newInstance();
    }

    static int sum(IntSupplier[] suppliers) {
        int sum = 0;
        for (IntSupplier supplier : suppliers) sum += supplier.getAsInt();
        return sum;
    }

    public static void main(String[] args) throws Exception {
        for (int round = 0; round < 6; round++) {
            IntSupplier[] suppliers = new IntSupplier[20];
            for (int i = 0; i < suppliers.length; i++) suppliers[i] = copyOf(i % (round + 2) == 0 ? "Ten" : "One");
            int total = 0;
            for (int call = 0; call < 3000; call++) total += sum(suppliers);
            show("round " + round, total);
            suppliers = null;
            System.gc();
        }
    }
}
