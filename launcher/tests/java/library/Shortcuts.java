// The library methods that the VM runs in Rust give the library's own results and exceptions, at the edges too.
import static support.Out.show;

import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.Callable;

public class Shortcuts {
    static long sum;

    static void mix(Callable<Object> call) {
        try {
            sum = sum * 31 + String.valueOf(call.call()).hashCode();
        } catch (Exception error) {
            sum = sum * 31 + (error instanceof IndexOutOfBoundsException ? 1 : error.getClass().getName().hashCode());
        }
    }

    static void report(String label) {
        show(label, sum);
        sum = 0;
    }

    static void strings() {
        String[] texts = {"", "a", "caf\u00e9", "caf\u00e9s", "\u03bbx.x", "a\u03bb", "the quick brown fox jumps over the lazy dog \u00ff", null,
            "\u6100\u0100".repeat(70) + "caf\u00e9 a\u03bb\ud83d\ude00", "\u0161"};
        for (String a : texts) for (String b : texts) for (int at : new int[] {-1, 0, 1, 4, 5, 44, Integer.MAX_VALUE}) {
            mix(() -> a.charAt(at));
            mix(() -> List.of(a.length(), a.equals(b), a.equals(at), a.compareTo(b), new String(a.toCharArray()).hashCode()));
            mix(() -> List.of(a.startsWith(b, at), a.indexOf(b), a.indexOf(b, at), a.lastIndexOf('o', at), a.indexOf(0xE9, at)));
            mix(() -> List.of(a.indexOf(0x3BB, at), a.indexOf(-1, at), a.indexOf(0x1F600, at), new StringBuilder(a).indexOf(b, at)));
            mix(() -> new StringBuilder(2).append(a).append('\u00e9').append(b).append((char) at).append('\u03bb').append(a));
            mix(() -> Arrays.toString(a.getBytes(StandardCharsets.ISO_8859_1)) + new String(a.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8));
        }
    }

    static void arrays() {
        for (int length : new int[] {0, 1, 7, 8, 9, 33, 64, 200}) for (int at = -1; at <= length + 1; at++) {
            int from = at;
            long[] longs = new long[length];
            char[] chars = new char[length];
            byte[] bytes = new byte[length];
            mix(() -> { Arrays.fill(longs, from, length, -2L); return Arrays.mismatch(longs, new long[length]); });
            mix(() -> { Arrays.fill(chars, from, length, '\uffff'); return Arrays.compare(chars, new char[length]); });
            mix(() -> { Arrays.fill(bytes, length, from, (byte) -3); return Arrays.equals(bytes, null); });
            mix(() -> { Arrays.fill(bytes, (byte) from); return Arrays.hashCode(bytes) + Arrays.hashCode(chars); });
            mix(() -> Arrays.hashCode(new Random(from).ints(length).toArray()) + Arrays.hashCode(new short[length]));
        }
    }

    static void bigIntegers() {
        Random random = new Random(7);
        for (int bits : new int[] {33, 64, 65, 256, 500, 1024, 2100}) {
            BigInteger a = new BigInteger(bits, random), full = BigInteger.ONE.shiftLeft(bits).subtract(BigInteger.ONE);
            BigInteger modulus = new BigInteger(bits, random).setBit(0);
            mix(() -> List.of(a.multiply(full), full.pow(2), a.modPow(full, modulus), modulus.subtract(BigInteger.ONE).modPow(a, full)));
        }
    }

    static void digests() {
        byte[] bytes = new byte[1000];
        new Random(3).nextBytes(bytes);
        for (int start : new int[] {0, 1, 63}) for (int count : new int[] {0, 1, 64, 127, 128, 900, 1001}) {
            for (String name : new String[] {"SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512", "SHA3-256", "MD5"}) mix(() -> {
                java.security.MessageDigest digest = java.security.MessageDigest.getInstance(name);
                digest.update(bytes, 0, start);
                digest.update(bytes, start, count);
                return Arrays.toString(digest.digest());
            });
            for (java.util.zip.Checksum checksum : List.of(new java.util.zip.CRC32(), new java.util.zip.CRC32C(), new java.util.zip.Adler32())) mix(() -> {
                checksum.update(start);
                checksum.update(bytes, start, count);
                return checksum.getValue();
            });
        }
    }

    static void numbers() {
        double[] values = {0.0, -0.0, 0.5, -0.5, 1, -1, 2.5, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, 0x1.81ae0dffa3b33p959};
        for (int i = 1; i < 2000; i++) {
            if (Math.pow(1.0 / i, 0.5) != Math.sqrt(1.0 / i)) throw new AssertionError("the root of 1/" + i);
        }
        for (double x : values) for (double y : values) {
            // Transcendental results may differ from the strict ones by an ulp, which a float does not show.
            mix(() -> List.of((float) Math.pow(x, y), (float) Math.sin(x), (float) Math.cos(x), (float) Math.log(x), (float) Math.exp(x)));
            mix(() -> List.of(Math.rint(x), Math.floor(x), Math.ceil(x), Math.abs(x), Math.fma(x, y, -x), Math.abs(Math.sin(x) - StrictMath.sin(x)) > Math.ulp(Math.sin(x))));
        }
    }

    public static void main(String[] args) {
        strings();
        report("strings");
        arrays();
        report("arrays");
        bigIntegers();
        report("big integers");
        digests();
        report("digests");
        numbers();
        report("numbers");
    }
}
