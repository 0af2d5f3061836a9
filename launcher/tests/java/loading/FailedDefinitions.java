// A class that is refused leaves nothing behind in its loader, however often that happens.
// flags: -XX:MaxMetaspaceSize=48m

import support.Loader;

public class FailedDefinitions {
    static class Twice {}

    public static void main(String[] args) {
        Loader loader = new Loader();
        byte[] valid = Loader.bytesOf("FailedDefinitions$Twice"), garbage = new byte[1 << 20];
        loader.define(null, valid);
        int malformed = 0, duplicates = 0;
        for (int round = 0; round < 50_000; round++) {
            try {
                loader.define(null, round % 250 == 0 ? garbage : valid);
            } catch (ClassFormatError e) {
                malformed++;
            } catch (LinkageError e) {
                duplicates++;
            }
        }
        System.out.println(malformed + " malformed, " + duplicates + " duplicates");
    }
}
