// An agent that edits a string constant as a class loads, and again while a hot loop is calling the class.

import java.lang.annotation.*;
import java.lang.instrument.*;
import java.lang.reflect.*;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;

public class Agent {
    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.TYPE, ElementType.METHOD, ElementType.FIELD, ElementType.PARAMETER, ElementType.TYPE_USE})
    @interface Label { String[] value(); }

    @Label("alpha")
    static class Subject {
        @Label("alpha") static int field;

        @Label("alpha")
        static String word() {
            return "alpha";
        }

        static void take(int plain, @Label({"x", "alpha"}) int labelled) {}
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

    static void showLabels(Method word) throws Exception {
        Parameter labelled = Subject.class.getDeclaredMethod("take", int.class, int.class).getParameters()[1];
        AnnotatedElement[] elements = {Subject.class, Subject.class.getDeclaredField("field"), word, labelled, labelled.getAnnotatedType()};
        for (AnnotatedElement element : elements) System.out.print(String.join("+", element.getAnnotation(Label.class).value()) + " ");
        System.out.println();
    }

    public static void main(String[] args) throws Exception {
        System.out.println("loaded: " + hotWord());
        Method earlier = Subject.class.getDeclaredMethod("word");
        Replace later = new Replace("bravo", "delta");
        instrumentation.addTransformer(later, true);
        instrumentation.retransformClasses(Subject.class);
        System.out.println("retransformed: " + hotWord());
        showLabels(Subject.class.getDeclaredMethod("word"));
        showLabels(earlier);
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
