// AES, GHASH and Base64, which the VM runs in Rust, give the library's results: in pieces, in place and on bad input.
import static support.Out.show;

import java.nio.ByteBuffer;
import java.util.*;
import javax.crypto.Cipher;
import javax.crypto.spec.*;

public class CiphersAndBase64 {
    static final Random RANDOM = new Random(5);
    static final int[] LENGTHS = {0, 1, 15, 16, 17, 48, 1023, 1024, 1040, 5008};

    static byte[] random(int length) {
        byte[] bytes = new byte[length];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    /** In pieces of any size, within one array, to the place of the input or one before it. */
    static byte[] inPieces(Cipher cipher, byte[] input) throws Exception {
        byte[] shared = new byte[input.length + 100];
        int start = 20, at = new int[] {0, 3, 20}[RANDOM.nextInt(3)], end = at;
        System.arraycopy(input, 0, shared, start, input.length);
        int first = RANDOM.nextInt(input.length + 1), second = RANDOM.nextInt(Math.min(20, input.length - first) + 1);
        end += cipher.update(shared, start, first, shared, end);
        end += cipher.update(shared, start + first, second, shared, end);
        end += cipher.doFinal(shared, start + first + second, input.length - first - second, shared, end);
        return Arrays.copyOfRange(shared, at, end);
    }

    static void cipher(String name, int ivBytes, int... keySizes) throws Exception {
        long sum = 0;
        boolean comesBack = true;
        for (int keyBytes : keySizes) for (int length : LENGTHS) {
            byte[] iv = random(ivBytes), plain = random(name.contains("CTS") ? length + 16 : length);
            // A counter that is about to carry through all its bytes.
            if (length == 1040) Arrays.fill(iv, (byte) -1);
            var key = new SecretKeySpec(random(keyBytes), name.split("/")[0]);
            var parameters = ivBytes == 0 ? null : name.contains("GCM") ? new GCMParameterSpec(128, iv) : new IvParameterSpec(iv);
            Cipher cipher = Cipher.getInstance(name);
            cipher.init(Cipher.ENCRYPT_MODE, key, parameters);
            byte[] secret = inPieces(cipher, plain);
            sum = sum * 31 + Arrays.hashCode(secret);
            cipher.init(Cipher.DECRYPT_MODE, key, parameters);
            comesBack &= Arrays.equals(inPieces(cipher, secret), plain);
            cipher.init(Cipher.DECRYPT_MODE, key, parameters);
            ByteBuffer direct = ByteBuffer.allocateDirect(secret.length).put(secret).flip(), result = ByteBuffer.allocateDirect(secret.length);
            cipher.doFinal(direct, result);
            comesBack &= result.flip().equals(ByteBuffer.wrap(plain));
        }
        show(name, sum + " " + comesBack);
    }

    static void base64(String name, Base64.Encoder encoder, Base64.Decoder decoder) {
        long sum = 0;
        for (int length : LENGTHS) for (char stranger : "\0=*\n-+\u00ff".toCharArray()) {
            byte[] digits = encoder.encode(random(length)), roomy = random(length + 50);
            if (stranger != 0 && length > 0) digits[RANDOM.nextInt(digits.length)] = (byte) stranger;
            sum = sum * 31 + Arrays.hashCode(digits);
            try {
                sum = sum * 31 + Arrays.hashCode(decoder.decode(digits)) + decoder.decode(digits, roomy) + Arrays.hashCode(roomy);
            } catch (IllegalArgumentException refused) {
                sum = sum * 31 + refused.getMessage().hashCode();
            }
        }
        show(name, sum);
    }

    public static void main(String[] args) throws Exception {
        cipher("AES/ECB/PKCS5Padding", 0, 16, 24, 32);
        for (String mode : List.of("CBC/PKCS5Padding", "CTR/NoPadding", "CTS/NoPadding", "CFB/NoPadding", "GCM/NoPadding")) {
            cipher("AES/" + mode, 16, 16, 24, 32);
        }
        cipher("DESede/CBC/PKCS5Padding", 8, 24);
        cipher("DESede/CTR/NoPadding", 8, 24);
        base64("basic", Base64.getEncoder(), Base64.getDecoder());
        base64("URL", Base64.getUrlEncoder().withoutPadding(), Base64.getUrlDecoder());
        base64("MIME", Base64.getMimeEncoder(), Base64.getMimeDecoder());
    }
}
