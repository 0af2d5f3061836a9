// Outlives its main thread.

public class Farewell {
    public static void main(String[] args) {
        Thread main = Thread.currentThread();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        new Thread(() -> {
            while (main.isAlive()) Thread.yield();
            System.out.println("last thread");
        }).start();
        System.out.println(System.getProperty("java.vm.name") + " " + args[0]);
    }
}
