// Meets the mishap that its argument names.

public class Mishaps {
    static final Object LOCK = new Object();

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "memory" -> {
                try {
                    System.out.println(new long[1 << 28].length);
                } catch (OutOfMemoryError caught) {
                    System.out.println("survived");
                }
            }
            case "quit" -> {
                synchronized (LOCK) {
                    new ProcessBuilder("sh", "-c", "kill -QUIT $PPID").start().waitFor();
                    // The dump goes to the file that is standard output.
                    while (new java.io.File("/proc/self/fd/1").length() == 0) Thread.sleep(5);
                }
            }
            default -> {
                var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
                field.setAccessible(true);
                ((sun.misc.Unsafe) field.get(null)).putInt(8, 0);
            }
        }
    }
}
