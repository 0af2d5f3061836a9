// An agent that edits a string constant as a class loads, and again while a hot loop is calling the class.

import java.lang.instrument.*;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;

public class Agent {
    static class Subject {
        static String word() {
            return "alpha";
        }
    }

    static class Replace implements ClassFileTransformer {
        final String from, to;
        byte[] seen;

        Replace(String from, String to) {
            this.from = from;
            this.to = to;
        }

        byte[] apply(byte[] bytes) {
            return new String(bytes, StandardCharsets.ISO_8859_1).replace(from, to).getBytes(StandardCharsets.ISO_8859_1);
        }

        @Override
        public byte[] transform(ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] bytes) {
            return "Agent$Subject".equals(name) ? apply(seen = bytes) : null;
        }
    }

    static Instrumentation instrumentation;
    static Replace onLoad;

    public static void premain(String word, Instrumentation given) {
        instrumentation = given;
        instrumentation.addTransformer(onLoad = new Replace("alpha", word));
    }

    static String hotWord() {
        String word = null;
        for (int round = 0; round < 3_000_000; round++) word = Subject.word();
        return word;
    }

    public static void main(String[] args) throws Exception {
        System.out.println("loaded: " + hotWord());
        Replace later = new Replace("bravo", "delta");
        instrumentation.addTransformer(later, true);
        instrumentation.retransformClasses(Subject.class);
        System.out.println("retransformed: " + hotWord());
        instrumentation.removeTransformer(later);
        instrumentation.retransformClasses(Subject.class);
        System.out.println("restored: " + hotWord());

        byte[] original = onLoad.seen;
        instrumentation.redefineClasses(new ClassDefinition(Subject.class, new Replace("alpha", "omega").apply(original)));
        System.out.println("redefined: " + hotWord());
        try {
            instrumentation.redefineClasses(new ClassDefinition(Subject.class, new Replace("word", "verb").apply(original)));
        } catch (UnsupportedOperationException refused) {
            System.out.println("a renamed method is refused: " + hotWord());
        }
        System.out.println(instrumentation.isModifiableClass(int[].class) + " " + instrumentation.getObjectSize(new long[2]));
    }
}
