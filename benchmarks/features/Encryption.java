import java.nio.ByteBuffer;
import java.util.Base64;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** Seals and opens records as TLS does, with AES-GCM, and sends them through Base64 in between. */
public final class Encryption extends Kernel {
    private final byte[] plain = new byte[16 << 10];
    private Cipher sealer, opener;
    private SecretKeySpec key;
    private int[] lengths;
    private long sequence;

    void setUp(Rng rng, int scale) throws Exception {
        for (int i = 0; i < plain.length; i++) plain[i] = (byte) rng.below(256);
        key = new SecretKeySpec(plain, 0, 32, "AES");
        sealer = Cipher.getInstance("AES/GCM/NoPadding");
        opener = Cipher.getInstance("AES/GCM/NoPadding");
        lengths = rng.ints(scale * 10, plain.length);
    }

    long iterate() throws Exception {
        long sum = 0;
        for (int length : lengths) {
            var nonce = new GCMParameterSpec(128, ByteBuffer.allocate(12).putLong(sequence++).array());
            sealer.init(Cipher.ENCRYPT_MODE, key, nonce);
            opener.init(Cipher.DECRYPT_MODE, key, nonce);
            byte[] sent = Base64.getEncoder().encode(sealer.doFinal(plain, 0, length + 1));
            sum = Rng.mix(sum, opener.doFinal(Base64.getDecoder().decode(sent))[length]);
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        new Encryption().measure(args);
    }
}
