// A class with no initialiser, first used when compiled code has filled the stack, is still usable afterwards.
// flags: -Xbatch
import static support.Out.attempt;

public class FirstUseAtStackLimit {
    static class Plain { }

    static Object dive(int depth) {
        try {
            return depth == 0 ? null : dive(depth - 1);
        } catch (StackOverflowError error) {
            return new Plain();
        }
    }

    public static void main(String[] args) {
        Plain.class.getName();
        for (int i = 0; i < 200; i++) dive(100);
        attempt("at the limit", () -> dive(-1).getClass().getName());
        attempt("afterwards", () -> new Plain().getClass().getName());
    }
}
