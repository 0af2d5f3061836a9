// What compiled code answers about a class that it does not know beforehand.
// flags: -Xbatch

import static support.Out.show;

import java.util.*;

public class ClassQuestions {
    private interface Hidden {}

    protected static final class Sealed {}

    static final Class<?>[] CLASSES = {Object.class, String.class, CharSequence.class, Hidden.class, Sealed.class, Thread.State.class,
        int.class, void.class, int[].class, Object[].class, String[].class, Sealed[][].class, ClassQuestions.class};
    static final Object[] OBJECTS = {null, "text", new Sealed(), new int[0], new String[0], Thread.State.NEW, String.class};

    static long ask(Class<?> type) {
        long answers = type.getModifiers() * 2 + (type.isArray() ? 1 : 0);
        for (Class<?> other : CLASSES) answers = answers * 2 + (type.isAssignableFrom(other) ? 1 : 0);
        for (Object object : OBJECTS) answers = answers * 2 + (type.isInstance(object) ? 1 : 0);
        return answers;
    }

    static boolean isAssignable(Class<?> type, Class<?> other) {
        return type.isAssignableFrom(other);
    }

    public static void main(String[] args) {
        Map<String, Set<Long>> answers = new LinkedHashMap<>();
        for (int round = 0; round < 300_000; round++) {
            // The later classes are first asked about in compiled code.
            Class<?> type = CLASSES[round % (round < 290_000 ? 4 : CLASSES.length)];
            answers.computeIfAbsent(type.getName(), name -> new TreeSet<>()).add(ask(type));
            if (!isAssignable(type, type)) throw new AssertionError(type);
        }
        answers.forEach((name, found) -> show(name, found));
        try {
            show("null", isAssignable(String.class, null));
        } catch (NullPointerException expected) {
            show("null", "throws");
        }
    }
}
