// Makes Patient.Label's getter return the other field.

import java.lang.instrument.*;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;

public class LateAgent implements ClassFileTransformer {
    static final String READ_FIELD = "\u002a\u00b4";

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] bytes) {
        if (redefined == null) return null;
        String text = new String(bytes, StandardCharsets.ISO_8859_1);
        int word = text.indexOf(READ_FIELD), other = text.lastIndexOf(READ_FIELD);
        System.arraycopy(bytes, other, bytes = bytes.clone(), word, 4);
        return bytes;
    }

    public static void agentmain(String className, Instrumentation instrumentation) throws Exception {
        instrumentation.addTransformer(new LateAgent(), true);
        instrumentation.retransformClasses(Class.forName(className));
    }
}
