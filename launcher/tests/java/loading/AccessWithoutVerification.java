// Access control belongs to resolution, so it holds when verification is off.
// flags: -Xverify:none
import static support.ClassBytes.*;
import static support.Out.attempt;

import support.ClassBytes;
import support.Loader;

public class AccessWithoutVerification {
    public static void main(String[] args) {
        ClassBytes owner = new ClassBytes(52, "Owner").method(PRIVATE | STATIC, "secret", "()I", "iconst_1 ireturn");
        ClassBytes user = new ClassBytes(52, "User").function("peek", "()I", "invokestatic Owner.secret:()I ireturn");
        attempt("private method", () -> new Loader(owner, user).call("User", "peek"));
    }
}
