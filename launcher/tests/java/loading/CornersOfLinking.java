// A frame with every possible local, a hidden class's own name, an interface's call on a stranger,
// a nest that disowns a member, and a cycle of superclasses loaded by two threads.
import static support.ClassBytes.*;
import static support.Out.attempt;
import static support.Out.show;

import java.lang.invoke.MethodHandles;
import java.util.concurrent.*;
import support.ClassBytes;
import support.Loader;

public class CornersOfLinking {
    /** Each thread holds the lock of its own class when it asks for the other's. */
    static final class Crossing extends ClassLoader {
        static { registerAsParallelCapable(); }

        final CountDownLatch bothInside = new CountDownLatch(2);

        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
            bothInside.countDown();
            try {
                bothInside.await();
                // The second thread comes once the first is waiting for its supertype.
                if (name.equals("Egg")) Thread.sleep(200);
            } catch (InterruptedException error) {
                throw new ClassNotFoundException(name);
            }
            byte[] bytes = new ClassBytes(52, name, name.equals("Hen") ? "Egg" : "Hen").bytes();
            return defineClass(name, bytes, 0, bytes.length);
        }
    }

    public static void main(String[] args) throws Exception {
        String farLocal = "iconst_5 .byte 196 .byte 54 .byte 255 .byte 254 .byte 196 .byte 21 .byte 255 .byte 254 ireturn";
        ClassBytes wide = new ClassBytes(52, "Wide", OBJECT).method(PUBLIC | STATIC, "five", "()I", 2, 65535, farLocal);
        attempt("65535 locals", () -> new Loader(wide).call("Wide", "five"));

        ClassBytes selfish = new ClassBytes(52, "Selfish", OBJECT).method(PUBLIC, "self", "()LSelfish;", "aload_0 areturn");
        attempt("hidden class in its own descriptor", () -> MethodHandles.lookup().defineHiddenClass(selfish.bytes(), true));

        ClassBytes face = new ClassBytes(55, "Face", OBJECT).asInterface()
                .method(PRIVATE, "own", "()I", "iconst_1 ireturn")
                .function("special", "()I", "ldc 'stranger invokespecial interface Face.own:()I ireturn")
                .function("virtual", "()I", "ldc 'stranger invokeinterface Face.own:()I 1 ireturn");
        attempt("invokespecial on a stranger", () -> new Loader(face).call("Face", "special"));
        attempt("invokeinterface on a stranger", () -> new Loader(face).call("Face", "virtual"));

        ClassBytes host = new ClassBytes(55, "Host", OBJECT).method(PRIVATE | STATIC, "secret", "()I", "iconst_1 ireturn");
        ClassBytes guest = new ClassBytes(55, "Guest", OBJECT).function("pry", "()I", "invokestatic Host.secret:()I ireturn");
        guest.attribute("NestHost", new Bytes().u2(guest.type("Host")));
        try {
            new Loader(host, guest).call("Guest", "pry");
        } catch (Throwable error) {
            show("a disowned member is told why", error.getCause().getMessage().contains("not listed as a nest member"));
        }

        try {
            MethodHandles.lookup().findGetter(String.class, "hash", int.class);
        } catch (IllegalAccessException error) {
            show("a private field is called private", error.getMessage().startsWith("member is private"));
        }

        Crossing loader = new Crossing();
        ExecutorService pool = Executors.newFixedThreadPool(2);
        Future<?> hen = pool.submit(() -> Class.forName("Hen", false, loader)), egg = pool.submit(() -> Class.forName("Egg", false, loader));
        for (Future<?> result : new Future<?>[] {hen, egg}) {
            try {
                result.get();
            } catch (ExecutionException error) {
                show("cycle", error.getCause().getClass().getName());
            }
        }
        pool.shutdown();
    }
}
