// Shows what the command line gave it.

public class Echo {
    public static void main(String[] args) {
        System.out.print(java.util.Arrays.toString(args));
        System.out.print(' ');
        System.out.print(System.getProperty("greeting"));
        System.out.print(' ');
        System.out.println(Echo.class.desiredAssertionStatus());
    }
}
