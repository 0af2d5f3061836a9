// Soft references keep the heap full, while threads replace the entries of a map that must stay right.
// flags: -Xms32m -Xmx32m -XX:-UseGCOverheadLimit

import static support.Out.show;

import java.lang.ref.SoftReference;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import support.Threads;

public class BrimmingCache {
    static final int THREADS = 6, STEPS = 25_000, ACCOUNTS = 40_000;

    record Account(long balance, String label) {}

    static byte[] page(int key) {
        byte[] page = new byte[key % 100 == 0 ? 300_000 : 100 + key % 3_000];
        Arrays.fill(page, (byte) key);
        return page;
    }

    static Account add(Account account, long amount) {
        if (Long.parseLong(account.label) != account.balance) throw new AssertionError("an account has changed");
        return new Account(account.balance + amount, Long.toString(account.balance + amount));
    }

    public static void main(String[] args) throws Exception {
        var accounts = new ConcurrentHashMap<Integer, Account>();
        var cache = new ConcurrentHashMap<Integer, SoftReference<byte[]>>();
        for (int key = 0; key < ACCOUNTS; key++) accounts.put(key, new Account(100, "100"));
        Threads.parallel(THREADS, id -> {
            var random = new SplittableRandom(id);
            for (int step = 0; step < STEPS; step++) {
                int amount = random.nextInt(50), key = random.nextInt(ACCOUNTS / 4);
                accounts.compute(random.nextInt(ACCOUNTS), (number, account) -> add(account, -amount));
                accounts.compute(random.nextInt(ACCOUNTS), (number, account) -> add(account, amount));
                SoftReference<byte[]> cached = cache.get(key);
                byte[] page = cached == null ? null : cached.get();
                if (page == null) cache.put(key, new SoftReference<>(page(key)));
                else if (page[page.length - 1] != (byte) key) throw new AssertionError("a page has changed");
            }
        });
        show("total", accounts.values().stream().mapToLong(Account::balance).sum());
    }
}
