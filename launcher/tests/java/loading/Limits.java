// Hierarchies work down to the stated depth and are refused below it. Annotations may nest to any depth.

import static support.ClassBytes.*;
import static support.Out.attempt;
import static support.Out.message;

import support.ClassBytes;
import support.Loader;

public class Limits {
    static final int DEPTH = 2000;

    static Class<?> define(Loader loader, ClassBytes bytes) {
        return loader.define(bytes.name, bytes.bytes());
    }

    /** Each level has two interfaces, which both extend both of the level above. */
    static Loader lattice(int levels) {
        Loader loader = new Loader();
        for (int level = 1; level <= levels; level++) {
            String[] above = level == 1 ? new String[0] : new String[] {"L" + (level - 1), "R" + (level - 1)};
            define(loader, new ClassBytes(52, "L" + level, OBJECT, above).asInterface().method(PUBLIC, "m", "()V", "return"));
            define(loader, new ClassBytes(52, "R" + level, OBJECT, above).asInterface());
        }
        define(loader, new ClassBytes(52, "Bottom", OBJECT, "L" + levels).constructor(OBJECT)
                .function("run", "()V", "new Bottom dup invokespecial Bottom.<init>:()V invokeinterface R2.m:()V 1 return")
                .function("miss", "()I", "getstatic Bottom.absent:I ireturn"));
        return loader;
    }

    public static void main(String[] args) throws Exception {
        Loader classes = new Loader(), interfaces = new Loader();
        for (int level = 1; level <= DEPTH; level++) {
            String parent = level == 1 ? OBJECT : "C" + (level - 1);
            define(classes, new ClassBytes(52, "C" + level, parent).constructor(parent));
            String[] above = level == 1 ? new String[0] : new String[] {"I" + (level - 1)};
            define(interfaces, new ClassBytes(52, "I" + level, OBJECT, above).asInterface());
        }
        attempt("deepest class", () -> classes.init("C1").isInstance(classes.create("C" + DEPTH)));
        message("deeper class", () -> define(classes, new ClassBytes(52, "Deeper", "C" + DEPTH)));
        message("deeper interface", () -> define(interfaces, new ClassBytes(52, "Deeper", OBJECT, "I" + DEPTH)));
        Thread small = new Thread(null, () -> attempt("on a small stack", () -> {
            try {
                interfaces.init("I" + DEPTH);
            } catch (StackOverflowError allowed) {
                // Either outcome is orderly.
            }
            return "survived";
        }), "small", 1);
        small.start();
        small.join();

        Loader lattice = lattice(100);
        attempt("call through a lattice", () -> lattice.call("Bottom", "run"));
        attempt("missing field in a lattice", () -> lattice.call("Bottom", "miss"));

        ClassBytes nested = new ClassBytes(52, "Nested");
        int type = nested.utf8("Ljava/lang/Deprecated;"), element = nested.utf8("since");
        Bytes annotations = new Bytes().u2(1);
        for (int level = 0; level < 1_000_000; level++) annotations.u2(type, 1, element).u1('@');
        Class<?> annotated = define(new Loader(), nested.attribute("RuntimeVisibleAnnotations", annotations.u2(type, 0)));
        attempt("nested annotations", annotated::getAnnotations);
    }
}
