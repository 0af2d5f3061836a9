// Prints the name of its VM, and then has the java of its own home do the same.

public class Fork {
    public static void main(String[] args) throws Exception {
        System.out.println(System.getProperty("java.vm.name"));
        if (args.length == 0) new ProcessBuilder(System.getProperty("java.home") + "/bin/java", "Fork", "child").inheritIO().start().waitFor();
    }
}
